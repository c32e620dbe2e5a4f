"""Results that test a hypothesis: p-values, limits, toys and coverage."""

from dataclasses import dataclass
from typing import NamedTuple

from pyhf_gvm.results.estimates import Array


@dataclass(frozen=True)
class ToyCount:
    """How many toys stand behind a result. Those whose fits failed are left out of it."""

    requested: int
    failed: int
    seed: int


@dataclass(frozen=True)
class HypotestResult:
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


class Limit(NamedTuple):
    """An upper limit: observed, and expected at −2, −1, 0, +1 and +2σ. Unpacks as pyhf's does."""

    observed: float
    expected: list[float]


@dataclass(frozen=True, eq=False)
class ClsScan:
    """CLs against the parameter of interest."""

    poi: str
    values: Array
    observed: Array
    expected: Array
    """(values, 5)"""
    bartlett: str


@dataclass(frozen=True)
class Significance:
    """The discovery significance in σ, observed and expected for a signal strength of 1."""

    observed: float
    expected: float
    p_value: float
    expected_p_value: float
    bartlett: str
    bartlett_factor: float
    p_value_error: float | None = None
    toys: ToyCount | None = None


@dataclass(frozen=True)
class ChiSquareTest:
    """A goodness of fit, or a joint test of several parameters."""

    statistic: float
    """After the correction."""
    ndof: int
    p_value: float
    raw_statistic: float
    bartlett: str
    bartlett_factor: float
    bartlett_factor_error: float | None = None
    p_value_error: float | None = None
    """The Monte Carlo error, where `p_value` comes from toys."""
    toys: ToyCount | None = None


@dataclass(frozen=True, eq=False)
class ToySet:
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
class Coverage:
    """The calibration of intervals and tests at one true value."""

    parameter: str
    true_value: float
    rows: tuple[CoverageRow, ...]
    toys: ToyCount
