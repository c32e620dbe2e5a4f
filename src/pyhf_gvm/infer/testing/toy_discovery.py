"""A discovery p-value from toys. Far tails are reached by weighting toys that have a signal."""

from dataclasses import replace

import numpy as np

from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.calibration.toy_runs import ToyOptions, ToySource
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.testing.calculator import Calculator, Hypotheses
from pyhf_gvm.infer.testing.toy_pools import Pool, ToyDrawer, extrapolated
from pyhf_gvm.infer.testing.toy_tests import IMPOSSIBLE, draw_toy_set, result_of
from pyhf_gvm.likelihood.problem import Truth
from pyhf_gvm.results.hypotheses import HypotestResult

_ENOUGH_TOYS = 50
"""If this many plain toys reach a statistic, they give its significance to about 0.06σ."""
_GROWN_SCALE = 1.5
_RUNGS = tuple(np.geomspace(0.35, 2.2, 20).tolist())
"""Multiples of the observed excess, over the range that the grown scales make likely."""
_MOST_GROWTH = 500.0
"""Beyond this, the toys of neighbouring rungs no longer overlap."""
_OUT_OF_REACH = "Without signal a scale grows so far that the toys may overstate the significance."


def toy_discovery(hypotheses: Hypotheses, calibration: Calibration, options: ToyOptions) -> HypotestResult:
    plain = result_of(draw_toy_set(hypotheses, 0.0, calibration, options))
    if min(plain.cls, plain.expected[2]) * options.ntoys >= _ENOUGH_TOYS:
        return plain
    drawer = ToyDrawer(hypotheses, calibration.analytic, options)
    signal, null, fitted = _sources(Calculator(hypotheses, calibration.analytic))
    growth = float((null.truth.scales / fitted.truth.scales).max(initial=1))
    sources = [(source, options.ntoys) for source in (signal, null, fitted)]
    if growth > _GROWN_SCALE:
        sources += _for_heavy_tails(null, fitted.truth, options.ntoys)
    truths = [source.truth for source, _ in sources]
    parts = [
        drawer.rows(source, [0.0], truths, ntoys, stream) for stream, (source, ntoys) in enumerate(sources)
    ]
    pool = Pool(parts, min(plain.statistic / plain.bartlett_factor, IMPOSSIBLE))
    weighted, replicas = pool.p_values(of_ratio=False)
    plain_errors = np.array([plain.cls_error, *(plain.expected_errors or ())])
    # Where no toy can stand for the background, the plain toys' bound remains.
    is_bound = ~(weighted > 0)
    p_value, *expected = np.where(is_bound, [plain.cls, *plain.expected], weighted).tolist()
    error, *band_errors = np.where(is_bound, plain_errors, replicas.std(axis=0, ddof=1)).tolist()
    found = [doubt for doubt in plain.doubts if doubt != doubts.OUT_OF_TOYS or is_bound.any()]
    return replace(
        plain,
        cls=p_value,
        clsb=p_value,
        expected=tuple(expected),
        cls_error=error,
        expected_errors=tuple(band_errors),
        toys=drawer.count,
        is_upper_bound=tuple(is_bound.tolist()),
        doubts=found + ([_OUT_OF_REACH] if growth > _MOST_GROWTH else []),
    )


def _sources(calculator: Calculator) -> list[ToySource]:
    """With the nominal signal, with none, and with the fitted one."""
    profile, fitter = calculator.observed, calculator.hypotheses.fitter
    return [
        ToySource.at(fitter.likelihood, fitter.problem, fit.x, profile.tested)
        for fit in (calculator.at_alternative, profile.conditional(0.0), profile.best)
    ]


def _for_heavy_tails(null: ToySource, fitted: Truth, ntoys: int) -> list[tuple[ToySource, int]]:
    """Where a scale has grown to explain the excess, a toy is extreme if it understates that scale.

    It can do so by a small v alone, or by an excess of any size with errors in proportion.
    """
    small = np.minimum(null.truth.scales, fitted.scales)
    is_grown = null.truth.scales > _GROWN_SCALE * fitted.scales
    sources = [(replace(null, truth=null.truth._replace(mean_estimates=small)), ntoys)]
    for multiple in _RUNGS:
        scales = np.where(is_grown, multiple**2 * small, null.truth.scales)
        rung = replace(null, truth=null.truth._replace(scales=scales, mean_estimates=scales))
        sources.append((extrapolated(rung, fitted, multiple), max(ntoys // len(_RUNGS), 2)))
    return sources
