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
    """A combination with errors on errors, beside plain BLUE."""

    name: str | None
    unit: str | None
    cl: float
    bartlett: str
    observables: dict[str, ObservableAverage]
    derived: dict[str, ObservableAverage]
    """Formulae of the observables, linearised at the fit."""
    goodness_of_fit: ChiSquareTest
    blue_goodness_of_fit: ChiSquareTest
    correlation: Array
    """Between the observables, at the fitted scales."""
    blue_correlation: Array
    measurements: tuple[MeasurementSummary, ...]
    sources: tuple[SourceSummary, ...]
    pairs: tuple[Pair, ...]
    """The least compatible first, and at most a thousand."""
    experiments: tuple[Experiment, ...]
    """For two observables."""
    x_label: str | None
    notes: tuple[str, ...]
    """What was done to the inputs, such as a matrix made symmetric, and what was not computed."""
    tensions: tuple[Tension, ...] = ()
    """With each prediction that the average was set `against`."""

    @property
    def has_epsilon(self) -> bool:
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
            notes.append(f"The correlations{' and breakdowns' * (not detailed)} are in the JSON form only.")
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
