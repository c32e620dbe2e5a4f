"""What a model predicts: Asimov data, and yields with their uncertainties."""

from __future__ import annotations

from functools import partial

import numpy as np

from pyhf_gvm.calibration.recipes import DEFAULT_RECIPE
from pyhf_gvm.errors import naming
from pyhf_gvm.infer.estimation.prediction import Prediction
from pyhf_gvm.infer.estimation.uncertainties import FitDetails
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.arguments import (
    AnyModel,
    Flags,
    Numbers,
    ParBounds,
    choice,
    with_shared_docs,
)
from pyhf_gvm.infer.profiling.setup import Method, as_compiled
from pyhf_gvm.results.estimates import FitResult
from pyhf_gvm.results.result import reported
from pyhf_gvm.results.yields import Yields
from pyhf_gvm.spec.binning import bins_matching
from pyhf_gvm.spec.blinding import true_parameters
from pyhf_gvm.spec.data_vectors import are_asimov, expected_data
from pyhf_gvm.spec.names import Patterns

PROPAGATIONS = ("auto", "shifts", "derivatives")


@with_shared_docs
def asimov_data(model: AnyModel, poi_value: float | None = None, fit: FitResult | None = None) -> list[float]:
    """Give the data that a model expects, to stay blind or to find an expected result.

    Use this in place of ``model.expected_data``. Data without scatter would make an error on an error seem to
    shrink the uncertainty, so each variance estimate is given the value that stands in for that scatter.

    Parameters
    ----------
    model : pyhf.Model
        From `Workspace.model`, from stock pyhf, or from `Combination.compiled`.
    poi_value : float, optional
        The true value of the parameter of interest. By default it is the starting or the fitted one.
    fit : FitResult, optional
        A fit whose values the other parameters take. By default they take their starting values.

    Returns
    -------
    list of float
        A whole data vector, for any function here.

    Raises
    ------
    InputError
        If the fit is of another model, or a bin would expect a negative count.

    See Also
    --------
    pyhf_gvm.Workspace.with_asimov : The same data, as a workspace that can be shared.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> expected = gvm.infer.asimov_data(model, 1.0)
    >>> print(f"{gvm.infer.significance(expected, model).observed:.2f}")
    3.22
    """
    compiled = as_compiled(model)
    return expected_data(compiled, true_parameters(compiled, poi_value, fit)).tolist()


@with_shared_docs
def yields(
    data: Numbers,
    model: AnyModel,
    *,
    prefit: bool = False,
    unblind: Patterns = (),
    propagation: str = "auto",
    init_pars: Numbers | None = None,
    par_bounds: ParBounds | None = None,
    fixed_params: Flags | None = None,
    bartlett: str = DEFAULT_RECIPE,
    optimizer: str = "newton",
) -> Yields:
    """Give each sample's yield in each bin, with its uncertainty, after the fit or before it.

    Pre-fit uncertainties are the constraints as quoted. Post-fit ones propagate the fit's covariance, and
    allow for errors on errors. They are overstated if the fit is far from linear, and then carry a doubt.
    Masked bins are predicted too, but their data stay hidden.

    Parameters
    ----------
    $data_and_model
    prefit : bool, default False
        Whether to give the yields at the starting values, without a fit.
    unblind : str or list of str, optional
        Masked channels or bins whose data may be shown, such as validation regions.
    propagation : {"auto", "shifts", "derivatives"}, default "auto"
        "shifts" moves each parameter by ±1σ, as cabinetry does, and "derivatives" linearises. "auto" takes
        shifts, unless they inflate the error of a fitted bin by 25% or more. It also adds the spread of a
        systematic whose two variations go the same way, which both leave out.
    $fit_settings
    $bartlett
    $optimizer

    Returns
    -------
    Yields
        The yields by channel and sample, and the covariance of the totals.

    Raises
    ------
    $errors

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> region = gvm.infer.yields(data, model).channels["SR"]
    >>> print(region.total.round(1), region.uncertainty.round(1))
    [144.6  73.3  28.5] [8.1 5.4 4.4]
    """
    method = Method.of(bartlett, optimizer)
    setup = method.set_up(data, model, init_pars, par_bounds, fixed_params)
    fitter, calibration, _ = setup if prefit else setup.about()
    compiled, found = fitter.model, []
    choice("propagation", propagation, PROPAGATIONS)
    with naming("unblind"):
        is_shown = (compiled.binning.places >= 0) | bins_matching(unblind, compiled.channel_sizes)
    if prefit:
        prediction = Prediction.before_fit(compiled, fitter.start, fitter.problem.fixed, propagation)
    else:
        best = fitter.best()
        prediction = Prediction.after_fit(FitDetails(fitter, best, calibration.analytic), propagation)
        found = doubts.of_fits(fitter, best) + doubts.of_rivals(fitter, best) + doubts.of_mask(fitter)
    channels = prediction.by_channel(np.where(is_shown, np.asarray(data)[: len(is_shown)], np.nan))
    errors = np.concatenate([each.uncertainty for each in channels.values()])
    if not prefit:
        found += prediction.doubts(errors, fitter.problem.data.counts)
    covariance = partial(prediction.covariance, errors)
    return reported(
        Yields(channels, prefit, are_asimov(data, compiled), prediction.method, covariance, doubts=found)
    )
