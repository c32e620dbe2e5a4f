"""A discovery p-value from toys. Far tails are reached by weighting toys that have a signal."""

from dataclasses import replace

import numpy as np

from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.calibration.toy_runs import ToyOptions, ToySource
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.testing.calculator import Calculator, Hypotheses
from pyhf_gvm.infer.testing.toy_pools import Pool, ToyDrawer
from pyhf_gvm.infer.testing.toy_tests import IMPOSSIBLE, draw_toy_set, result_of
from pyhf_gvm.likelihood.problem import Truth
from pyhf_gvm.results.hypotheses import HypotestResult

_ENOUGH_TOYS = 50
"""If this many plain toys reach a statistic, they give its significance to about 0.06σ."""
_GROWN_SCALE = 1.5


def toy_discovery(hypotheses: Hypotheses, calibration: Calibration, options: ToyOptions) -> HypotestResult:
    plain = result_of(draw_toy_set(hypotheses, 0.0, calibration, options))
    if min(plain.cls, plain.expected[2]) * options.ntoys >= _ENOUGH_TOYS:
        return plain
    drawer = ToyDrawer(hypotheses, calibration.analytic, options)
    sources = _sources(Calculator(hypotheses, calibration.analytic))
    truths = [source.truth for source in sources]
    parts = [
        drawer.rows(source, [0.0], truths, options.ntoys, stream) for stream, source in enumerate(sources)
    ]
    pool = Pool(parts, min(plain.statistic / plain.bartlett_factor, IMPOSSIBLE))
    # Where no toy can stand for the background, the plain toys' bound remains.
    is_bound = ~(pool.tested > 0)
    p_value, *expected = np.where(is_bound, [plain.cls, *plain.expected], pool.tested.clip(max=1)).tolist()
    return replace(
        plain,
        cls=p_value,
        clsb=p_value,
        expected=tuple(expected),
        cls_error=plain.cls_error if is_bound[0] else p_value * pool.relative_error(of_ratio=False),
        toys=drawer.count,
        is_upper_bound=tuple(is_bound.tolist()),
        doubts=[doubt for doubt in plain.doubts if doubt != doubts.OUT_OF_TOYS or is_bound.any()],
    )


def _sources(calculator: Calculator) -> list[ToySource]:
    """The nominal signal, no signal, the fitted signal, and the ways in which heavy tails can fake one."""
    profile, fitter = calculator.observed, calculator.hypotheses.fitter
    signal, null, fitted = (
        ToySource.at(fitter.likelihood, fitter.problem, fit.x, profile.tested)
        for fit in (calculator.at_alternative, profile.conditional(0.0), profile.best)
    )
    if not (null.truth.scales > _GROWN_SCALE * fitted.truth.scales).any():
        return [signal, null, fitted]
    # A term that has grown to explain the excess makes a toy extreme by a small v.
    small_estimates = np.minimum(null.truth.scales, fitted.truth.scales)
    x, yields = (null.truth.x + fitted.truth.x) / 2, (null.truth.yields + fitted.truth.yields) / 2
    understated = null.truth._replace(mean_estimates=small_estimates)
    halfway = Truth(x, null.truth.scales, yields, small_estimates)
    return [signal, null, fitted, replace(null, truth=understated), replace(null, truth=halfway)]
