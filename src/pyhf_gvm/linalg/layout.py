"""Where a sparse Jacobian's entries lie.

It has a dense block for each channel, with a row for each bin. A row holds the *shared* parameters that act
on that channel, and then a few slots for the *local* ones, which act on that bin alone.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyhf_gvm.arrays import Indices, Mask


@dataclass(frozen=True, eq=False)
class Layout:
    """Each `first_…` has an entry for each channel, and then the total."""

    size: int
    """The number of parameters."""
    first_bin: Indices
    first_column: Indices
    shared: Indices
    """The parameter in each column, channel after channel, in rising order within each."""
    slots: Indices
    """For each channel."""
    local: Indices
    """The local parameters, in order of their bins."""
    local_bin: Indices
    local_slot: Indices

    @cached_property
    def widths(self) -> Indices:
        """The length of each channel's rows."""
        return np.diff(self.first_column) + self.slots

    @cached_property
    def first_entry(self) -> Indices:
        return np.concatenate([[0], np.cumsum(self.widths * np.diff(self.first_bin))])

    @cached_property
    def local_entry(self) -> Indices:
        channel = np.searchsorted(self.first_bin, self.local_bin, "right") - 1
        rows = self.local_bin - self.first_bin[channel] + 1
        row_end = self.first_entry[channel] + rows * self.widths[channel]
        return np.asarray(row_end - self.slots[channel] + self.local_slot, dtype=np.intp)

    @cached_property
    def slot_table(self) -> Indices:
        """(bins, slots): the local parameter in each, or one past the last parameter."""
        table = np.full((self.first_bin[-1], self.slots.max()), self.size)
        table[self.local_bin, self.local_slot] = self.local
        return table

    def shared_in(self, channel: int) -> Indices:
        return self.shared[slice(*self.first_column[channel : channel + 2])]

    def local_in(self, channel: int) -> Indices:
        """Its part of `slot_table`."""
        return self.slot_table[slice(*self.first_bin[channel : channel + 2]), : self.slots[channel]]

    @cached_property
    def is_local(self) -> Mask:
        is_local = np.zeros(self.size, dtype=bool)
        is_local[self.local] = True
        return is_local
