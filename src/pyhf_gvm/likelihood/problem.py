"""One data set, a fit to do on it, and where that ended."""

from typing import NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array, Indices, Mask

NO_K = 1e-200
"""Stands for ε = 0 in a term that has to exist. The calibrations skip such a term."""


class Dataset(NamedTuple):
    """pyhf's flat data vector, unpacked."""

    counts: Array
    auxiliary: Array
    """For each parameter: u, or a Poisson constraint's count, or 0 for a free parameter."""
    estimates: Array
    """Each term's v."""
    k: Array
    """Each term's 2ε². It is here so that one likelihood can scan ε."""


class Truth(NamedTuple):
    """What toys are drawn around."""

    x: Array
    scales: Array
    yields: Array
    mean_estimates: Array
    """Each term's mean v. It is the scale, except in toys that are to be weighted."""


class Problem(NamedTuple):
    """A parameter is fixed by making its bounds equal."""

    data: Dataset
    lower: Array
    upper: Array
    tolerance: float
    """How far above its minimum in −2 ln L a fit may stop."""

    @property
    def fixed(self) -> Mask:
        return self.lower == self.upper

    def holding(self, indices: Indices | Mask | int, values: Array | float) -> Problem:
        """The same fit with these parameters fixed, whatever their bounds."""
        return self.bounding(indices, values, values)

    def bounding(self, indices: Indices | Mask | int, low: Array | float, high: Array | float) -> Problem:
        lower, upper = self.lower.copy(), self.upper.copy()
        lower[indices], upper[indices] = low, high
        return Problem(self.data, lower, upper, self.tolerance)

    def with_data(self, data: Dataset) -> Problem:
        return Problem(data, self.lower, self.upper, self.tolerance)

    def without_epsilon(self) -> Problem:
        """With every uncertainty exactly as quoted."""
        return self.at_scales(np.ones(len(self.data.k)))

    def at_scales(self, scales: Array) -> Problem:
        """With each term a plain Gaussian, whose variance is the quoted one times its scale."""
        return self.with_data(self.data._replace(estimates=scales, k=np.full(len(scales), NO_K)))

    def clip(self, x: Array) -> Array:
        return x.clip(self.lower, self.upper)


class Minimum(NamedTuple):
    x: Array
    deviance: float
    """∞ where no parameters can give the data."""
    converged: bool = True
    iterations: int = 0
    may_be_flat: bool = False
    """If not, the data determine every free parameter. Only a fit that looks for rivals finds this out."""
    rivals: tuple[tuple[float, Array], ...] = ()
    """The deviance and the point of other minima that are nearly as low. Repeats may be among them."""
    is_on_edge: bool = False
    """Whether a floating parameter rests on a bound."""
    is_at_wall: bool = False
    """Whether an empty bin's yield had to be stopped at 0."""
    has_changed_valley: bool = False
    """Whether the search found this, below the minimum that lay downhill of the start."""
    negative_bin: int | None = None
    """A bin in which shifts have taken a sample well below 0."""
    is_inverted: bool = False
    """Whether that sample's norms swell it too, which no search may lead to."""
    heavy_tails: tuple[int, ...] = ()
    """After a search: the deepest of the terms with a large ε that are in their tails."""
