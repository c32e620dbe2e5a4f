"""A batch of fits to do, and where they ended."""

from typing import NamedTuple

import numpy as np

from pyhf_gvm.numerics.dataset import Dataset
from pyhf_gvm.numerics.terms import Array, Indices, Mask


class Problem(NamedTuple):
    """A batch of fits. A parameter is fixed by making its bounds equal."""

    data: Dataset
    lower: Array
    upper: Array
    tolerance: float = 1e-6
    """How far above its minimum in −2 ln L a fit may stop."""

    @property
    def fixed(self) -> Mask:
        return self.lower == self.upper

    def select(self, items: Indices | Mask | slice) -> "Problem":
        return Problem(self.data.select(items), self.lower[items], self.upper[items], self.tolerance)

    def holding(self, indices: Indices | int, values: Array | float) -> "Problem":
        """The same fits with these parameters fixed, whatever their bounds."""
        return self.bounding(indices, values, values)

    def bounding(self, indices: Indices | int, low: Array | float, high: Array | float) -> "Problem":
        """The same fits with other bounds on these parameters."""
        lower, upper = self.lower.copy(), self.upper.copy()
        lower[:, indices], upper[:, indices] = low, high
        return Problem(self.data, lower, upper, self.tolerance)

    def clip(self, x: Array) -> Array:
        return np.minimum(np.maximum(x, self.lower), self.upper)


class Incumbent(NamedTuple):
    """What a restart is up against. It gives up once it can't win, or is heading back to `x`."""

    deviance: Array
    x: Array


class Minimum(NamedTuple):
    """Where each fit of a batch ended. The deviance is ∞ where no parameters can give the data."""

    x: Array
    deviance: Array
    converged: Mask
    iterations: Indices
    walled: Mask
    """Whether an empty bin's yield had to be stopped at 0."""

    @classmethod
    def at(cls, x: Array, deviance: Array | float = np.inf, converged: Mask | bool = False) -> "Minimum":
        batch = len(x)
        flags = np.zeros((2, batch), dtype=bool)
        flags[0] = converged
        return cls(x, np.zeros(batch) + deviance, flags[0], np.zeros(batch, dtype=np.intp), flags[1])

    @classmethod
    def join(cls, parts: "list[Minimum]") -> "Minimum":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def select(self, items: Indices | Mask | slice) -> "Minimum":
        return Minimum._make([array[items] for array in self])

    def assign(self, items: Indices | Mask | slice, other: "Minimum") -> None:
        for mine, theirs in zip(self, other, strict=True):
            mine[items] = theirs
