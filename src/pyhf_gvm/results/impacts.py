"""Results that say where an uncertainty comes from."""

from dataclasses import dataclass, field

import numpy as np

from pyhf_gvm.results.result import Result
from pyhf_gvm.results.table import Cell, Rounded, Table, stated, with_error

REST = "(rest)"


@dataclass(frozen=True)
class Impact:
    """How far the parameter of interest moves when one parameter is fixed one width up or down."""

    name: str
    pull: float
    """In nominal widths from the auxiliary measurement; a free parameter's fitted value."""
    pull_uncertainty: float
    constrained: bool
    prefit_up: float
    prefit_down: float
    postfit_up: float
    postfit_down: float
    epsilon: float = field(default=0.0, kw_only=True)


@dataclass(frozen=True)
class Impacts(Result):
    """Parameters ranked by their post-fit impact, largest first."""

    poi: str
    value: float
    uncertainty: float
    parameters: tuple[Impact, ...]
    groups: dict[str, float]
    """What fixing each group removes from the uncertainty, in quadrature."""

    def _tables(self) -> list[Table]:
        """The parameters, and then the groups."""
        rows: list[list[Cell]] = []
        for each in self.parameters:
            shifts = (each.prefit_up, each.prefit_down, each.postfit_up, each.postfit_down)
            cells = [Rounded(shift, self.uncertainty) if np.isfinite(shift) else None for shift in shifts]
            rows.append(
                [each.name, *with_error(each.pull, each.pull_uncertainty), *cells, each.epsilon or None]
            )
        header = [
            "parameter",
            "pull",
            "uncertainty",
            "pre-fit up",
            "pre-fit down",
            "post-fit up",
            "post-fit down",
            "ε",
        ]
        tables = [Table(f"Impacts on {stated(self.poi, self.value, self.uncertainty)}", header, rows)]
        if self.groups:
            groups = [(name, Rounded(size, self.uncertainty)) for name, size in self.groups.items()]
            tables.append(Table("Impacts by group", ["group", "uncertainty"], groups))
        return tables


@dataclass(frozen=True)
class Breakdown(Result):
    """The parts of an uncertainty. `statistical` and the `groups` add in quadrature to `total`."""

    poi: str
    value: float
    total: float
    statistical: float
    groups: dict[str, float]
    """The systematics that are in no group are under "(rest)". A negative entry subtracts in quadrature."""
    widened: tuple[str, ...]
    """The groups that have an error on their error."""

    @property
    def systematic(self) -> float:
        """All the groups together."""
        return float(np.sqrt(max(self.total**2 - self.statistical**2, 0)))

    def _tables(self) -> list[Table]:
        """A row for each part."""
        parts = [("statistical", self.statistical), *self.groups.items()]
        parts += [("(all systematics)", self.systematic), ("(total)", self.total)]
        rows: list[list[Cell]] = [
            [
                name,
                Rounded(size, self.total),
                Rounded(100 * size * abs(size) / self.total**2, 10),
                *([("yes" if name in self.widened else "")] if self.widened else []),
            ]
            for name, size in parts
        ]
        header = ["part", "uncertainty", "share of the variance (%)"] + (["has ε"] if self.widened else [])
        return [Table(f"Uncertainty of {stated(self.poi, self.value, self.total)}", header, rows)]
