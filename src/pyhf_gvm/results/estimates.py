"""Results that say what the parameters are: fits, intervals and scans."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from pyhf_gvm.arrays import Array
from pyhf_gvm.results.method import RECIPE_NAMES
from pyhf_gvm.results.pieces import half_width, narrowest
from pyhf_gvm.results.result import Result
from pyhf_gvm.results.table import Cell, Rounded, Table, up_and_down, with_error, with_interval
from pyhf_gvm.results.toy_counts import ToyCount, toy_notes


@dataclass(frozen=True)
class TermFit:
    """What the best fit makes of one error on an error.

    Attributes
    ----------
    name : str
        The term's name.
    epsilon : float
        Its error on the error.
    size : int
        How many parameters share its scale.
    pull_squared : float
        The χ² of those parameters under their nominal constraint, Q.
    scale : float
        The fitted scale of the variance, ŝ. It is below 1 even where the data say nothing.
    unbiased_scale : float
        The scale of the marginal likelihood, which is 1 there. Its root is the fitted width over the nominal
        one.
    parameters : tuple of str
        The names of its parameters.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> (term,) = gvm.infer.fit(data, model).terms
    >>> print(f"{term.name} is {term.unbiased_scale**0.5:.2f} times as wide as quoted")
    bkg_theory is 1.05 times as wide as quoted
    """

    name: str
    epsilon: float
    size: int
    pull_squared: float
    scale: float
    unbiased_scale: float
    parameters: tuple[str, ...]


@dataclass(frozen=True)
class Strain:
    """One term in the fit under a hypothesis. A large width shows how that fit explains the data.

    Attributes
    ----------
    name : str
        The term's name.
    pull : float
        Its pull, in nominal widths. For several parameters it is the root of their χ².
    width : float
        Its unbiased fitted width, over the nominal one.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> (strain,) = gvm.infer.significance(data, model).strained
    >>> print(f"{strain.name} is pulled by {strain.pull:.1f}σ")
    rare_cross_section is pulled by 6.0σ
    """

    name: str
    pull: float
    width: float


def strain_table(title: str, strains: Iterable[Strain]) -> Table:
    rows = [(each.name, Rounded(each.pull, 1), Rounded(each.width, 1)) for each in strains]
    return Table(title, ["term", "pull", "fitted / nominal width"], rows)


class Details(Protocol):
    """Computes the parts of a fit's result that can cost more than the fit."""

    def uncertainty(self) -> Array: ...

    def asymmetric_errors(self) -> dict[str, tuple[float, float]]: ...

    def correlation(self) -> Array: ...

    def bartlett_factor(self) -> float: ...

    def prefit(self) -> Array: ...

    def prefit_width(self) -> Array: ...

    def is_mc_statistic(self) -> NDArray[np.bool_]: ...
    def terms(self) -> tuple[TermFit, ...]: ...


@dataclass(frozen=True, eq=False, repr=False)
class FitResult(Result):
    """The global minimum of the likelihood, from `pyhf_gvm.infer.fit`.

    The arrays have an entry for each parameter. The uncertainties and the terms are computed when first asked
    for.

    Attributes
    ----------
    labels : list of str
        The names of the parameters.
    bestfit : numpy.ndarray
        Their fitted values.
    twice_nll : float
        −2 ln L at the minimum.
    poi : str or None
        The parameter of interest.
    fixed : numpy.ndarray
        Which parameters were held.
    at_bound : tuple of str
        The parameters that stopped at a bound.
    at_zero_yield : tuple of str
        The empty bins whose yield stopped at zero.
    converged : bool
        Always true, as a fit that fails raises `FitError`.
    iterations : int
        How many steps the fit took.
    optimizer : str
        The optimizer that was asked for.
    bartlett : str
        The calibration that was used.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> result = gvm.infer.fit(data, model)
    >>> print(f"{result.pulls[result.labels.index('bkg_theory')]:.2f}")
    1.08
    """

    labels: list[str]
    bestfit: Array
    twice_nll: float
    poi: str | None
    fixed: NDArray[np.bool_]
    at_bound: tuple[str, ...]
    at_zero_yield: tuple[str, ...]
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
        """What the fit makes of each error on an error, as a `TermFit` for each scale."""
        return self.details.terms()

    @cached_property
    def uncertainty(self) -> Array:
        """Each parameter's calibrated uncertainty: 0 if it is fixed, and infinite if nothing confines it.

        It comes from the curvature, or from the one-sigma set where the two disagree.
        """
        return self.details.uncertainty()

    @cached_property
    def asymmetric_errors(self) -> dict[str, tuple[float, float]]:
        """The errors up and down, by name, where the curvature misses a part. `uncertainty` is their mean."""
        return self.details.asymmetric_errors()

    @cached_property
    def corr_mat(self) -> Array:
        """The correlations that go with `uncertainty`. Fixed parameters have rows of zeros."""
        return self.details.correlation()

    @cached_property
    def bartlett_factor(self) -> float:
        """What the calibration multiplies the variance of the parameter of interest by, or 1 without one."""
        return self.details.bartlett_factor()

    @property
    def scales(self) -> dict[str, float]:
        """Each term's fitted variance scale, by name."""
        return {term.name: term.scale for term in self.terms}

    @property
    def pulls(self) -> Array:
        """Each parameter's distance from its auxiliary measurement, in nominal widths. NaN if it is free."""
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
        for name, (up, down) in self.asymmetric_errors.items():
            rows[self.labels.index(name)][2] = up_and_down(up, down)
        rows.sort(key=lambda row: row[0] != self.poi)
        notes = [f"−2 ln L = {self.twice_nll:.4f}."]
        tables = [Table("Best fit", ["parameter", "value", "uncertainty", "pull"], rows, notes)]
        if self.terms:
            scales: list[list[Cell]] = []
            for term in sorted(self.terms, key=lambda term: -term.unbiased_scale):
                squares = (term.pull_squared, term.unbiased_scale, term.scale)
                scales.append([term.name, term.epsilon, term.size, *(Rounded(x**0.5, 1) for x in squares)])
            header = ["term", "ε", "parameters", "pull size", "fitted / nominal width", "√ŝ"]
            legend = f"√ŝ is that width before its bias is removed. With {RECIPE_NAMES[self.bartlett]}."
            tables.append(Table("Errors on errors", header, scales, [legend]))
        return tables

    def __repr__(self) -> str:
        value = dict(zip(self.labels, self.bestfit, strict=True)).get(self.poi or "")
        poi = "" if value is None else f"{self.poi}={value:.6g}, "
        return f"<FitResult: {poi}twice_nll={self.twice_nll:.4f}, {len(self.labels)} parameters>"


@dataclass(frozen=True)
class Interval(Result):
    """The confidence set of one parameter, from `pyhf_gvm.infer.interval`.

    Attributes
    ----------
    parameter : str
        Its name.
    value : float
        Its best fit.
    pieces : list of tuple
        The low and the high end of each piece. There can be several where the inputs disagree.
    cl : float
        The confidence level.
    at_bound : bool
        Whether a piece ends at the parameter's bound, and not at the threshold.
    bartlett : str
        The calibration that was used.
    bartlett_factor : float
        The mean likelihood ratio, as the calibration gives it at the best fit.
    half_width_error : float or None
        The Monte Carlo error of the half-width, for toys.
    toys : ToyCount or None
        How many toys stand behind the result, if any do.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> [(round(low, 2), round(high, 2)) for low, high in gvm.infer.interval(data, model).pieces]
    [(0.92, 1.35)]
    """

    parameter: str
    value: float
    pieces: list[tuple[float, float]]
    cl: float
    at_bound: bool
    bartlett: str
    bartlett_factor: float
    half_width_error: float | None = None
    toys: ToyCount | None = None

    @property
    def half_width(self) -> float:
        """Half the total length of the pieces."""
        return half_width(self.pieces)

    def _tables(self) -> list[Table]:
        """A row for each piece."""
        error = narrowest(self.pieces)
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
    """A confidence set for each of several parameters, from `pyhf_gvm.infer.intervals`.

    Index it with a parameter's name to get that `Interval`.

    Attributes
    ----------
    intervals : tuple of Interval
        The sets, each with the other parameters floating.
    correlation : numpy.ndarray
        The correlation matrix of the parameters.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> print(f"{gvm.infer.intervals(data, model, ['mu', 'top_norm']).correlation[0, 1]:.2f}")
    0.16
    """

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
        notes = [f"With {RECIPE_NAMES[first.bartlett]}."]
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
        if len(names) == 1:
            return [sets]
        return [sets, correlation_table("Correlations", "parameter", names, self.correlation)]


def correlation_table(title: str, kind: str, names: list[str], correlation: Array) -> Table:
    rows: list[list[Cell]] = [
        [name, *(Rounded(value, 0.1) for value in row)]
        for name, row in zip(names, correlation.tolist(), strict=True)
    ]
    return Table(title, [kind, *names], rows if len(names) > 1 else [])


@dataclass(frozen=True, eq=False)
class LikelihoodScan(Result):
    """The profile likelihood ratio on a grid, from `pyhf_gvm.infer.likelihood_scan`.

    Attributes
    ----------
    parameters : tuple of str
        The one or two parameters that were scanned.
    values : tuple of numpy.ndarray
        The values along each.
    bestfit : tuple of float
        The best fit of each.
    raw : numpy.ndarray
        The rise of −2 ln L, with one axis for each parameter.
    bartlett_factor : numpy.ndarray
        What the calibration divides it by, at each point.
    bartlett : str
        The calibration that was used.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> gvm.infer.likelihood_scan(data, model, {"mu": None, "bkg_theory": None}, points=5).corrected.shape
    (5, 5)
    """

    parameters: tuple[str, ...]
    values: tuple[Array, ...]
    bestfit: tuple[float, ...]
    raw: Array
    bartlett_factor: Array
    bartlett: str

    @property
    def corrected(self) -> Array:
        """The calibrated ratio, to compare with χ² thresholds."""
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


def correction_note(bartlett: str, factor: float) -> str:
    """How a result was corrected, for a table's foot."""
    return "No correction for ε." if factor == 1 else f"Factor {factor:.4g} from {RECIPE_NAMES[bartlett]}."
