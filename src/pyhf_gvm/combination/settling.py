"""Find the point at which a combination's own fit confirms its shifts and its linearised predictions."""

from contextlib import suppress

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.combination.conversion import CHANNEL, compiled_model
from pyhf_gvm.combination.inputs import Inputs
from pyhf_gvm.combination.scales import Terms, listed
from pyhf_gvm.infer.profiling.fitter import Fitter
from pyhf_gvm.linalg.fixed_point import fixed_point
from pyhf_gvm.spec.problems import pose

_OF_BLUE, _OF_A_FIT = 1e-5, 1e-3
"""Tolerances, in σ."""
_UNSETTLED = 0.01
_MOST_STARTS, _WIDEST_RESTART = 30, 3.0
"""While a curve fits badly, it starts again, with each parameter scaled by up to about e to this power."""


def settled(inputs: Inputs, terms: Terms) -> tuple[Inputs, list[str]]:
    """With a doubt if there is no such point. Give inputs that are settled without ε, if there are terms."""
    if inputs.point is None and inputs.predictions.formulas:
        inputs = inputs.at(fitted_observables(inputs.at(_near_a_minimum(inputs)), terms))
    blue = inputs.blue
    needs_fit = bool(listed(terms) or inputs.predictions.formulas or inputs.is_curved)
    if not inputs.follows_the_fit:
        return inputs, []
    latest = inputs
    refit = _Refit(inputs, terms)

    def result_at(point: Array) -> Array:
        nonlocal latest
        latest = inputs if point is inputs.point else inputs.at(point)
        return refit.of(latest) if needs_fit else latest.blue.estimate

    start = blue.estimate if inputs.point is None else inputs.point
    point, gap = fixed_point(result_at, start, blue.errors, _OF_A_FIT if needs_fit else _OF_BLUE)
    doubt = (
        f"The shifts that follow the fit do not settle: the result stays {gap:.2g}σ from the point where "
        'they are taken. Compare with shifts_at "measured".'
    )
    if latest.point is not point:
        latest = inputs.at(point)
    return latest, [doubt] if gap > _UNSETTLED else []


def settled_by_pdgs_rule(inputs: Inputs, terms: Terms) -> tuple[Inputs, list[str]]:
    """The rule can have several solutions. This is the one nearest the likelihood's, which `inputs` hold."""
    by_rule = inputs.under_pdgs_rule()
    if not (by_rule.follows_the_fit or inputs.predictions.formulas):
        return by_rule, []
    return settled(by_rule.at(fitted_observables(inputs, terms)), terms)


def _near_a_minimum(inputs: Inputs) -> Array:
    """From a rough start, a curve needs a trust region in the parameters' own scales. Our fitter has none."""
    from scipy.optimize import least_squares

    predictions = inputs.predictions
    whitened = inputs.total.whitened
    rng = np.random.default_rng(0)
    assert predictions.start is not None
    lowest = np.inf
    best = predictions.start
    count = len(inputs.names)
    for spread in np.linspace(0, _WIDEST_RESTART, _MOST_STARTS):
        start = predictions.start * np.exp(rng.normal(0, spread, len(best)))
        # SciPy raises ValueError where a start has no finite prediction.
        with np.errstate(all="ignore"), suppress(ValueError):
            found = least_squares(
                lambda x: whitened(predictions.at(x) - inputs.values),
                start,
                lambda x: np.nan_to_num(whitened(predictions.linearised(x)[1])),
                x_scale="jac",
            )
            if 2 * found.cost < lowest - 0.01:
                lowest, best = 2 * found.cost, found.x
        if lowest < count + 3 * np.sqrt(2 * count):
            break
    return best


def fitted_observables(inputs: Inputs, terms: Terms) -> Array:
    """At the global minimum."""
    return _Refit(inputs, terms).of(inputs)


class _Refit:
    """Fits of inputs that differ little from the first. Each starts where the last ended."""

    def __init__(self, first: Inputs, terms: Terms) -> None:
        self._first = first
        self._terms = terms
        self._last: dict[str, float] = {}

    def of(self, inputs: Inputs) -> Array:
        model = compiled_model(inputs, self._terms, self._first)
        start = list(map(self._last.get, model.labels, model.init, strict=True))
        data = model.data({CHANNEL: inputs.values.tolist()})
        best = Fitter(model, *pose(model, data, start)).best(margin=0)
        self._last = dict(zip(model.labels, best.x.tolist(), strict=True))
        return np.array([self._last[name] for name in inputs.observables])
