"""Results that say what the parameters are: fits, intervals, scans and impacts."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from pyhf_gvm.arrays import Array
from pyhf_gvm.results.result import Result
from pyhf_gvm.results.table import Cell, Rounded, Table, with_error
from pyhf_gvm.results.toy_counts import ToyCount, toy_notes


@dataclass(frozen=True)
class TermFit:
    """One constraint term with an error on the error, at the best fit."""

    name: str
    epsilon: float
    size: int
    pull_squared: float
    scale: float
    """The fitted variance scale ŝ. The fitted width is √ŝ times the nominal one."""
    parameters: tuple[str, ...]


class Details(Protocol):
    """Computes the parts of a fit's result that can cost more than the fit."""

    def uncertainty(self) -> Array: ...

    def correlation(self) -> Array: ...

    def bartlett_factor(self) -> float: ...

    def prefit(self) -> Array: ...

    def prefit_width(self) -> Array: ...

    def terms(self) -> tuple[TermFit, ...]: ...


@dataclass(frozen=True, eq=False, repr=False)
class FitResult(Result):
    """The global minimum of the likelihood. A fit that fails raises `FitError` instead."""

    labels: list[str]
    bestfit: Array
    twice_nll: float
    poi: str | None
    fixed: NDArray[np.bool_]
    at_bound: tuple[str, ...]
    """The parameters that stopped at a bound."""
    at_zero_yield: tuple[str, ...]
    """The empty bins whose yield stopped at zero, the physical boundary."""
    converged: bool
    iterations: int
    optimizer: str
    bartlett: str
    details: Details = field(repr=False)

    @cached_property
    def prefit(self) -> Array:
        """Each constrained parameter's auxiliary measurement, and each free one's starting value."""
        return self.details.prefit()

    @cached_property
    def prefit_width(self) -> Array:
        """Each constrained parameter's nominal width; 0 for a free one."""
        return self.details.prefit_width()

    @cached_property
    def terms(self) -> tuple[TermFit, ...]:
        return self.details.terms()

    @cached_property
    def uncertainty(self) -> Array:
        """The curvature error times √E[w]: 0 if fixed, infinite if nothing confines the parameter.

        At a bound or along a flat direction it is the profile likelihood's: the reach of the one-sigma set.
        """
        return self.details.uncertainty()

    @cached_property
    def corr_mat(self) -> Array:
        """The correlations that go with `uncertainty`. Fixed parameters have rows of zeros."""
        return self.details.correlation()

    @cached_property
    def bartlett_factor(self) -> float:
        """E[w] for the parameter of interest at the best fit; 1 if there is none."""
        return self.details.bartlett_factor()

    @property
    def scales(self) -> dict[str, float]:
        """Each term's fitted variance scale, by name."""
        return {term.name: term.scale for term in self.terms}

    @property
    def pulls(self) -> Array:
        """In nominal widths from the auxiliary measurement; NaN for a free parameter."""
        return (self.bestfit - self.prefit) / np.where(self.prefit_width > 0, self.prefit_width, np.nan)

    def _tables(self) -> list[Table]:
        """The parameters, the one of interest first, and then the terms with an error on the error."""
        columns = (self.labels, self.bestfit, self.uncertainty, self.pulls, self.fixed)
        rows: list[list[Cell]] = [
            [label, value, None, None]
            if fixed
            else [label, *with_error(value, error), None if np.isnan(pull) else Rounded(pull, 1)]
            for label, value, error, pull, fixed in zip(*columns, strict=True)
        ]
        rows.sort(key=lambda row: row[0] != self.poi)
        notes = [f"−2 ln L = {self.twice_nll:.4f}."]
        tables = [Table("Best fit", ["parameter", "value", "uncertainty", "pull"], rows, notes)]
        if self.terms:
            scales = [
                (t.name, t.epsilon, t.size, Rounded(t.pull_squared**0.5, 1), Rounded(t.scale**0.5, 1))
                for t in sorted(self.terms, key=lambda term: -term.scale)
            ]
            header = ["term", "ε", "parameters", "pull size", "fitted / nominal width"]
            tables.append(Table("Errors on errors", header, scales, [f"Bartlett recipe: {self.bartlett}."]))
        return tables

    def __repr__(self) -> str:
        value = dict(zip(self.labels, self.bestfit, strict=True)).get(self.poi or "")
        poi = "" if value is None else f"{self.poi}={value:.6g}, "
        return f"<FitResult: {poi}twice_nll={self.twice_nll:.4f}, {len(self.labels)} parameters>"


@dataclass(frozen=True)
class Interval(Result):
    """A confidence set for one parameter. It has several pieces when the inputs disagree."""

    parameter: str
    value: float
    pieces: list[tuple[float, float]]
    cl: float
    at_bound: bool
    """Whether a piece ends at the parameter's bound, not at the threshold."""
    bartlett: str
    bartlett_factor: float
    """E[w] at the best fit."""
    half_width_error: float | None = None
    """The Monte Carlo error, for toys."""
    toys: ToyCount | None = None

    @property
    def half_width(self) -> float:
        """Half the total length of the pieces."""
        return half_width(self.pieces)

    def _tables(self) -> list[Table]:
        """A row for each piece."""
        error = min((high - low) / 2 for low, high in self.pieces)
        rows: list[list[Cell]] = [
            [self.parameter, *(Rounded(x, error) for x in (self.value, *piece))] for piece in self.pieces
        ]
        notes = [correction_note(self.bartlett, self.bartlett_factor)]
        notes += toy_notes(self.toys, self.half_width_error)
        notes += ["An end is the parameter's bound."] * self.at_bound
        return [
            Table(f"{100 * self.cl:.4g}% confidence set", ["parameter", "value", "low", "high"], rows, notes)
        ]


@dataclass(frozen=True, eq=False)
class LikelihoodScan(Result):
    """The profile likelihood ratio on a grid. The arrays have one axis for each parameter."""

    parameters: tuple[str, ...]
    values: tuple[Array, ...]
    bestfit: tuple[float, ...]
    raw: Array
    bartlett_factor: Array
    """E[w] per degree of freedom."""
    bartlett: str

    @property
    def corrected(self) -> Array:
        """The ratio to compare with χ² thresholds."""
        return self.raw / self.bartlett_factor

    def _tables(self) -> list[Table]:
        """A row for each point."""
        steps = [np.ptp(values) / len(values) for values in self.values]
        corrected = self.corrected
        rows = [
            [Rounded(values[i], step) for values, i, step in zip(self.values, point, steps, strict=True)]
            + [Rounded(float(ratio[point]), 0.1) for ratio in (self.raw, corrected)]
            for point in np.ndindex(self.raw.shape)
        ]
        return [Table("Profile likelihood ratio", [*self.parameters, "raw", "corrected"], rows)]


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
            rows.append([each.name, *with_error(each.pull, each.pull_uncertainty), *cells])
        header = [
            "parameter",
            "pull",
            "uncertainty",
            "pre-fit up",
            "pre-fit down",
            "post-fit up",
            "post-fit down",
        ]
        tables = [Table(f"Impacts on {_estimate(self.poi, self.value, self.uncertainty)}", header, rows)]
        if self.groups:
            groups = [(name, Rounded(size, self.uncertainty)) for name, size in self.groups.items()]
            tables.append(Table("Impacts by group", ["group", "uncertainty"], groups))
        return tables


@dataclass(frozen=True)
class SensitivityRow:
    """The result when one systematic alone is given the trial error on the error."""

    name: str
    value: float
    uncertainty: float
    shift: float
    """The change of the value, in units of the original uncertainty."""
    widening: float
    """The relative change of the uncertainty."""
    is_estimate: bool = False
    """Whether the numbers come from the linearised model, and not from fits."""


@dataclass(frozen=True)
class Sensitivity(Result):
    """Systematics ranked by how much an error on their error would change the result."""

    poi: str
    value: float
    uncertainty: float
    epsilon: float
    rows: tuple[SensitivityRow, ...]

    def _tables(self) -> list[Table]:
        """A row for each systematic."""
        rows = [
            (
                row.name + " (≈)" * row.is_estimate,
                *with_error(row.value, row.uncertainty),
                Rounded(row.shift, 0.1),
                Rounded(100 * row.widening, 1),
            )
            for row in self.rows
        ]
        notes = ["≈: estimated from the linearised model. Raise top to refit more."]
        estimate = _estimate(self.poi, self.value, self.uncertainty)
        header = ["systematic", "value", "uncertainty", "shift / σ", "widening (%)"]
        title = f"What ε = {self.epsilon:g} on each systematic in turn does to {estimate}"
        return [Table(title, header, rows, notes * any(row.is_estimate for row in self.rows))]


def half_width(pieces: Iterable[tuple[float, float]]) -> float:
    return sum(high - low for low, high in pieces) / 2


def correction_note(bartlett: str, factor: float) -> str:
    """How a result was corrected, for a table's foot."""
    return f"Bartlett factor {factor:.4g} ({bartlett})."


def _estimate(name: str, value: float, error: float) -> str:
    return "{} = {} ± {}".format(name, *with_error(value, error))
