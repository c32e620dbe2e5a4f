"""A batch of data sets, unpacked from pyhf's flat data vector."""

from typing import NamedTuple

from pyhf_gvm.numerics.terms import Array, Indices, Mask


class Dataset(NamedTuple):
    """Everything that can differ between the items of a batch. Each array starts with the batch axis."""

    counts: Array
    """(batch, bins)"""
    auxiliary: Array
    """(batch, parameters): u, or a Poisson constraint's count, or 0 for a free parameter."""
    estimates: Array
    """(batch, terms): v"""
    k: Array
    """(batch, terms): 2ε², here so that one batch can scan ε."""
    log_floor: Array
    """(batch, bins): below this yield a Poisson deviance follows its tangent."""
    wall: Array
    """(batch, bins): below this yield it gains stiffness × depth²."""
    stiffness: Array

    @property
    def batch(self) -> int:
        return len(self.counts)

    def select(self, items: Indices | Mask | slice) -> "Dataset":
        return Dataset(*[array[items] for array in self])
