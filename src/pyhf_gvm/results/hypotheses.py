"""Results that test a hypothesis: p-values, limits, toys and coverage."""

from collections.abc import Sequence
from dataclasses import FrozenInstanceError, dataclass
from typing import Any, NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.results.estimates import Strain, correction_note, strain_table
from pyhf_gvm.results.result import Result, with_doubts
from pyhf_gvm.results.table import Cell, Rounded, Table, Tabulated
from pyhf_gvm.results.toy_counts import ToyCount, toy_notes

BAND_COLUMNS = ("observed", "expected −2σ", "expected −1σ", "expected", "expected +1σ", "expected +2σ")
NO_BOUNDS = (False,) * len(BAND_COLUMNS)


@dataclass(frozen=True)
class HypotestResult(Result):
    """One hypothesis test. For q0, `cls` and `expected` hold the discovery p-value, as in pyhf."""

    poi: str
    poi_test: float
    test_stat: str
    calctype: str
    cls: float
    clsb: float
    clb: float
    expected: tuple[float, ...]
    """At −2, −1, 0, +1 and +2σ, in pyhf's order."""
    statistic: float
    """Before the correction."""
    bartlett: str
    bartlett_factor: float
    poi_bestfit: float
    at_bound: tuple[str, ...]
    """The parameters at a bound in the fit at `poi_test`."""
    asimov_statistic: float | None = None
    asimov_bartlett_factor: float | None = None
    bartlett_factor_error: float | None = None
    cls_error: float | None = None
    """The Monte Carlo error, for toys."""
    toys: ToyCount | None = None
    is_upper_bound: tuple[bool, ...] = NO_BOUNDS
    """For `cls` and then each of `expected`: whether no toy reached it, so that it is a bound at 95% CL."""

    def _tables(self) -> list[Table]:
        """One row: observed, and the expected band."""
        notes = [correction_note(self.bartlett, self.bartlett_factor), *toy_notes(self.toys, self.cls_error)]
        title = f"{'p-value' if self.test_stat == 'q0' else 'CLs'} at {self.poi} = {self.poi_test:g}"
        return [
            Table(title, BAND_COLUMNS, [band_cells((self.cls, *self.expected), self.is_upper_bound)], notes)
        ]


@dataclass(frozen=True, eq=False)
class ClsScan(Result):
    """CLs against the parameter of interest."""

    poi: str
    values: Array
    observed: Array
    expected: Array
    """(values, 5)"""
    bartlett: str
    is_upper_bound: Array
    """(values, 6): as in `HypotestResult`."""

    def _tables(self) -> list[Table]:
        """A row for each value."""
        columns = zip(self.values, self.observed, self.expected, self.is_upper_bound, strict=True)
        rows = [[value, *band_cells([cls, *band], bounds)] for value, cls, band, bounds in columns]
        return [Table("CLs", [self.poi, *BAND_COLUMNS], rows)]


class _Limits(NamedTuple):
    observed: float
    expected: list[float]


class Limit(_Limits, Tabulated):
    """An upper limit: `observed`, and `expected` at −2, −1, 0, +1 and +2σ. Unpacks to those two."""

    doubts: list[str]
    at_bound: tuple[str, ...] = ()
    """The parameters at a bound in the fit at the observed limit."""
    observed_error: float | None = None
    """The Monte Carlo error, for toys."""
    toys: ToyCount | None = None
    scan: ClsScan | None = None
    """The values of CLs that the limits were interpolated between, if they were."""

    def __new__(cls, observed: float, expected: list[float], **diagnostics: Any) -> "Limit":
        limit = super().__new__(cls, observed, expected)
        vars(limit).update({"doubts": [], **diagnostics})
        return limit

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"cannot assign to field {name!r}")

    def tables(self) -> list[Table]:
        """One row: observed, and the expected band."""
        row = [self.observed, *self.expected]
        table = Table("Upper limit", BAND_COLUMNS, [row], toy_notes(self.toys, self.observed_error))
        return [with_doubts(table, self.doubts)]


@dataclass(frozen=True)
class Significance(Result):
    """The discovery significance in σ, observed and expected for a signal strength of 1."""

    observed: float
    expected: float
    p_value: float
    expected_p_value: float
    bartlett: str
    bartlett_factor: float
    p_value_error: float | None = None
    toys: ToyCount | None = None
    observed_is_bound: bool = False
    """Whether no toy was as extreme. The significance is then a lower bound, and the p-value an upper one."""
    expected_is_bound: bool = False
    strained: tuple[Strain, ...] = ()
    """The terms with ε that the fit without signal stretches most. They explain a drop."""

    def _tables(self) -> list[Table]:
        """Observed and expected."""
        rows: list[list[Cell]] = [
            [name, f"> {Rounded(sigmas, 1)}" if is_bound else Rounded(sigmas, 0.1), p_cell(p_value, is_bound)]
            for name, sigmas, p_value, is_bound in (
                ("observed", self.observed, self.p_value, self.observed_is_bound),
                ("expected", self.expected, self.expected_p_value, self.expected_is_bound),
            )
        ]
        notes = [
            correction_note(self.bartlett, self.bartlett_factor),
            *toy_notes(self.toys, self.p_value_error),
        ]
        tables = [Table("Discovery significance", ["", "significance / σ", "p-value"], rows, notes)]
        return tables + ([strain_table("The fit without signal", self.strained)] if self.strained else [])


@dataclass(frozen=True)
class ChiSquareTest(Result):
    """A goodness of fit, or a joint test of several parameters."""

    statistic: float
    """After the correction."""
    ndof: int
    p_value: float
    sigma: float
    """The same as a number of standard deviations, two-sided."""
    raw_statistic: float
    bartlett: str
    bartlett_factor: float
    bartlett_factor_error: float | None = None
    p_value_error: float | None = None
    """The Monte Carlo error, where `p_value` comes from toys."""
    toys: ToyCount | None = None
    is_upper_bound: bool = False
    """Whether no toy was as extreme, so that `p_value` is a bound at 95% CL."""

    def _tables(self) -> list[Table]:
        """One row."""
        notes = [
            correction_note(self.bartlett, self.bartlett_factor),
            *toy_notes(self.toys, self.p_value_error),
        ]
        sigma = f"> {self.sigma:.2f}" if self.is_upper_bound else Rounded(self.sigma, 1)
        row = (
            self.statistic,
            self.ndof,
            p_cell(self.p_value, self.is_upper_bound),
            self.raw_statistic,
            sigma,
        )
        return [
            Table("χ² test", ["statistic", "ndof", "p-value", "before the correction", "σ"], [row], notes)
        ]


@dataclass(frozen=True, eq=False)
class ToySet(Result):
    """Test statistics of toys under two hypotheses: all of a run, or one shard of it."""

    fingerprint: str
    """A digest of the model, the data and the fit settings."""
    poi: str
    poi_test: float
    test_stat: str
    bartlett: str
    seed: int
    ntoys: int
    """In the whole run, for each hypothesis."""
    statistic: float
    """Observed, before the correction."""
    bartlett_factor: float
    poi_bestfit: float
    at_bound: tuple[str, ...]
    numbers: tuple[int, ...]
    """Which of the run's toys these are."""
    tested: Array
    """Corrected statistics of the toys drawn at `poi_test`. NaN marks a failed fit."""
    alternative: Array
    """The same for the toys drawn at 0 (at 1 for q0)."""

    def _tables(self) -> list[Table]:
        """How many toys this holds."""
        failed = int(np.isnan(self.tested).sum() + np.isnan(self.alternative).sum())
        row = (self.test_stat, self.seed, len(self.numbers), self.ntoys, failed)
        header = ["statistic", "seed", "toys here", "toys in the run", "failed fits"]
        return [Table(f"Toys at {self.poi} = {self.poi_test:g}", header, [row])]


@dataclass(frozen=True)
class Rate:
    """How often something happened in toys, beside how often it should."""

    nominal: float
    measured: float
    error: float


@dataclass(frozen=True)
class CoverageRow:
    """The calibration of one Bartlett recipe."""

    bartlett: str
    intervals: tuple[Rate, ...]
    fit_test: Rate | None
    """How often the goodness of fit rejects the true model; None without degrees of freedom."""
    exclusion: Rate | None
    """How often CLs excludes the true signal; None unless asked for."""


@dataclass(frozen=True)
class Coverage(Result):
    """The calibration of intervals and tests at one true value."""

    parameter: str
    true_value: float
    rows: tuple[CoverageRow, ...]
    toys: ToyCount

    def _tables(self) -> list[Table]:
        """A row for each recipe and check."""
        rows: list[list[Cell]] = []
        for row in self.rows:
            checks = [("interval covers", rate) for rate in row.intervals]
            for check, rate in [*checks, ("fit test rejects", row.fit_test), ("CLs excludes", row.exclusion)]:
                if rate:
                    rates = (rate.nominal, rate.measured, rate.error)
                    rows.append([row.bartlett, check, *(Rounded(100 * each, 10) for each in rates)])
        header = ["recipe", "check", "nominal (%)", "measured (%)", "error (%)"]
        title = f"Calibration at {self.parameter} = {self.true_value:.6g}"
        return [Table(title, header, rows, toy_notes(self.toys, None))]


def p_cell(p_value: float, is_upper_bound: bool) -> Cell:
    return f"< {p_value:.2g}" if is_upper_bound else p_value


def band_cells(numbers: Sequence[float], is_upper_bound: Sequence[bool]) -> list[Cell]:
    """A row under `BAND_COLUMNS`."""
    return list(map(p_cell, numbers, is_upper_bound))
