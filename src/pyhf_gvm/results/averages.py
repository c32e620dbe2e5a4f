"""The result of combining measurements."""

from dataclasses import dataclass

from pyhf_gvm.arrays import Array
from pyhf_gvm.results import average_tables
from pyhf_gvm.results.average_parts import (
    Experiment,
    MeasurementSummary,
    ObservableAverage,
    Pair,
    SourceSummary,
)
from pyhf_gvm.results.estimates import correlation_table
from pyhf_gvm.results.hypotheses import ChiSquareTest
from pyhf_gvm.results.result import Result
from pyhf_gvm.results.table import Table
from pyhf_gvm.results.tensions import Tension, scale_notes, tension_table

_NAMED_SOURCES, _MOST_CORRELATED, _MOST_DETAILED = 50, 12, 60


@dataclass(frozen=True, eq=False)
class Average(Result):
    """A combination with errors on errors beside plain BLUE, from `Combination.average`.

    Attributes
    ----------
    name : str or None
        The combination's name.
    unit : str or None
        Its unit.
    cl : float
        The confidence level.
    bartlett : str
        The calibration that was used.
    observables : dict
        The result for each observable.
    derived : dict
        The result for each formula of the observables, linearised at the fit.
    goodness_of_fit : ChiSquareTest
        The test of the fit, with errors on errors.
    blue_goodness_of_fit : ChiSquareTest
        The same, with the errors as quoted.
    correlation : numpy.ndarray
        The correlation matrix of the observables, at the fitted scales.
    blue_correlation : numpy.ndarray
        The same, with the errors as quoted.
    measurements : tuple of MeasurementSummary
        Each input, and how it agrees with the rest.
    sources : tuple of SourceSummary
        Each source of uncertainty.
    pairs : tuple of Pair
        The least compatible pairs of measurements, the worst first, and at most a thousand.
    experiments : tuple of Experiment
        With two observables: which measurements belong together.
    x_label : str or None
        The name of the axis that the measurements lie along.
    notes : tuple of str
        What was done to the inputs, such as a matrix made symmetric, and what was not computed.
    tensions : tuple of Tension
        The tension with each prediction that was named in ``against``.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> combination = gvm.examples.combination()
    >>> print(combination.average().tables()[0])
    Four measurements, one an outlier
    observable  method         result                   low    high
    ----------  -------------  --------------------  ------  ------
    mu          BLUE           12.550 ± 0.707
    mu          PDG, S = 3.55  12.55 ± 2.51
    mu          GVM            11.037 +0.892 −0.891  10.146  11.929
    BLUE: one standard deviation. GVM: the 68.27% confidence set.
    Sources read: "stat", "syst".
    Scales: 4 for "syst".
    """

    name: str | None
    unit: str | None
    cl: float
    bartlett: str
    observables: dict[str, ObservableAverage]
    derived: dict[str, ObservableAverage]
    goodness_of_fit: ChiSquareTest
    blue_goodness_of_fit: ChiSquareTest
    correlation: Array
    blue_correlation: Array
    measurements: tuple[MeasurementSummary, ...]
    sources: tuple[SourceSummary, ...]
    pairs: tuple[Pair, ...]
    experiments: tuple[Experiment, ...]
    x_label: str | None
    notes: tuple[str, ...]
    tensions: tuple[Tension, ...] = ()

    @property
    def has_epsilon(self) -> bool:
        """Whether any source has an error on its error."""
        return any(source.epsilons for source in self.sources)

    def _tables(self) -> list[Table]:
        """The result, then the breakdown, the sources, the measurements and the checks."""
        has_epsilon = self.has_epsilon
        names = list(self.observables)
        title = (self.name or "Average") + (f" [{self.unit}]" if self.unit else "")
        sources = [f'"{source.name}"' for source in self.sources[:_NAMED_SOURCES]]
        notes = [
            "BLUE: one standard deviation."
            + (f" GVM: the {100 * self.cl:.4g}% confidence set." if has_epsilon else ""),
            f"Sources read: {', '.join(sources + (['…'] if len(self.sources) > _NAMED_SOURCES else []))}.",
            *scale_notes({source.name: source.scale_count for source in self.sources if source.scale_count}),
            *self.notes,
        ]
        results = self.observables | self.derived
        detailed = results if len(results) <= _MOST_DETAILED else {}
        if len(names) > _MOST_CORRELATED:
            omitted = "correlations" if detailed else "correlations and breakdowns"
            notes.append(f"The {omitted} are in the JSON form only.")
        tests = {"BLUE": self.blue_goodness_of_fit} | ({"GVM": self.goodness_of_fit} if has_epsilon else {})
        of_correlations = "Correlations" + (" at the fitted scales" if has_epsilon else "")
        tables = [
            average_tables.result_table(title, results, has_epsilon, self.cl, notes),
            average_tables.fit_quality_table(tests),
            tension_table(list(self.tensions)),
            *(
                [correlation_table(of_correlations, "observable", names, self.correlation)]
                if len(names) <= _MOST_CORRELATED
                else []
            ),
            *average_tables.breakdown_tables(detailed, has_epsilon, by_group=False),
            *average_tables.breakdown_tables(detailed, has_epsilon, by_group=True),
            average_tables.source_table(self.sources),
            average_tables.measurement_table(self.measurements, self.observables, has_epsilon),
            average_tables.left_out_table(self.measurements, self.observables, has_epsilon),
            average_tables.pair_table(self.pairs, has_epsilon),
        ]
        return [table for table in tables if table.rows]
