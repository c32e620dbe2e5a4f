"""A source of uncertainty as unit-normal parameters, and the sum of several."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array, Indices, Mask
from pyhf_gvm.linalg.factorisation import Factorisation
from pyhf_gvm.linalg.whitening import DenseCovariance, LowRankCovariance, Total

_LARGE = 300
"""From this many measurements on, it pays to keep a few correlated sources apart from the diagonal."""
_LEAST_OWN_SHARE = 1e-6
"""Of a measurement's variance. With less that is its own, the low-rank form would lose digits."""


class Asymmetry(NamedTuple):
    """A matrix whose triangles disagree."""

    entries: str
    """The worst of them, in words."""
    half_difference: Array
    """Add this to the covariance to read the upper triangle alone, subtract it for the lower."""


@dataclass(frozen=True, eq=False)
class Source:
    """Its parameters are the rows of `parts`, and then one for each lone measurement.

    Its ε is kept apart, so that combinations can share all of this.
    """

    name: str
    group: str | None
    slots: tuple[str, ...]
    """What a list of ε runs over, and what parameters are named after: measurements, or controls."""
    parts: Factorisation
    lone: Indices
    """The measurements that it correlates with no other."""
    lone_shifts: Array
    blocks: Indices
    """For each parameter. Those with the same number share a scale."""
    has_controls: bool = False
    asymmetry: Asymmetry | None = None
    notes: tuple[str, ...] = ()
    is_relative: Mask | None = None
    """Until `at` is called, the errors of these measurements are fractions."""
    sides: Array | None = None
    """Until then, the lower and the upper error of each lone measurement, if any differ."""

    @property
    def rank(self) -> int:
        return len(self.blocks)

    @cached_property
    def block_count(self) -> int:
        return len(set(self.blocks.tolist()))

    @property
    def pivots(self) -> list[int]:
        """The slot of each parameter."""
        return [*self.parts.pivots, *self.lone.tolist()]

    @property
    def labels(self) -> list[str]:
        return [self.slots[pivot] for pivot in self.pivots]

    @property
    def responses(self) -> Array:
        """(parameters, measurements)"""
        responses = np.zeros((self.rank, self.parts.responses.shape[1]))
        responses[: self.parts.rank] = self.parts.responses
        responses[np.arange(self.parts.rank, self.rank), self.lone] = self.lone_shifts
        return responses

    @property
    def covariance(self) -> Array:
        return summed([self], ())

    @cached_property
    def variances(self) -> Array:
        variances = (self.parts.responses**2).sum(axis=0) + self.leftover_variances
        variances[self.lone] += self.lone_shifts**2
        return variances

    @property
    def leftover_variances(self) -> Array:
        return (self.parts.small**2).sum(axis=0) - (self.parts.negative**2).sum(axis=0)

    @property
    def follows_the_fit(self) -> bool:
        return self.is_relative is not None or self.sides is not None

    def at(self, values: Array, predictions: Array) -> Source:
        """With the shifts that hold where the fit predicts this for the measured values."""
        if not self.follows_the_fit:
            return self
        factors = (
            np.ones(len(values)) if self.is_relative is None else np.where(self.is_relative, predictions, 1)
        )
        shifts = self.lone_shifts * factors[self.lone]
        if self.sides is not None:
            lower, upper = self.sides * np.abs(factors[self.lone])
            shifts = np.copysign(pdg_error(lower, upper, (predictions - values)[self.lone]), shifts)
        return replace(self.scaled(factors), lone_shifts=shifts, is_relative=None, sides=None)

    def scaled(self, factors: Array) -> Source:
        """With each measurement's errors times its factor."""
        asymmetry = self.asymmetry
        if asymmetry is not None:
            asymmetry = Asymmetry(asymmetry.entries, asymmetry.half_difference * np.outer(factors, factors))
        shifts = self.lone_shifts * factors[self.lone]
        return replace(self, parts=self.parts.scaled(factors), lone_shifts=shifts, asymmetry=asymmetry)

    def at_scales(self, scales: Array) -> Source:
        """With each parameter's variance times its scale."""
        correlated, lone = np.split(np.sqrt(scales), [self.parts.rank])
        parts = replace(self.parts, responses=self.parts.responses * correlated[:, None])
        return replace(self, parts=parts, lone_shifts=self.lone_shifts * lone)


def pdg_error(lower: Array, upper: Array, distance: Array) -> Array:
    """The lower error for an average that far below the value, the upper above it, and linear in between."""
    span = np.where(lower + upper > 0, lower + upper, 1.0)
    return lower + (upper - lower) * ((distance + lower) / span).clip(0, 1)


def lone_variances(sources: Collection[Source], size: int) -> Array:
    variances = np.zeros(size)
    for source in sources:
        variances[source.lone] += source.lone_shifts**2
    return variances


def summed(sources: Collection[Source], modifiers: Collection[str]) -> Array:
    """Their covariance, without what the parameters of the `modifiers` carry."""
    whole = [source for source in sources if source.name not in modifiers]
    added = np.vstack([*(each.parts.responses for each in whole), *(each.parts.small for each in sources)])
    taken = np.vstack([each.parts.negative for each in sources])
    covariance = added.T @ added
    if len(taken):
        covariance -= taken.T @ taken
    np.fill_diagonal(covariance, covariance.diagonal() + lone_variances(whole, len(covariance)))
    return covariance


def total_of(sources: Collection[Source], size: int) -> Total:
    """Raises `LinAlgError` unless their sum is positive definite."""
    if size >= _LARGE and not any(source.parts.has_leftover for source in sources):
        own = lone_variances(sources, size)
        responses = np.vstack([each.parts.responses for each in sources])
        if 2 * len(responses) < size and (own > _LEAST_OWN_SHARE * (responses**2).sum(axis=0)).all():
            return LowRankCovariance(own, responses)
    return DenseCovariance(summed(sources, ()))
