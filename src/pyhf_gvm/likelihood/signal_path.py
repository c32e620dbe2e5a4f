"""How the signal changes with its parameter, where that is curved: by a parabola, or an interference."""

from typing import NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.likelihood.likelihood import Likelihood

_VALUES = np.geomspace(1e-15, 1e15, 241)
"""In any unit that a POI is likely to have. Each is a third above the last, which resolves a parabola."""
_VISIBLE = 1e-3
"""In σ of the counts. Below this a signal's shape is mostly rounding."""
_STRAIGHT = 1e-6
"""The relative departure from a straight line that rounding can cause."""
_TURN = 0.02
"""In radians: a change of shape from one value to the next that could bring the likelihood back down."""


def signal_at(likelihood: Likelihood, x: Array, poi: int, value: float) -> Array:
    """What this value of the POI adds to each bin, with the other parameters at x."""
    with_signal, without = x.copy(), x.copy()
    with_signal[poi], without[poi] = value, 0
    return np.asarray(likelihood.deviance.expected(with_signal) - likelihood.deviance.expected(without))


class SignalPath(NamedTuple):
    excess: Array
    """A weight for each bin. Their sum over a signal is positive if it resembles the largest one."""
    turns: Array
    """Positive values near which the signal shrinks or changes shape. Only there can a limit's curve turn."""
    unit: float
    """The value at which the signal first reaches 1σ of the counts. A slope would miss that at a vertex."""

    @classmethod
    @np.errstate(all="ignore")  # A formula may overflow far out, or have no value there.
    def of(cls, likelihood: Likelihood, x: Array, poi: int) -> SignalPath | None:
        """None if the signal is proportional to its parameter."""

        def yields_at(value: float) -> Array:
            return np.asarray(likelihood.deviance.expected(np.where(np.arange(len(x)) == poi, value, x)))

        background = yields_at(0)
        sigmas = np.sqrt(np.abs(background) + 1)
        signals = (np.array([yields_at(value) for value in _VALUES]) - background) / sigmas
        sizes = np.linalg.norm(signals, axis=1)
        is_kept = np.isfinite(sizes) & np.logical_or.accumulate(sizes > _VISIBLE)
        values, signals, sizes = _VALUES[is_kept], signals[is_kept], sizes[is_kept]
        if not len(values):
            return None
        slopes = np.vstack([signals, (background - yields_at(-values[-1])) / sigmas])
        slopes /= np.append(values, values[-1])[:, None]
        if np.abs(slopes - slopes[-1]).max() <= _STRAIGHT * np.abs(slopes[-1]).max():
            return None
        shapes = signals / sizes.clip(_VISIBLE)[:, None]
        is_turning = (np.linalg.norm(np.diff(shapes, axis=0), axis=1) > _TURN) | (np.diff(sizes) < -_VISIBLE)
        turns = np.union1d(values[:-1][is_turning], values[1:][is_turning])
        unit = np.exp(np.interp(0, np.log(np.maximum.accumulate(sizes)), np.log(values)))
        return cls(shapes[sizes.argmax()] / sigmas, turns, float(unit))
