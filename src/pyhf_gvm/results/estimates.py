"""Results that say what the parameters are: fits, intervals, scans and impacts."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


class ErrorSource(Protocol):
    """Computes a fit's uncertainties, which on a large model cost more than the fit."""

    def uncertainty(self) -> Array: ...

    def correlation(self) -> Array: ...

    def bartlett_factor(self) -> float: ...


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


@dataclass(frozen=True, eq=False)
class FitResult:
    """The global minimum of the likelihood. A fit that fails raises `FitError` instead."""

    labels: list[str]
    bestfit: Array
    twice_nll: float
    poi: str | None
    fixed: NDArray[np.bool_]
    prefit: Array
    """Each constrained parameter's auxiliary measurement, and each free one's starting value."""
    prefit_width: Array
    """Each constrained parameter's nominal width; 0 for a free one."""
    terms: tuple[TermFit, ...]
    at_bound: tuple[str, ...]
    """The parameters that stopped at a bound."""
    at_zero_yield: tuple[str, ...]
    """The empty bins whose yield stopped at zero, the physical boundary."""
    converged: bool
    iterations: int
    optimizer: str
    bartlett: str
    errors: ErrorSource = field(repr=False)

    @cached_property
    def uncertainty(self) -> Array:
        """The curvature error times √E[w]: 0 if fixed, infinite if the data say nothing."""
        return self.errors.uncertainty()

    @cached_property
    def corr_mat(self) -> Array:
        """The correlations, from the curvature. Fixed parameters have rows of zeros."""
        return self.errors.correlation()

    @cached_property
    def bartlett_factor(self) -> float:
        """E[w] for the parameter of interest at the best fit; 1 if there is none."""
        return self.errors.bartlett_factor()

    @property
    def scales(self) -> dict[str, float]:
        """Each term's fitted variance scale, by name."""
        return {term.name: term.scale for term in self.terms}


@dataclass(frozen=True)
class Interval:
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


@dataclass(frozen=True, eq=False)
class LikelihoodScan:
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
class Impacts:
    """Parameters ranked by their post-fit impact, largest first."""

    poi: str
    value: float
    uncertainty: float
    parameters: tuple[Impact, ...]
    groups: dict[str, float]
    """What fixing each group removes from the uncertainty, in quadrature."""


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


@dataclass(frozen=True)
class Sensitivity:
    """Systematics ranked by how much an error on their error would change the result."""

    poi: str
    value: float
    uncertainty: float
    epsilon: float
    rows: tuple[SensitivityRow, ...]
