"""The result of combining measurements."""

from dataclasses import dataclass

from pyhf_gvm.arrays import Array
from pyhf_gvm.results import average_tables
from pyhf_gvm.results.average_parts import MeasurementSummary, ObservableAverage, Pair, SourceSummary
from pyhf_gvm.results.estimates import correlation_table
from pyhf_gvm.results.hypotheses import ChiSquareTest
from pyhf_gvm.results.result import Result
from pyhf_gvm.results.table import Table


@dataclass(frozen=True, eq=False)
class Average(Result):
    """A combination with errors on errors, beside plain BLUE."""

    name: str | None
    unit: str | None
    cl: float
    bartlett: str
    observables: dict[str, ObservableAverage]
    goodness_of_fit: ChiSquareTest
    blue_goodness_of_fit: ChiSquareTest
    correlation: Array
    """Between the observables, at the fitted scales."""
    blue_correlation: Array
    measurements: tuple[MeasurementSummary, ...]
    sources: tuple[SourceSummary, ...]
    pairs: tuple[Pair, ...]
    """The least compatible first, and at most a thousand."""
    notes: tuple[str, ...]
    """What was done to the inputs, such as a matrix made symmetric, and what was not computed."""

    def _tables(self) -> list[Table]:
        """The result, then the breakdown, the sources, the measurements and the checks."""
        has_epsilon = any(source.epsilons for source in self.sources)
        title = (self.name or "Average") + (f" [{self.unit}]" if self.unit else "")
        sources = ", ".join(f'"{source.name}"' for source in self.sources)
        notes = [
            f"BLUE: one standard deviation. GVM: the {100 * self.cl:.4g}% confidence set.",
            f"Sources read: {sources}.",
            *self.notes,
        ]
        tables = [
            average_tables.result_table(title, self.observables, notes),
            average_tables.fit_quality_table(
                {"BLUE": self.blue_goodness_of_fit, "GVM": self.goodness_of_fit}
            ),
            correlation_table(
                "Correlations at the fitted scales", "observable", list(self.observables), self.correlation
            ),
            average_tables.breakdown_table(self.observables, has_epsilon, by_group=False),
            average_tables.breakdown_table(self.observables, has_epsilon, by_group=True),
            average_tables.source_table(self.sources),
            average_tables.measurement_table(self.measurements, self.observables, has_epsilon),
            average_tables.left_out_table(self.measurements, self.observables, has_epsilon),
            average_tables.pair_table(self.pairs, has_epsilon),
        ]
        return [table for table in tables if table.rows]
