"""Our results as cabinetry's, for its plots and yield tables. cabinetry's own fits know no correction."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.errors import InputError, import_extra
from pyhf_gvm.extension.internals import compiled_for
from pyhf_gvm.infer.profiling.arguments import PyhfModel
from pyhf_gvm.results.estimates import FitResult, Interval, LikelihoodScan
from pyhf_gvm.results.hypotheses import ChiSquareTest, ClsScan, Limit, Significance
from pyhf_gvm.results.impacts import Impacts
from pyhf_gvm.spec.compiled import CompiledModel

__all__ = [
    "fit_results",
    "limit_results",
    "prediction",
    "ranking_results",
    "scan_results",
    "significance_results",
]


def _containers() -> Any:
    return import_extra("cabinetry.fit.results_containers", "cabinetry")


def fit_results(
    fit: FitResult, *, goodness_of_fit: ChiSquareTest | None = None, intervals: Iterable[Interval] = ()
) -> Any:
    """Convert a fit, for cabinetry's ``visualize.pulls`` and ``visualize.correlation_matrix``.

    Parameters
    ----------
    fit : FitResult
        From `pyhf_gvm.infer.fit`.
    goodness_of_fit : ChiSquareTest, optional
        The test whose p-value the result carries.
    intervals : iterable of Interval, optional
        One-sigma intervals, to stand in for MINOS errors.

    Returns
    -------
    cabinetry.fit.FitResults
        The same numbers.

    Raises
    ------
    InputError
        If an interval has several pieces.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> gvm.to_cabinetry.fit_results(gvm.infer.fit(data, model)).labels[:2]
    ['JET_resolution', 'JET_scale']
    """
    minos = {}
    for interval in intervals:
        if len(interval.pieces) > 1:
            raise InputError(
                f'the set for "{interval.parameter}" has several pieces, which cabinetry cannot hold.'
            )
        low, high = interval.pieces[0]
        minos[interval.parameter] = (low - interval.value, high - interval.value)
    return _containers().FitResults(
        fit.bestfit.copy(),
        fit.uncertainty.copy(),
        list(fit.labels),
        fit.corr_mat.copy(),
        fit.twice_nll,
        goodness_of_fit.p_value if goodness_of_fit else -1,
        minos,
    )


def prediction(model: PyhfModel, fit: FitResult | None = None, *, label: str | None = None) -> Any:
    """Give a model's yields, for cabinetry's ``visualize.data_mc`` and ``tabulate.yields``.

    The pre-fit uncertainties are the nominal widths with their correlations. The post-fit ones propagate each
    parameter's calibrated uncertainty, which overstates them if there is an ε. `pyhf_gvm.infer.yields` does
    not.

    Parameters
    ----------
    model : pyhf.Model
        The model.
    fit : FitResult, optional
        Its fit, for post-fit yields. The default is pre-fit.
    label : str, optional
        What cabinetry calls the prediction. The default is "pre-fit" or "post-fit".

    Returns
    -------
    cabinetry.model_utils.ModelPrediction
        The yields and their uncertainties.

    Raises
    ------
    InputError
        If the fit is of another model, or has an infinite uncertainty.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> gvm.to_cabinetry.prediction(model, gvm.infer.fit(data, model)).label
    'post-fit'
    """
    compiled = compiled_for(model)
    if fit is None:
        values, widths, correlation = _before_the_fit(compiled)
        results = _containers().FitResults(values, widths, compiled.labels, correlation, np.nan)
    elif list(fit.labels) != compiled.labels:
        raise InputError("this fit is of a model with other parameters.")
    elif unknown := [
        name for name, error in zip(fit.labels, fit.uncertainty, strict=True) if np.isinf(error)
    ]:
        raise InputError(
            f"the data do not determine {', '.join(unknown)}, so no band can be drawn. Fix them."
        )
    else:
        results = fit_results(fit)
    model_utils = import_extra("cabinetry.model_utils", "cabinetry")
    return model_utils.prediction(
        model, fit_results=results, label=label or ("post-fit" if fit else "pre-fit")
    )


def _before_the_fit(model: CompiledModel) -> tuple[Array, Array, Array]:
    constraints = model.likelihood.constraints
    auxiliary = np.zeros(len(model.init))
    auxiliary[constraints.constrained] = model.auxdata[: len(constraints.constrained)]
    values = constraints.preferred(auxiliary, model.init)
    widths = constraints.widths.copy()
    values[model.fixed] = model.init[model.fixed]
    widths[model.fixed] = 0
    correlation = np.eye(len(values))
    for term in model.terms:
        if term.correlation is not None:
            correlation[np.ix_(term.indices, term.indices)] = term.correlation
    return values, widths, correlation


def ranking_results(impacts: Impacts) -> Any:
    """Convert impacts, for cabinetry's ``visualize.ranking``.

    Parameters
    ----------
    impacts : Impacts
        From `pyhf_gvm.infer.impacts`.

    Returns
    -------
    cabinetry.fit.RankingResults
        The same numbers. Every constrained parameter is given as a pull, in nominal widths.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> gvm.to_cabinetry.ranking_results(gvm.infer.impacts(data, model, top=2)).labels
    ['JET_scale', 'JET_resolution']
    """

    def column(name: str) -> Array:
        return np.array([getattr(each, name) for each in impacts.parameters])

    names = [each.name for each in impacts.parameters]
    shifts = map(column, ("prefit_up", "prefit_down", "postfit_up", "postfit_down"))
    return _containers().RankingResults(column("pull"), column("pull_uncertainty"), names, *shifts)


def scan_results(scan: LikelihoodScan, fit: FitResult) -> Any:
    """Convert a scan of one parameter, for cabinetry's ``visualize.scan``.

    Parameters
    ----------
    scan : LikelihoodScan
        From `pyhf_gvm.infer.likelihood_scan`.
    fit : FitResult
        The fit that gives that parameter's uncertainty.

    Returns
    -------
    cabinetry.fit.ScanResults
        It holds the calibrated ratio, as cabinetry draws χ² thresholds.

    Raises
    ------
    InputError
        If the scan is of two parameters.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> gvm.to_cabinetry.scan_results(gvm.infer.likelihood_scan(data, model), gvm.infer.fit(data, model)).name
    'mu'
    """
    if len(scan.parameters) != 1:
        raise InputError("cabinetry draws scans of one parameter only. Use pyhf_gvm.plot.likelihood_scan.")
    name = scan.parameters[0]
    uncertainty = fit.uncertainty[fit.labels.index(name)]
    return _containers().ScanResults(name, scan.bestfit[0], uncertainty, scan.values[0], scan.corrected)


def limit_results(limit: Limit, scan: ClsScan, *, level: float = 0.05) -> Any:
    """Convert a limit, for cabinetry's ``visualize.limit``.

    Parameters
    ----------
    limit : Limit
        From `pyhf_gvm.infer.upper_limit`.
    scan : ClsScan
        The curves to draw, from `pyhf_gvm.infer.cls_scan`.
    level : float, default 0.05
        The level that the limit was found at.

    Returns
    -------
    cabinetry.fit.LimitResults
        The same numbers.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> limit, scan = gvm.infer.upper_limit(data, model), gvm.infer.cls_scan([0.5, 1, 2], data, model)
    >>> gvm.to_cabinetry.limit_results(limit, scan).confidence_level
    0.95
    """
    return _containers().LimitResults(
        limit.observed, np.array(limit.expected), scan.observed, scan.expected, scan.values, 1 - level
    )


def significance_results(significance: Significance) -> Any:
    """Convert a significance to what ``cabinetry.fit.significance`` returns.

    Parameters
    ----------
    significance : Significance
        From `pyhf_gvm.infer.significance`.

    Returns
    -------
    cabinetry.fit.SignificanceResults
        The same numbers.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> result = gvm.to_cabinetry.significance_results(gvm.infer.significance(data, model))
    >>> print(f"{result.observed_significance:.2f}")
    3.35
    """
    return _containers().SignificanceResults(
        significance.p_value, significance.observed, significance.expected_p_value, significance.expected
    )
