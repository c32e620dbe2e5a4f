"""What an average says of each observable, measurement, source and pair of measurements."""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class LinearEstimate:
    """One observable as a weighted sum of the measurements, for one total covariance."""

    value: float
    error: float
    weights: dict[str, float]
    """By measurement."""
    breakdown: dict[str, float]
    """By source; they add in quadrature to `error`. A negative entry stands for a negative variance."""
    groups: dict[str, float]
    """The same by group. Empty if no source has a group."""
    scale_factor: float
    """PDG's S, by which it would multiply the error. For a curve, or a derived quantity, it is √(χ²/ndof)."""


@dataclass(frozen=True, eq=False)
class ObservableAverage:
    """The result for one observable."""

    value: float
    intervals: list[tuple[float, float]]
    """Every piece of the confidence set, with errors on errors."""
    bartlett_factor: float
    blue: LinearEstimate
    """With the errors as quoted."""
    fitted: LinearEstimate
    """With each source at its fitted scale. Its value is `value`; its error is not corrected."""
    unit: str | None


@dataclass(frozen=True)
class LeftOut:
    """The average without one measurement, by observable."""

    blue_values: dict[str, float]
    blue_errors: dict[str, float]
    values: dict[str, float] | None
    """Refitted with errors on errors; None if that was not done."""


@dataclass(frozen=True)
class MeasurementSummary:
    """One input, and how it agrees with the rest."""

    name: str
    observable: str | None
    """None if it has a row of a design, or a formula."""
    value: float
    error: float
    """The total, as quoted."""
    statistical_error: float
    fitted_error: float
    """The total, with each source at its fitted scale."""
    prediction: float
    """What the fitted observables give for this measurement."""
    blue_pull: float | None
    """The residual over its own standard deviation; None if nothing else checks this measurement."""
    pull: float | None
    """The same at the fitted scales."""
    left_out: LeftOut | None
    """None if an observable cannot be found without this measurement."""
    x: float | list[float] | None
    """Its place on an axis, or the edges of its bin."""
    experiment: str
    """As the file says; or else its name without the last word."""


@dataclass(frozen=True)
class Experiment:
    """One measurement, or one of each of two observables."""

    name: str
    measurements: tuple[str, ...]
    correlation: float


@dataclass(frozen=True)
class SourceSummary:
    """One source of uncertainty."""

    name: str
    group: str | None
    rank: int
    lowest_eigenvalue: float
    """Of its correlation: 0 if singular, negative if indefinite."""
    leftover: float
    """The largest variance that the parameters do not carry, over the source's own in that measurement."""
    scale_count: int
    """How many unknown scales it has. 0 without ε."""
    epsilons: dict[str, float]
    """Under the source's name if it has one scale, else under each block's measurements. Empty for ε = 0."""
    scales: dict[str, float]
    """The fitted variance scales ŝ, under the same names."""
    unbiased_scales: dict[str, float]
    """Those of the marginal likelihood. ŝ is low even where the data say nothing; these are 1 there."""


@dataclass(frozen=True)
class Pair:
    """How far apart two measurements of the same quantity are, given their correlation."""

    first: str
    second: str
    difference: float
    sigmas: float
    """With the errors as quoted."""
    p_value: float
    fitted_sigmas: float
    """At the fitted scales."""
