"""Results that say where an uncertainty comes from."""

from dataclasses import dataclass, field

import numpy as np

from pyhf_gvm.results.result import Result
from pyhf_gvm.results.table import Cell, Rounded, Table, stated, with_error

REST = "(rest)"


@dataclass(frozen=True)
class Impact:
    """How far the parameter of interest moves when one parameter is held above or below its best value.

    Attributes
    ----------
    name : str
        That parameter.
    pull : float
        Its pull, in nominal widths. For a free parameter this is its fitted value.
    pull_uncertainty : float
        Its uncertainty, in the same unit.
    constrained : bool
        Whether it has a constraint.
    prefit_up : float
        The move, with it one nominal width up. It is 0 for a free parameter.
    prefit_down : float
        The move, with it one nominal width down.
    postfit_up : float
        The move, with it one fitted width up.
    postfit_down : float
        The move, with it one fitted width down.
    epsilon : float
        Its error on the error.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> gvm.infer.impacts(data, model, top=1).parameters[0].name
    'JET_scale'
    """

    name: str
    pull: float
    pull_uncertainty: float
    constrained: bool
    prefit_up: float
    prefit_down: float
    postfit_up: float
    postfit_down: float
    epsilon: float = field(default=0.0, kw_only=True)


@dataclass(frozen=True)
class Impacts(Result):
    """Parameters ranked by their impact, from `pyhf_gvm.infer.impacts`.

    Attributes
    ----------
    poi : str
        The parameter of interest.
    value : float
        Its best fit.
    uncertainty : float
        Its uncertainty.
    parameters : tuple of Impact
        The impacts, with the largest post-fit one first.
    groups : dict
        What fixing each group removes from the uncertainty, in quadrature.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> print(f"{gvm.infer.impacts(data, model, groups={'jets': 'JET_*'}).groups['jets']:.2f}")
    0.29
    """

    poi: str
    value: float
    uncertainty: float
    parameters: tuple[Impact, ...]
    groups: dict[str, float]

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
    """The parts of an uncertainty, from `pyhf_gvm.infer.breakdown`.

    Attributes
    ----------
    poi : str
        The parameter.
    value : float
        Its best fit.
    total : float
        Its uncertainty. `statistical` and the `groups` add up to this in quadrature.
    statistical : float
        The part from the bins' data.
    groups : dict
        The part of each group. Systematics in no group are under "(rest)", and a negative entry subtracts in
        quadrature.
    widened : tuple of str
        The groups that have an error on their error.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> result = gvm.infer.breakdown(data, model)
    >>> print(f"± {result.statistical:.2f} (stat) ± {result.systematic:.2f} (syst)")
    ± 0.16 (stat) ± 0.14 (syst)
    """

    poi: str
    value: float
    total: float
    statistical: float
    groups: dict[str, float]
    widened: tuple[str, ...]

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
