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
    """One hypothesis test, from `pyhf_gvm.infer.cls`.

    For the statistic "q0", `cls` and `expected` hold the discovery p-value, as in pyhf.

    Attributes
    ----------
    poi : str
        The parameter of interest.
    poi_test : float
        The signal strength that was tested.
    test_stat : str
        The test statistic.
    calctype : str
        Whether the p-values are asymptotic or from toys.
    cls : float
        The observed CLs.
    clsb : float
        The p-value of the tested hypothesis.
    clb : float
        The same tail under the alternative. CLs is the ratio of the two.
    expected : tuple of float
        The expected CLs at −2, −1, 0, +1 and +2σ, in pyhf's order.
    statistic : float
        The observed statistic, before the calibration.
    bartlett : str
        The calibration that was used.
    bartlett_factor : float
        The raw statistic over the calibrated one.
    poi_bestfit : float
        The best fit of the parameter of interest.
    at_bound : tuple of str
        The parameters at a bound in the fit at the tested value.
    asimov_statistic : float or None
        The raw statistic of the Asimov data, for an asymptotic test.
    asimov_bartlett_factor : float or None
        What the calibration divides that by.
    bartlett_factor_error : float or None
        The Monte Carlo error of `bartlett_factor`, for ``bartlett="toys"``.
    cls_error : float or None
        The Monte Carlo error of `cls`, for toys.
    toys : ToyCount or None
        How many toys stand behind the result, if any do.
    is_upper_bound : tuple of bool
        For `cls` and then each of `expected`: whether no toy reached it, so that it is an upper bound at 95%
        CL.
    expected_errors : tuple of float or None
        The Monte Carlo error of each of `expected`, for toys.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> result = gvm.infer.cls(1.0, data, model)
    >>> print(f"{result.clsb:.3f} / {result.clb:.3f} = {result.cls:.3f}")
    0.178 / 0.845 = 0.210
    """

    poi: str
    poi_test: float
    test_stat: str
    calctype: str
    cls: float
    clsb: float
    clb: float
    expected: tuple[float, ...]
    statistic: float
    bartlett: str
    bartlett_factor: float
    poi_bestfit: float
    at_bound: tuple[str, ...]
    asimov_statistic: float | None = None
    asimov_bartlett_factor: float | None = None
    bartlett_factor_error: float | None = None
    cls_error: float | None = None
    toys: ToyCount | None = None
    is_upper_bound: tuple[bool, ...] = NO_BOUNDS
    expected_errors: tuple[float, ...] | None = None

    def _tables(self) -> list[Table]:
        """One row: observed, and the expected band."""
        notes = [correction_note(self.bartlett, self.bartlett_factor)]
        notes += toy_notes(self.toys, self.cls_error, self.expected_errors)
        title = f"{'p-value' if self.test_stat == 'q0' else 'CLs'} at {self.poi} = {self.poi_test:g}"
        return [
            Table(title, BAND_COLUMNS, [band_cells((self.cls, *self.expected), self.is_upper_bound)], notes)
        ]


@dataclass(frozen=True, eq=False)
class ClsScan(Result):
    """CLs against the signal strength, from `pyhf_gvm.infer.cls_scan`.

    Attributes
    ----------
    poi : str
        The parameter of interest.
    values : numpy.ndarray
        The signal strengths.
    observed : numpy.ndarray
        The observed CLs at each.
    expected : numpy.ndarray
        A row for each, of the expected CLs from −2σ to +2σ.
    bartlett : str
        The calibration that was used.
    is_upper_bound : numpy.ndarray
        A row for each, as in `HypotestResult`.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> gvm.infer.cls_scan([1.0, 2.0], data, model).expected.shape
    (2, 5)
    """

    poi: str
    values: Array
    observed: Array
    expected: Array
    bartlett: str
    is_upper_bound: Array

    def _tables(self) -> list[Table]:
        """A row for each value."""
        columns = zip(self.values, self.observed, self.expected, self.is_upper_bound, strict=True)
        rows = [[value, *band_cells([cls, *band], bounds)] for value, cls, band, bounds in columns]
        return [Table("CLs", [self.poi, *BAND_COLUMNS], rows)]


class _Limits(NamedTuple):
    observed: float
    expected: list[float]


class Limit(_Limits, Tabulated):
    """An upper limit, from `pyhf_gvm.infer.upper_limit`.

    As pyhf's result does, it unpacks to the observed limit and the expected ones. It prints like any
    `Result`.

    Attributes
    ----------
    observed : float
        The observed limit.
    expected : list of float
        The expected limits at −2, −1, 0, +1 and +2σ.
    doubts : list of str
        A sentence for each reason to distrust the numbers.
    at_bound : tuple of str
        The parameters at a bound in the fit at the observed limit.
    observed_error : float or None
        The Monte Carlo error of the observed limit, for toys.
    expected_errors : list of float or None
        That of each expected limit.
    toys : ToyCount or None
        How many toys stand behind the result, if any do.
    scan : ClsScan or None
        The values of CLs that the limits were interpolated between, if they were.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> print(gvm.infer.upper_limit(data, model))
    Upper limit
    observed  expected −2σ  expected −1σ  expected  expected +1σ  expected +2σ
    --------  ------------  ------------  --------  ------------  ------------
        1.44        0.5265        0.7161     1.012         1.444         2.009
    """

    doubts: list[str]
    at_bound: tuple[str, ...] = ()
    observed_error: float | None = None
    expected_errors: list[float] | None = None
    toys: ToyCount | None = None
    scan: ClsScan | None = None

    def __new__(cls, observed: float, expected: list[float], **diagnostics: Any) -> Limit:
        limit = super().__new__(cls, observed, expected)
        vars(limit).update({"doubts": [], **diagnostics})
        return limit

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"cannot assign to field {name!r}")

    def tables(self) -> list[Table]:
        """Give the limits as a table, to write in a paper or a note.

        Returns
        -------
        list of Table
            One table of one row, with any doubts under it.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> data, model = gvm.examples.search()
        >>> gvm.infer.upper_limit(data, model).tables()[0].columns[:2]
        ('observed', 'expected −2σ')
        """
        row = [self.observed, *self.expected]
        notes = toy_notes(self.toys, self.observed_error, self.expected_errors)
        table = Table("Upper limit", BAND_COLUMNS, [row], notes)
        return [with_doubts(table, self.doubts)]


@dataclass(frozen=True)
class Significance(Result):
    """A discovery significance, from `pyhf_gvm.infer.significance`.

    Attributes
    ----------
    observed : float
        In σ, one-sided.
    expected : float
        The median for a signal strength of 1.
    p_value : float
        The observed p-value, which is 0.5 for a deficit.
    expected_p_value : float
        The expected one.
    bartlett : str
        The calibration that was used.
    bartlett_factor : float
        The raw statistic over the calibrated one.
    p_value_error : float or None
        The Monte Carlo error of the p-value, for toys.
    toys : ToyCount or None
        How many toys stand behind the result, if any do.
    observed_is_bound : bool
        Whether no toy was as extreme. The significance is then a lower bound, and the p-value an upper one.
    expected_is_bound : bool
        The same for the expected significance.
    strained : tuple of Strain
        The terms with an ε that the fit without signal stretches most. They explain a drop.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> print(gvm.infer.significance(data, model))
    Discovery significance
              significance / σ    p-value
    --------  ----------------  ---------
    observed             3.347   0.000408
    expected             3.185  0.0007233
    Factor 1.253 from pyhf-gvm's own calibration (adjusted).
    <BLANKLINE>
    The fit without signal
    term                pull  fitted / nominal width
    ------------------  ----  ----------------------
    rare_cross_section  6.03                    2.53
    """

    observed: float
    expected: float
    p_value: float
    expected_p_value: float
    bartlett: str
    bartlett_factor: float
    p_value_error: float | None = None
    toys: ToyCount | None = None
    observed_is_bound: bool = False
    expected_is_bound: bool = False
    strained: tuple[Strain, ...] = ()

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
    """A goodness of fit, or a joint test of several parameters.

    Attributes
    ----------
    statistic : float
        The calibrated statistic, which is the χ² with the same asymptotic p-value.
    ndof : int
        The degrees of freedom.
    p_value : float
        The p-value.
    sigma : float
        The same as a number of standard deviations, two-sided.
    raw_statistic : float
        The statistic before the calibration.
    bartlett : str
        The calibration that was used.
    bartlett_factor : float
        The raw statistic over the calibrated one.
    bartlett_factor_error : float or None
        Its Monte Carlo error, for ``bartlett="toys"``.
    p_value_error : float or None
        The Monte Carlo error of the p-value, for toys.
    toys : ToyCount or None
        How many toys stand behind the result, if any do.
    is_upper_bound : bool
        Whether no toy was as extreme, so that the p-value is an upper bound at 95% CL.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> combination = gvm.examples.combination()
    >>> test = combination.average().goodness_of_fit
    >>> print(f"χ² = {test.statistic:.1f} for {test.ndof} degrees of freedom")
    χ² = 26.1 for 3 degrees of freedom
    """

    statistic: float
    ndof: int
    p_value: float
    sigma: float
    raw_statistic: float
    bartlett: str
    bartlett_factor: float
    bartlett_factor_error: float | None = None
    p_value_error: float | None = None
    toys: ToyCount | None = None
    is_upper_bound: bool = False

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
    """The test statistics of toys under two hypotheses, from `pyhf_gvm.infer.toys`.

    Attributes
    ----------
    fingerprint : str
        A digest of the model, the data and the fit settings, which shards of one run share.
    poi : str
        The parameter of interest.
    poi_test : float
        The signal strength that was tested.
    test_stat : str
        The test statistic.
    bartlett : str
        The calibration that was used.
    seed : int
        The seed of the run.
    ntoys : int
        The size of the whole run, for each hypothesis.
    statistic : float
        The observed statistic, before the calibration.
    bartlett_factor : float
        The raw statistic over the calibrated one.
    poi_bestfit : float
        The best fit of the parameter of interest.
    at_bound : tuple of str
        The parameters at a bound in the fit to the data at the tested value.
    numbers : tuple of int
        Which of the run's toys these are.
    tested : numpy.ndarray
        The calibrated statistics of the toys drawn at `poi_test`. NaN marks a failed fit.
    alternative : numpy.ndarray
        The same for the toys drawn at 0, or at 1 for "q0".

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> gvm.infer.toys(1.0, data, model, ntoys=200, seed=1, shard=(1, 2)).numbers[:3]
    (100, 101, 102)
    """

    fingerprint: str
    poi: str
    poi_test: float
    test_stat: str
    bartlett: str
    seed: int
    ntoys: int
    statistic: float
    bartlett_factor: float
    poi_bestfit: float
    at_bound: tuple[str, ...]
    numbers: tuple[int, ...]
    tested: Array
    alternative: Array

    def _tables(self) -> list[Table]:
        """How many toys this holds."""
        failed = int(np.isnan(self.tested).sum() + np.isnan(self.alternative).sum())
        row = (self.test_stat, self.seed, len(self.numbers), self.ntoys, failed)
        header = ["statistic", "seed", "toys here", "toys in the run", "failed fits"]
        return [Table(f"Toys at {self.poi} = {self.poi_test:g}", header, [row])]


@dataclass(frozen=True)
class Rate:
    """How often something happened in toys, beside how often it should.

    Attributes
    ----------
    nominal : float
        The fraction that it should be.
    measured : float
        The fraction of the toys.
    error : float
        Its Monte Carlo error.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> gvm.infer.coverage(data, model, ntoys=100, seed=1).rows[0].fit_test.nominal
    0.05
    """

    nominal: float
    measured: float
    error: float


@dataclass(frozen=True)
class CoverageRow:
    """How well one calibration holds.

    Attributes
    ----------
    bartlett : str
        Its name.
    intervals : tuple of Rate
        How often the interval held the true value, at each confidence level.
    fit_test : Rate or None
        How often the goodness of fit rejected the true model. It is None without degrees of freedom.
    exclusion : Rate or None
        How often CLs excluded the true signal, if that was asked for.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> [row.bartlett for row in gvm.infer.coverage(data, model, ntoys=100, seed=1).rows]
    ['adjusted', 'conditional', 'published', 'none']
    """

    bartlett: str
    intervals: tuple[Rate, ...]
    fit_test: Rate | None
    exclusion: Rate | None


@dataclass(frozen=True)
class Coverage(Result):
    """How well intervals and tests hold at one true value, from `pyhf_gvm.infer.coverage`.

    Attributes
    ----------
    parameter : str
        The parameter whose intervals were checked.
    true_value : float
        The value that the toys were drawn at.
    rows : tuple of CoverageRow
        One for each calibration.
    toys : ToyCount
        How many toys were drawn.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> gvm.infer.coverage(data, model, true_value=1.0, ntoys=100, seed=1).toys
    ToyCount(requested=100, failed=0, seed=1)
    """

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
    return list(map(p_cell, numbers, is_upper_bound, strict=True))
