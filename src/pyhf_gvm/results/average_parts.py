"""What an average says of each observable, measurement, source and pair of measurements."""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class LinearEstimate:
    """One observable as a weighted sum of the measurements, for one total covariance.

    Attributes
    ----------
    value : float
        The estimate.
    error : float
        Its standard deviation.
    weights : dict
        The weight of each measurement.
    breakdown : dict
        The part of the error from each source. They add in quadrature, and a negative entry subtracts.
    groups : dict
        The same by group. It is empty if no source has a group.
    scale_factor : float
        PDG's S, by which it would multiply the error. For a curve or a derived quantity it is √(χ²/ndof).

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> combination = gvm.examples.combination()
    >>> weights = combination.average().observables["mu"].fitted.weights
    >>> {name: round(weight, 2) for name, weight in weights.items()}
    {'A': 0.31, 'B': 0.29, 'C': 0.3, 'D': 0.1}
    """

    value: float
    error: float
    weights: dict[str, float]
    breakdown: dict[str, float]
    groups: dict[str, float]
    scale_factor: float


@dataclass(frozen=True, eq=False)
class ConfidenceSet:
    """The confidence set that one calibration gives.

    Attributes
    ----------
    intervals : list of tuple
        The low and the high end of each piece.
    bartlett_factor : float
        The mean likelihood ratio at the best fit.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> ((low, high),) = gvm.examples.combination().average().observables["mu"].published.intervals
    >>> print(f"{low:.1f} to {high:.1f}")
    10.2 to 11.9
    """

    intervals: list[tuple[float, float]]
    bartlett_factor: float


@dataclass(frozen=True, eq=False)
class ObservableAverage:
    """The result for one observable.

    Attributes
    ----------
    value : float
        The best fit, with errors on errors and the likelihood of any asymmetric errors.
    intervals : list of tuple
        The low and the high end of each piece of its confidence set.
    bartlett_factor : float
        The mean likelihood ratio, as the calibration gives it at the best fit.
    blue : LinearEstimate
        The estimate with the errors as quoted. Asymmetric ones follow PDG's rule.
    fitted : LinearEstimate
        BLUE with each source at its fitted scale. It explains `value`, but its error is not calibrated, so
        quote `intervals`.
    unit : str or None
        The unit.
    published : ConfidenceSet
        The set by the Bartlett correction of the method's papers, which a referee may compare with.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> combination = gvm.examples.combination()
    >>> ((low, high),) = combination.average(cl=0.95).observables["mu"].intervals
    >>> print(f"{low:.1f} to {high:.1f}")
    9.3 to 12.8
    """

    value: float
    intervals: list[tuple[float, float]]
    bartlett_factor: float
    blue: LinearEstimate
    fitted: LinearEstimate
    unit: str | None
    published: ConfidenceSet


@dataclass(frozen=True)
class LeftOut:
    """The average without one measurement.

    Attributes
    ----------
    blue_values : dict
        BLUE's value of each observable.
    blue_errors : dict
        BLUE's error of each.
    values : dict or None
        The best fit of each, or None if that was not refitted.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> combination = gvm.examples.combination()
    >>> print(f"{combination.average().measurements[3].left_out.values['mu']:.2f}")
    10.07
    """

    blue_values: dict[str, float]
    blue_errors: dict[str, float]
    values: dict[str, float] | None


@dataclass(frozen=True)
class MeasurementSummary:
    """One input of an average, and how it agrees with the rest.

    Attributes
    ----------
    name : str
        Its name.
    observable : str or None
        What it measures. It is None if it has a row of a design, or a formula.
    value : float
        Its value.
    error : float
        Its total error in BLUE, where relative and asymmetric shifts are taken at the average.
    statistical_error : float
        The statistical part of that.
    quoted_errors : tuple of float
        Its total error downwards and upwards, as quoted.
    quoted_statistical_errors : tuple of float
        The statistical part of those.
    fitted_error : float
        Its total error, with each source at its fitted scale.
    prediction : float
        What the fitted observables give for it.
    blue_pull : float or None
        Its residual over the residual's own standard deviation, or None if nothing else checks it.
    pull : float or None
        The same at the fitted scales.
    left_out : LeftOut or None
        The average without it, or None if an observable cannot be found without it.
    x : float or list of float or None
        Its place on an axis, or the edges of its bin.
    experiment : str
        As the file says, or else its name without the last word.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> combination = gvm.examples.combination()
    >>> {each.name: round(each.fitted_error, 1) for each in combination.average().measurements}
    {'A': 1.4, 'B': 1.4, 'C': 1.4, 'D': 2.5}
    """

    name: str
    observable: str | None
    value: float
    error: float
    statistical_error: float
    quoted_errors: tuple[float, float]
    quoted_statistical_errors: tuple[float, float]
    fitted_error: float
    prediction: float
    blue_pull: float | None
    pull: float | None
    left_out: LeftOut | None
    x: float | list[float] | None
    experiment: str


@dataclass(frozen=True)
class Experiment:
    """The measurements that one experiment makes of two observables, for a plot of their plane.

    Attributes
    ----------
    name : str
        Its name.
    measurements : tuple of str
        One measurement, or one of each observable.
    correlation : float
        The correlation between the two.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> spec = {
    ...     "measurements": [{"name": f"LEP {x}", "observable": x, "value": 1.0} for x in "ab"],
    ...     "sources": [{"name": "total", "shifts": [0.1, 0.2], "correlation": 0.5}],
    ... }
    >>> gvm.Combination(spec).average().experiments[0].measurements
    ('LEP a', 'LEP b')
    """

    name: str
    measurements: tuple[str, ...]
    correlation: float


@dataclass(frozen=True)
class SourceSummary:
    """One source of uncertainty in an average.

    Attributes
    ----------
    name : str
        Its name.
    group : str or None
        Its group.
    is_statistical : bool
        Whether it is a statistical error.
    rank : int
        How many parameters describe it.
    lowest_eigenvalue : float
        That of its correlation matrix. It is 0 if the matrix is singular, and negative if it is indefinite.
    leftover : float
        The largest share of its variance in any measurement that the parameters do not carry.
    scale_count : int
        How many unknown scales it has, which is 0 without ε.
    epsilons : dict
        Each scale's ε, under the source's name if it has one scale, and else under each block's measurements.
    scales : dict
        The fitted scales of the variance, ŝ, under the same names. They are below 1 even where the data say
        nothing.
    unbiased_scales : dict
        The scales of the marginal likelihood, which are 1 there.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> combination = gvm.examples.combination()
    >>> {name: round(scale, 1) for name, scale in combination.average().sources[1].scales.items()}
    {'A': 0.9, 'B': 1.0, 'C': 0.9, 'D': 5.1}
    """

    name: str
    group: str | None
    is_statistical: bool
    rank: int
    lowest_eigenvalue: float
    leftover: float
    scale_count: int
    epsilons: dict[str, float]
    scales: dict[str, float]
    unbiased_scales: dict[str, float]


@dataclass(frozen=True)
class Pair:
    """How far apart two measurements of the same quantity are, given their correlation.

    Attributes
    ----------
    first : str
        One measurement.
    second : str
        The other.
    difference : float
        The first value less the second.
    sigmas : float
        Its size in standard deviations, with the errors as quoted.
    p_value : float
        The same as a two-sided p-value.
    fitted_sigmas : float
        Its size at the fitted scales.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> combination = gvm.examples.combination()
    >>> pair = combination.average().pairs[0]
    >>> print(f"{pair.first} and {pair.second} are {pair.sigmas:.1f}σ apart")
    B and D are 5.5σ apart
    """

    first: str
    second: str
    difference: float
    sigmas: float
    p_value: float
    fitted_sigmas: float
