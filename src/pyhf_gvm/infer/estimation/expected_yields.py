"""What a model predicts: Asimov data, and yields with their uncertainties."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from pyhf_gvm.errors import naming
from pyhf_gvm.infer.estimation.prediction import Prediction
from pyhf_gvm.infer.estimation.uncertainties import FitDetails
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.fitter import choice
from pyhf_gvm.infer.profiling.setup import as_compiled, set_up
from pyhf_gvm.results.estimates import FitResult
from pyhf_gvm.results.result import reported
from pyhf_gvm.results.yields import Yields
from pyhf_gvm.spec.binning import bins_matching
from pyhf_gvm.spec.blinding import true_parameters
from pyhf_gvm.spec.data_vectors import AsimovData, expected_data

PROPAGATIONS = ("auto", "shifts", "derivatives")


def asimov_data(model: Any, poi_value: float | None = None, fit: FitResult | None = None) -> AsimovData:
    """The data that a model expects, for any function here: before a fit, or at the parameters of `fit`.

    The POI is put at `poi_value`. Unlike `model.expected_data`, this gives each v the value that stands in
    for the missing scatter. Without that, an error on an error would seem to shrink the uncertainty.
    """
    compiled = as_compiled(model)
    return expected_data(compiled, true_parameters(compiled, poi_value, fit))


def yields(
    data: Any,
    model: Any,
    *,
    prefit: bool = False,
    unblind: str | Iterable[str] = (),
    propagation: str = "auto",
    **options: Any,
) -> Yields:
    """Each sample's yield in each bin, with its uncertainty: after the fit, or with `prefit` before it.

    Masked channels are predicted too. Their data are hidden, but for those named in `unblind`.
    Pre-fit uncertainties are the constraints as quoted. Post-fit ones allow for errors on errors.
    `propagation="shifts"` moves each parameter by ±1σ, as cabinetry does; `"derivatives"` linearises. The
    default takes shifts, unless a non-linear model makes them overstate the error of a fitted bin.
    """
    fitter, calibration, _ = set_up(data, model, **options)
    compiled, found = fitter.model, []
    choice("propagation", propagation, PROPAGATIONS)
    with naming("unblind"):
        is_shown = (compiled.binning.places >= 0) | bins_matching(unblind, compiled.channel_sizes)
    if prefit:
        prediction = Prediction.before_fit(compiled, fitter.start, fitter.problem.fixed, propagation)
    else:
        prediction = Prediction.after_fit(
            FitDetails(fitter, best := fitter.best(), calibration.analytic), propagation
        )
        found = doubts.of_fits(fitter, best) + doubts.of_rivals(fitter, best) + doubts.of_mask(fitter)
    channels = prediction.by_channel(np.where(is_shown, np.asarray(data)[: len(is_shown)], np.nan))
    errors = np.concatenate([each.uncertainty for each in channels.values()])
    found += [] if prefit else prediction.doubts(errors, fitter.problem.data.counts)
    covariance = partial(prediction.covariance, errors)
    return reported(
        Yields(channels, prefit, isinstance(data, AsimovData), prediction.method, covariance, doubts=found)
    )
