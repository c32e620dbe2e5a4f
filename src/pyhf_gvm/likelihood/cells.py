"""A model's yields as lists of their non-zero entries.

A *cell* is one sample in one bin. Its yield is (nominal + shifts) × norms × factors × formula. A *shift* is a
histosys or a linearsys, a *norm* is a normsys, and a *factor* is a parameter itself: a normfactor, a lumi, or
one bin's staterror, shapesys or shapefactor. Cells run sample after sample, and samples channel after
channel.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array, Indices
from pyhf_gvm.likelihood.tapes import Tape
from pyhf_gvm.linalg.layout import Layout


class Entries(NamedTuple):
    """The modifiers of one kind. Those of cell (or sample) i run from first[i] to first[i + 1]."""

    first: Indices
    source: Indices
    """A factor's parameter. For the others it is 2 × the parameter, plus 1 if the code has a corner at 0."""
    column: Indices
    """In the channel's block of the Jacobian."""
    odd: Array
    """The effect of a shift, or on the logarithm of a norm, is odd × α + even × |α|, with |α| rounded."""
    even: Array


class CellFormulas(NamedTuple):
    tape: Tape
    of_cell: Indices
    """Each cell's formula; -1 for none."""
    inputs: Entries
    """By cell. A source is the node of one of the formula's parameters."""


class Clipping(NamedTuple):
    """pyhf's floors under each sample's yield and under each bin's; −∞ for none."""

    sample_floor: float
    bin_floor: float
    offset: Array
    """What the sample floor adds to a bin for the samples that its channel lacks: pyhf clips those too."""


@dataclass(frozen=True, eq=False)
class Cells:
    layout: Layout
    first_sample: Indices
    """Of each channel, and then the total."""
    first_cell: Indices
    """Of each sample, and then the total."""
    nominal: Array
    shifts: Entries
    """By cell."""
    norms: Entries
    """By sample."""
    factors: Entries
    """By cell."""
    clipping: Clipping | None
    formulas: CellFormulas | None = None

    @cached_property
    def is_linear(self) -> bool:
        """Whether no cell is curved, and none multiplies one parameter by another."""
        if self.clipping is not None or self.formulas or len(self.norms.source) or self.shifts.even.any():
            return False
        return bool((np.diff(self.factors.first) + (np.diff(self.shifts.first) > 0) <= 1).all())

    def factors_with_effect(self) -> Indices:
        """The parameters that multiply a cell which can hold anything."""
        can_hold = (self.nominal != 0) | (np.diff(self.shifts.first) > 0)
        acting = self.factors.source[can_hold.repeat(np.diff(self.factors.first))]
        if self.formulas is None:
            return np.unique(acting)
        tape, _, inputs = self.formulas
        return np.union1d(acting, tape.left[inputs.source[can_hold.repeat(np.diff(inputs.first))]])

    @cached_property
    def formula_parameters(self) -> Indices:
        if self.formulas is None:
            return np.zeros(0, np.intp)
        return np.unique(self.formulas.tape.left[self.formulas.inputs.source])

    @cached_property
    def curved_sources(self) -> Indices:
        """Of the shifts and norms whose own effect is not linear."""
        is_curved = np.zeros(2 * self.layout.size, dtype=bool)
        is_curved[self.norms.source] = is_curved[self.shifts.source[self.shifts.even != 0]] = True
        return np.flatnonzero(is_curved)

    @cached_property
    def norm_polynomials(self) -> Array:
        """(norms, 6): code4 within |α| < 1 is 1 + c₁α + … + c₆α⁶, which joins the exponentials smoothly."""
        up, down = self.norms.odd + self.norms.even, self.norms.odd - self.norms.even
        high, low = np.exp(up), np.exp(-down)
        at_edges = np.array([high - 1, low - 1, high * up, low * down, high * up**2, low * down**2])
        return at_edges.T @ _MATCH_AT_EDGES.T


_POWERS = np.arange(1, 7)
_MATCH_AT_EDGES = np.linalg.inv(
    [
        factor * edge ** (_POWERS - order)
        for order, factor in enumerate([_POWERS**0, _POWERS, _POWERS * (_POWERS - 1)])
        for edge in (1.0, -1.0)
    ]
)
