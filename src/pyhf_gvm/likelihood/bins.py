"""Which bins are Poisson counts, and which belong to Gaussian channels with a covariance."""

import math
from collections.abc import Mapping

import numpy as np

from pyhf_gvm._compiled import EMPTY
from pyhf_gvm.arrays import Array, Indices, Mask


def _gaussian_saturated(cholesky: Array) -> float:
    """ln det 2πC."""
    return len(cholesky) * math.log(2 * math.pi) + 2 * float(np.log(np.diag(cholesky)).sum())


SMALL_YIELD = 0.1
"""The least that a bin's variance is taken for. At zero yield it would claim infinite information."""


class Bins:
    def __init__(self, first_bin: Indices, covariances: Mapping[int, Array]) -> None:
        """`covariances` holds that of each Gaussian channel, by its number."""
        self.count = int(first_bin[-1])
        self.gaussian_channels = list(covariances)
        self._roots = [
            (slice(first_bin[channel], first_bin[channel + 1]), np.linalg.cholesky(covariance))
            for channel, covariance in covariances.items()
        ]
        self.packed_roots = np.concatenate([np.zeros(0), *(root.T.ravel() for _, root in self._roots)])
        self.first_root = np.cumsum([0, *(root.size for _, root in self._roots)])
        self.is_poisson = np.ones(self.count, dtype=bool)
        for bins, _ in self._roots:
            self.is_poisson[bins] = False
        self.any_poisson = bool(self.is_poisson.any())
        self.log_determinant = sum(_gaussian_saturated(root) for _, root in self._roots)

    def empty(self, counts: Array) -> Mask:
        """The Poisson bins with no events to speak of."""
        return (counts < EMPTY) & self.is_poisson

    def by_plain_yields(self, by_whitened: Array) -> Array:
        """A derivative by the whitened bins, as one by the bins themselves."""
        plain = by_whitened.copy()
        for bins, root in self._roots:
            plain[bins] = np.linalg.solve(root.T, plain[bins])
        return plain

    def variances(self, yields: Array) -> Array:
        """Of each whitened bin, at these yields."""
        return np.where(self.is_poisson, yields.clip(SMALL_YIELD), 1)

    def draw(self, yields: Array, count: int, rng: np.random.Generator) -> Array:
        """`count` data sets around these yields."""
        drawn = np.empty((count, self.count))
        rates = np.maximum(yields[self.is_poisson], 0)
        drawn[:, self.is_poisson] = rng.poisson(rates, (count, len(rates)))
        for bins, root in self._roots:
            drawn[:, bins] = yields[bins] + rng.standard_normal((count, len(root))) @ root.T
        return drawn
