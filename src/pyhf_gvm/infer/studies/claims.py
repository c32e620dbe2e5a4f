"""What an analysis can claim, and where a setting makes it lose that."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from pyhf_gvm.calibration.asymptotics import cls_height
from pyhf_gvm.errors import FitError
from pyhf_gvm.infer.profiling.fitter import Fitter
from pyhf_gvm.minimize.crossings import Curve

EVIDENCE, DISCOVERY = 3.0, 5.0
_PAST_DOUBT = 15.0
"""In σ. Beyond this a signal is measured, and nobody quotes a significance."""
_TOLERANCE, _RESOLUTION, _ROUNDS = 2e-3, 2e-3, 20
"""In σ, and in the setting."""


def has_signal_strength(fitter: Fitter) -> bool:
    """Whether the POI is a factor on counts that can be 0 and 1, so that tests and limits mean something."""
    model, problem = fitter.model, fitter.problem
    poi = model.poi_index
    if poi is None or not model.likelihood.bins.any_poisson:
        return False
    return (
        model.parameters.owners[poi].kind == "normfactor"
        and problem.lower[poi] <= 0
        and problem.upper[poi] >= 1
    )


def tests_that_apply(significance: float) -> list[str]:
    """For a signal strength with this observed significance."""
    tests = []
    if 1 < significance < _PAST_DOUBT:
        tests.append("significance")
    if significance < EVIDENCE:
        tests += ["cls", "limit"]
    return tests


def thresholds(target: str, poi_test: float, level: float) -> dict[str, float]:
    """The value of a target at each of its claims."""
    if target in ("significance", "tension"):
        return {"5σ": DISCOVERY, "3σ": EVIDENCE}
    return {} if target == "interval" else {"exclusion": level if target == "cls" else poi_test}


def strength(target: str, value: float) -> float:
    """A scale, like σ, on which a stronger claim lies higher."""
    if target in ("significance", "tension"):
        return value
    return cls_height(value) if target == "cls" else -float(np.log(value))


def first_loss(
    target: str, threshold: float, known: Sequence[tuple[float, float]], at: Callable[[float], float]
) -> float | None:
    """The setting at which a claim that holds at first is lost. `known` pairs settings with the target."""
    level = strength(target, threshold)
    points = sorted((x, strength(target, value)) for x, value in known)
    if not points or points[0][1] < level:
        return None
    bracket = next((pair for pair in pairwise(points) if pair[1][1] < level), None)
    if bracket is None:
        return None
    curve = Curve(_TOLERANCE, bracket[0][0], 1.0)
    for setting, height in bracket:
        curve.add(setting, level - height)
    position = bracket[1][0]
    for attempt in range(1, _ROUNDS):
        former = position
        position, settled = curve.crossings(0, attempt)[0]
        if settled or abs(position - former) < _RESOLUTION / 2:
            break
        try:
            curve.add(position, level - strength(target, at(position)))
        except FitError:
            break
    return position
