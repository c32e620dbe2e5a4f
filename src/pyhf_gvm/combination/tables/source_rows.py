"""One source of a table, read into numbers in the unit of the values."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.combination.shifts import as_percentage
from pyhf_gvm.combination.tables.cell_meaning import Shift
from pyhf_gvm.combination.tables.headings import Heading
from pyhf_gvm.errors import InputError


@dataclass(frozen=True, eq=False)
class TableSource:
    """A row or a column that may be a source, or part of one, or a sum of others."""

    place: str
    heading: Heading
    cells: list[str]
    shifts: list[Shift]
    rounding: Array
    """Half the last digit of each shift."""
    settings: dict[str, Any]
    is_percentage: list[bool]
    """Whether each shift was written as a share of its value. All are held as absolute ones."""

    @property
    def name(self) -> str:
        return self.heading.name

    @cached_property
    def sizes(self) -> Array:
        return np.array(
            [(abs(s["up"]) + abs(s["down"])) / 2 if isinstance(s, dict) else abs(s) for s in self.shifts]
        )

    def refusal(self, cause: str) -> InputError:
        return InputError(f'{self.place}, "{self.name}": {cause}')

    def entry(self, values: Array) -> dict[str, Any]:
        """In our format."""
        written = zip(self.shifts, self.is_percentage, values.tolist(), strict=True)
        shifts = [as_percentage(shift, value) if is_share else shift for shift, is_share, value in written]
        return {"name": self.name, "shifts": shifts, **self.settings}


def in_quadrature(sources: list[TableSource]) -> Array:
    return np.sqrt(np.sum([source.sizes**2 for source in sources], axis=0))
