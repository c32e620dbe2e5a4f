"""A source of uncertainty as unit-normal parameters, and the sum of several."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array, Indices, Mask
from pyhf_gvm.combination.asymmetric import TwoSides, pdg_error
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
    """The measurements that it correlates with no other, or that have a private part of it."""
    lone_shifts: Array
    blocks: Indices
    """For each parameter. Those with the same number share a scale."""
    has_controls: bool = False
    asymmetry: Asymmetry | None = None
    notes: tuple[str, ...] = ()
    is_relative: Mask | None = None
    """Until `at` is called, the errors of these measurements are fractions."""
    is_poisson: bool = False
    """Whether those grow with the root of the prediction, as a count's error does."""
    two_sides: TwoSides | None = None
    """If it is asymmetric. The parameters' responses are then its odd part."""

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
        shared = " (shared)" if self.has_private_parts else ""
        return [self.slots[pivot] + shared for pivot in self.parts.pivots] + [
            self.slots[i] for i in self.lone
        ]

    @property
    def has_private_parts(self) -> bool:
        return bool(self.parts.responses[:, self.lone].any())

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
    def sides(self) -> Array:
        """The lower and the upper error of each measurement."""
        odd = np.sqrt(self.variances.clip(0))
        even = self.two_sides.even if self.two_sides else 0
        return np.array([odd - even, odd + even]).clip(0)

    @property
    def is_curved(self) -> bool:
        """Whether its parameters act on the measurements in a way that is not linear."""
        return self.two_sides is not None and self.two_sides.is_likelihood

    @property
    def is_histosys(self) -> bool:
        """Whether it is just what that modifier is, which fits much faster than a formula."""
        return self.rank == 1 and self.two_sides is not None and self.two_sides.rule == "histosys"

    def under_pdgs_rule(self) -> Source:
        if self.two_sides is None or not self.two_sides.is_likelihood:
            return self
        return replace(self, two_sides=self.two_sides._replace(rule="pdg"))

    @cached_property
    def _by_pdgs_rule(self) -> Mask:
        """For each lone shift. The rule is for an error that is wholly the measurement's own."""
        if self.two_sides is None or self.two_sides.rule != "pdg":
            return np.zeros(len(self.lone), dtype=bool)
        has_own_scale = np.bincount(self.blocks)[self.blocks[self.parts.rank :]] == 1
        return (
            has_own_scale
            & ~self.parts.responses[:, self.lone].any(axis=0)
            & (self.two_sides.even[self.lone] != 0)
        )

    @property
    def follows_the_fit(self) -> bool:
        return self.is_relative is not None or bool(self.two_sides and self._by_pdgs_rule.any())

    def at(self, values: Array, predictions: Array) -> Source:
        """With the shifts that hold where the fit predicts this for the measured values."""
        source = self.absolute(values, predictions)
        if not (source.two_sides and self._by_pdgs_rule.any()):
            return source
        lower, upper = source.sides[:, self.lone]
        errors = np.copysign(pdg_error(lower, upper, (predictions - values)[self.lone]), source.lone_shifts)
        return replace(
            source, lone_shifts=np.where(self._by_pdgs_rule, errors, source.lone_shifts), two_sides=None
        )

    def absolute(self, values: Array, predictions: Array) -> Source:
        """With its relative shifts taken of the predictions."""
        if self.is_relative is None:
            return self
        sizes = np.copysign(np.sqrt(np.abs(values * predictions)), values) if self.is_poisson else predictions
        return replace(self.scaled(np.where(self.is_relative, sizes, 1)), is_relative=None)

    def scaled(self, factors: Array) -> Source:
        """With each measurement's errors times its factor."""
        asymmetry, two_sides = self.asymmetry, self.two_sides
        if asymmetry is not None:
            asymmetry = Asymmetry(asymmetry.entries, asymmetry.half_difference * np.outer(factors, factors))
        return replace(
            self,
            parts=self.parts.scaled(factors),
            lone_shifts=self.lone_shifts * factors[self.lone],
            asymmetry=asymmetry,
            two_sides=two_sides and two_sides._replace(even=two_sides.even * factors),
        )

    def at_scales(self, scales: Array) -> Source:
        """With each parameter's variance times its scale."""
        correlated, lone = np.split(np.sqrt(scales), [self.parts.rank])
        parts = replace(self.parts, responses=self.parts.responses * correlated[:, None])
        return replace(self, parts=parts, lone_shifts=self.lone_shifts * lone)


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
