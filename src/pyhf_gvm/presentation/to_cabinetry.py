"""Our results as cabinetry's, for its plots and yield tables. cabinetry's own fits know no correction."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.errors import InputError, import_extra
from pyhf_gvm.extension.internals import compiled_for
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
    """For `visualize.pulls` and `correlation_matrix`. One-sigma `intervals` stand in for MINOS errors."""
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


def prediction(model: Any, fit: FitResult | None = None, *, label: str | None = None) -> Any:
    """For `visualize.data_mc` and `tabulate.yields`: post-fit if given a fit, and otherwise pre-fit.

    Pre-fit uncertainties are the nominal widths with their correlations. They do not depend on ε.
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
    """For `visualize.ranking`. Every constrained parameter is shown as a pull, in nominal widths."""

    def column(name: str) -> Array:
        return np.array([getattr(each, name) for each in impacts.parameters])

    names = [each.name for each in impacts.parameters]
    shifts = map(column, ("prefit_up", "prefit_down", "postfit_up", "postfit_down"))
    return _containers().RankingResults(column("pull"), column("pull_uncertainty"), names, *shifts)


def scan_results(scan: LikelihoodScan, fit: FitResult) -> Any:
    """For `visualize.scan`, which draws χ² thresholds and so gets the corrected ratio."""
    if len(scan.parameters) != 1:
        raise InputError("cabinetry draws scans of one parameter only. Use pyhf_gvm.plot.likelihood_scan.")
    name = scan.parameters[0]
    uncertainty = fit.uncertainty[fit.labels.index(name)]
    return _containers().ScanResults(name, scan.bestfit[0], uncertainty, scan.values[0], scan.corrected)


def limit_results(limit: Limit, scan: ClsScan, *, level: float = 0.05) -> Any:
    """For `visualize.limit`. `level` is the one that the limit was found at."""
    return _containers().LimitResults(
        limit.observed, np.array(limit.expected), scan.observed, scan.expected, scan.values, 1 - level
    )


def significance_results(significance: Significance) -> Any:
    """As `cabinetry.fit.significance` returns."""
    return _containers().SignificanceResults(
        significance.p_value, significance.observed, significance.expected_p_value, significance.expected
    )
