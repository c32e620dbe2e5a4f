"""Results that say where an uncertainty comes from."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from pyhf_gvm.results.result import Result
from pyhf_gvm.results.table import Cell, Rounded, Table, stated, up_and_down, with_error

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


def signed_root(variance: float) -> float:
    """The size of a part. A negative variance gives a negative one."""
    return math.copysign(math.sqrt(abs(variance)), variance)


def _in_quadrature(added: Iterable[float], subtracted: Iterable[float] = ()) -> float:
    """A negative part subtracts, and so does a negative result."""
    variance = sum(each * abs(each) for each in added) - sum(each * abs(each) for each in subtracted)
    return signed_root(variance)


@dataclass(frozen=True)
class Side:
    """The parts of an uncertainty in one direction, as sizes. They mean the same as in `Breakdown`.

    Attributes
    ----------
    total : float
        How far the one-sigma interval reaches.
    statistical : float
        The part from the bins' data.
    groups : dict
        The part of each group.
    systematic : float
        All the groups together.
    remainder : float
        What the parts lack to add up to the total.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> workspace = gvm.Workspace.simplified([9], [3], [[1]], [5])
    >>> model = workspace.model()
    >>> result = gvm.infer.breakdown(workspace.data(model), model)
    >>> print(f"+{result.up.total:.2f} −{result.down.total:.2f}")
    +0.70 −0.57
    """

    total: float
    statistical: float
    groups: dict[str, float]
    systematic: float = field(init=False)
    remainder: float = field(init=False)

    def __post_init__(self) -> None:
        systematic = _in_quadrature(self.groups.values())
        remainder = _in_quadrature([self.total], [self.statistical, systematic])
        vars(self).update(systematic=systematic, remainder=remainder)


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
        Its uncertainty. `statistical`, the `groups` and the `remainder` add up to this in quadrature.
    statistical : float
        The part from the bins' data.
    groups : dict
        The part of each group. Systematics in no group are under "(rest)", and a negative entry subtracts in
        quadrature.
    widened : tuple of str
        The groups that have an error on their error.
    up : Side or None
        The parts upwards, if they differ from those downwards. Each part above is the RMS of the two.
    down : Side or None
        The parts downwards.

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
    up: Side | None = None
    down: Side | None = None

    @property
    def systematic(self) -> float:
        """All the groups together."""
        return self._mean.systematic

    @property
    def remainder(self) -> float:
        """What the parts lack to add up, in a model that is not linear. It is negative if they exceed it."""
        return self._mean.remainder

    @property
    def _mean(self) -> Side:
        return Side(self.total, self.statistical, self.groups)

    def _tables(self) -> list[Table]:
        """A row for each part."""
        value = Rounded(self.value, self.total)
        if self.up and self.down:
            title = f"{self.poi} = {value} {up_and_down(self.up.total, self.down.total)}"
            header, sides = ["part", "up", "down"], [self.up, self.down]
        else:
            title = stated(self.poi, self.value, self.total)
            header, sides = ["part", "uncertainty", "share of the variance (%)"], [self._mean]
        rows: list[list[Cell]] = []
        for name, sizes in _rows(sides):
            row: list[Cell] = [name, *(Rounded(size, self.total) for size in sizes)]
            if len(sides) == 1:
                row.append(Rounded(100 * sizes[0] * abs(sizes[0]) / self.total**2, 10))
            rows.append([*row, "yes" if name in self.widened else ""] if self.widened else row)
        return [Table(f"Uncertainty of {title}", [*header, "has ε"] if self.widened else header, rows)]


def _rows(sides: Sequence[Side]) -> list[tuple[str, list[float]]]:
    """Each part with its size on each side. A remainder under a thousandth of the variance is left out."""
    rows = [
        ("statistical", [side.statistical for side in sides]),
        *((name, [side.groups[name] for side in sides]) for name in sides[0].groups),
        ("(all systematics)", [side.systematic for side in sides]),
    ]
    if any(side.remainder**2 > 1e-3 * side.total**2 for side in sides):
        rows.append(("(non-linear remainder)", [side.remainder for side in sides]))
    return [*rows, ("(total)", [side.total for side in sides])]
