"""Results that say what the parameters are: fits, intervals and scans."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from pyhf_gvm.arrays import Array
from pyhf_gvm.results.result import Result
from pyhf_gvm.results.table import Cell, Rounded, Table, with_error, with_interval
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
    unbiased_scale: float
    """That of the marginal likelihood. ŝ is low even where the data say nothing; this is 1 there."""
    parameters: tuple[str, ...]


@dataclass(frozen=True)
class Strain:
    """One term in the fit under a hypothesis. A large width shows how that fit explains the data."""

    name: str
    pull: float
    """In nominal widths. For several parameters it is their size together, √Q."""
    width: float
    """The unbiased fitted width, over the nominal one."""


def strain_table(title: str, strains: Iterable[Strain]) -> Table:
    rows = [(each.name, Rounded(each.pull, 1), Rounded(each.width, 1)) for each in strains]
    return Table(title, ["term", "pull", "fitted / nominal width"], rows)


class Details(Protocol):
    """Computes the parts of a fit's result that can cost more than the fit."""

    def uncertainty(self) -> Array: ...

    def correlation(self) -> Array: ...

    def bartlett_factor(self) -> float: ...

    def prefit(self) -> Array: ...

    def prefit_width(self) -> Array: ...

    def is_mc_statistic(self) -> NDArray[np.bool_]: ...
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
    def is_mc_statistic(self) -> NDArray[np.bool_]:
        """Which parameters are those of a staterror or a shapesys."""
        return self.details.is_mc_statistic()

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
            scales: list[tuple[Cell, ...]] = [
                (
                    t.name,
                    t.epsilon,
                    t.size,
                    *(Rounded(x**0.5, 1) for x in (t.pull_squared, t.unbiased_scale, t.scale)),
                )
                for t in sorted(self.terms, key=lambda term: -term.unbiased_scale)
            ]
            header = ["term", "ε", "parameters", "pull size", "fitted / nominal width", "√ŝ"]
            legend = f"√ŝ is that width before its bias is removed. Bartlett recipe: {self.bartlett}."
            tables.append(Table("Errors on errors", header, scales, [legend]))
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
        if self.at_bound:
            notes.append("An end is the parameter's bound.")
        return [
            Table(f"{100 * self.cl:.4g}% confidence set", ["parameter", "value", "low", "high"], rows, notes)
        ]


@dataclass(frozen=True, eq=False)
class Intervals(Result):
    """A confidence set for each of several parameters, with the others floating."""

    intervals: tuple[Interval, ...]
    correlation: Array

    def __getitem__(self, parameter: str) -> Interval:
        return {each.parameter: each for each in self.intervals}[parameter]

    def _tables(self) -> list[Table]:
        """A row for each piece of each, and then their correlations."""
        first = self.intervals[0]
        rows = []
        for each in self.intervals:
            rows += [[*row, with_interval(each.value, each.pieces)] for row in each._tables()[0].rows]
        notes = [f"Bartlett recipe: {first.bartlett}."]
        notes += [f"An end of {each.parameter} is its bound." for each in self.intervals if each.at_bound]
        notes += [
            f"{each.parameter}: {' '.join(toy_notes(each.toys, each.half_width_error))}"
            for each in self.intervals
            if each.toys
        ]
        sets = Table(
            f"{100 * first.cl:.4g}% confidence sets",
            ["parameter", "value", "low", "high", "result"],
            rows,
            notes,
        )
        names = [each.parameter for each in self.intervals]
        return [sets, correlation_table("Correlations", "parameter", names, self.correlation)][: len(names)]


def correlation_table(title: str, kind: str, names: list[str], correlation: Array) -> Table:
    rows: list[list[Cell]] = [
        [name, *(Rounded(value, 0.1) for value in row)]
        for name, row in zip(names, correlation.tolist(), strict=True)
    ]
    return Table(title, [kind, *names], rows if len(names) > 1 else [])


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


def half_width(pieces: Iterable[tuple[float, float]]) -> float:
    return sum(high - low for low, high in pieces) / 2


def correction_note(bartlett: str, factor: float) -> str:
    """How a result was corrected, for a table's foot."""
    return f"Bartlett factor {factor:.4g} ({bartlett})."
