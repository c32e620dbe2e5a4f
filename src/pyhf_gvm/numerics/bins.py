"""The main measurement: Poisson counts, and Gaussian channels with a covariance."""

import math
from collections.abc import Sequence

import numpy as np

from pyhf_gvm.numerics.dataset import Dataset
from pyhf_gvm.numerics.terms import Array, Indices, Mask

EMPTY = 1e-5
"""A count below this is too weak a barrier to keep its yield positive."""
NO_FLOOR = 1e-150
_LEAST_WEIGHT = 1e-8


def poisson_deviance(counts: Array, rates: Array) -> Array:
    """−2 ln L relative to the saturated model, accurate for large counts too."""
    excess = rates - counts
    return 2 * (excess - counts * np.log1p(excess / (counts + NO_FLOOR)))


def poisson_saturated(counts: Array) -> float:
    """−2 ln L where each rate equals its count."""
    return 2 * sum(math.lgamma(n + 1) + n - n * math.log(n) for n in counts.tolist() if n > 0)


def gaussian_saturated(cholesky: Array) -> float:
    """ln det 2πC."""
    return len(cholesky) * math.log(2 * math.pi) + 2 * float(np.log(np.diag(cholesky)).sum())


def barrier(counts: Array, share: float = 1e-10) -> tuple[Array, Array, Array]:
    """A `Dataset`'s last three fields, which continue the deviance below a share of each count."""
    occupied = counts >= EMPTY
    floor = np.maximum(np.where(occupied, share * counts, counts), NO_FLOOR)
    return floor, floor * occupied, counts * occupied / floor**2


class Bins:
    """The density of the main data. Gaussian channels are whitened, so every bin has its own weight."""

    def __init__(self, count: int, covariances: Sequence[tuple[slice, Array]]) -> None:
        self.count = count
        self._roots = [(bins, np.linalg.cholesky(covariance)) for bins, covariance in covariances]
        self._whiteners = [(bins, np.linalg.inv(root)) for bins, root in self._roots]
        self.is_poisson = np.ones(count, dtype=bool)
        for bins, _ in covariances:
            self.is_poisson[bins] = False
        self.any_poisson = bool(self.is_poisson.any())
        self._poisson: slice | Indices = np.flatnonzero(self.is_poisson) if covariances else slice(None)

    def empty(self, counts: Array) -> Mask:
        """The Poisson bins with no events to speak of."""
        return (counts < EMPTY) & self.is_poisson

    def whiten(self, columns: Array) -> Array:
        """L⁻¹ times (batch, bins, n), where L Lᵀ is a channel's covariance."""
        if self._whiteners:
            columns = columns.copy()
            for bins, whitener in self._whiteners:
                columns[:, bins] = whitener @ columns[:, bins]
        return columns

    def unwhitened(self, force: Array) -> Array:
        """A derivative by whitened yields as one by the yields themselves."""
        if self._whiteners:
            force = force.copy()
            for bins, whitener in self._whiteners:
                force[:, bins] = force[:, bins] @ whitener
        return force

    def deviance(self, yields: Array, data: Dataset) -> tuple[Array, Array]:
        """The deviance (batch,), and the *force*: half its derivative by each whitened yield."""
        if self.any_poisson:
            rates = np.maximum(yields, data.log_floor)
            counts = data.counts * self.is_poisson if self._whiteners else data.counts
            force, deviance = 1 - counts / rates, poisson_deviance(counts, rates)
            if np.count_nonzero(yields < data.wall):
                depth = np.maximum(data.wall - yields, 0)
                deviance += 2 * force * (yields - rates) + data.stiffness * depth**2
                force -= data.stiffness * depth
        else:
            force, deviance = np.empty_like(yields), np.empty_like(yields)
        for bins, whitener in self._whiteners:
            force[:, bins] = pulls = (yields[:, bins] - data.counts[:, bins]) @ whitener.T
            deviance[:, bins] = pulls * pulls
        return np.add.reduce(deviance, axis=1), force

    def fisher_weight(self, yields: Array) -> Array:
        """The expected information in each whitened bin."""
        if not self.any_poisson:
            return np.ones_like(yields)
        weight = 1 / np.maximum(yields, 1e-9)
        return np.where(self.is_poisson, weight, 1.0) if self._whiteners else weight

    def observed_weight(self, yields: Array, data: Dataset, far: Mask | None = None) -> Array:
        """The derivative of the force. Items that are `far` from a minimum get the expected one."""
        if not self.any_poisson:
            return np.ones_like(yields)
        rates = np.maximum(yields, data.log_floor)
        weight = np.maximum(data.counts / rates, _LEAST_WEIGHT * np.minimum(rates, 1)) / rates
        if far is not None:
            weight = np.where(far[:, None] & (yields > data.wall), self.fisher_weight(yields), weight)
        if np.count_nonzero(below := yields < data.wall):
            weight = np.where(below, np.maximum(data.stiffness, _LEAST_WEIGHT), weight)
        return np.where(self.is_poisson, weight, 1.0) if self._whiteners else weight

    def saturated(self, counts: Array) -> float:
        """What turns one data set's deviance into −2 ln L."""
        return poisson_saturated(counts[self._poisson]) + sum(gaussian_saturated(r) for _, r in self._roots)

    def draw(self, yields: Array, count: int, rng: "np.random.Generator") -> Array:
        """`count` data sets around these yields."""
        drawn = np.empty((count, self.count))
        rates = np.maximum(yields[self._poisson], 0)
        drawn[:, self._poisson] = rng.poisson(rates, (count, len(rates)))
        for bins, root in self._roots:
            drawn[:, bins] = yields[bins] + rng.standard_normal((count, len(root))) @ root.T
        return drawn
