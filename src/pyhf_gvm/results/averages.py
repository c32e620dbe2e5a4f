"""The result of combining measurements."""

from dataclasses import dataclass, field

from pyhf_gvm.arrays import Array
from pyhf_gvm.results import average_tables, subsets
from pyhf_gvm.results.average_parts import (
    Experiment,
    MeasurementSummary,
    ObservableAverage,
    Pair,
    SourceSummary,
)
from pyhf_gvm.results.average_tables import Methods
from pyhf_gvm.results.estimates import correlation_table
from pyhf_gvm.results.hypotheses import ChiSquareTest
from pyhf_gvm.results.method import RECIPE_NAMES
from pyhf_gvm.results.result import Result
from pyhf_gvm.results.subsets import Comparison
from pyhf_gvm.results.table import Paragraph, Table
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
    is_asymmetric : bool
        Whether asymmetric errors have their likelihood. BLUE is then PDG's average, and not the best fit.
    method : str
        A paragraph for a paper, with its references.
    tensions : tuple of Tension
        The tension with each prediction that was named in ``against``.
    by : dict
        The `Average` of each subset that was asked for with ``by``.
    comparisons : tuple of Comparison
        The correlation and the compatibility of each pair of those.
    rounding : str or None
        "pdg" if tables and plots round by PDG's rule.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> combination = gvm.examples.combination()
    >>> print(combination.average().tables()[0])
    Four measurements, one an outlier
    observable  method          result                   low    high
    ----------  --------------  --------------------  ------  ------
    mu          BLUE            12.550 ± 0.707
    mu          PDG, S = 3.55   12.55 ± 2.51
    mu          GVM             11.037 +0.892 −0.891  10.146  11.929
    mu          GVM, published  11.037 +0.899 −0.878  10.158  11.936
    BLUE: one standard deviation. GVM: the 68.27% confidence set, by pyhf-gvm's own calibration (adjusted).
    GVM, published: by the papers' Bartlett correction.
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
    is_asymmetric: bool
    method: str
    tensions: tuple[Tension, ...] = ()
    by: dict[str, Average] = field(default_factory=dict)
    comparisons: tuple[Comparison, ...] = ()
    rounding: str | None = None

    @property
    def has_epsilon(self) -> bool:
        """Whether any source has an error on its error."""
        return any(source.epsilons for source in self.sources)

    @property
    def _methods(self) -> Methods:
        return Methods(self.has_epsilon, self.is_asymmetric, self.rounding)

    def _tables(self) -> list[Table]:
        """The result, then the breakdown, the sources, the measurements, the checks and the method."""
        methods, names = self._methods, list(self.observables)
        title = (self.name or "Average") + (f" [{self.unit}]" if self.unit else "")
        sources = [f'"{source.name}"' for source in self.sources[:_NAMED_SOURCES]]
        notes = [
            *self._legend(),
            f"Sources read: {', '.join(sources + (['…'] if len(self.sources) > _NAMED_SOURCES else []))}.",
            *scale_notes({source.name: source.scale_count for source in self.sources if source.scale_count}),
            *self.notes,
        ]
        results = self.observables | self.derived
        detailed = results if len(results) <= _MOST_DETAILED else {}
        if len(names) > _MOST_CORRELATED:
            omitted = "correlations" if detailed else "correlations and breakdowns"
            notes.append(f"The {omitted} are in the JSON form only.")
        tests = {methods.linear: self.blue_goodness_of_fit}
        tests |= {methods.fit: self.goodness_of_fit} if methods.fit else {}
        of_correlations = "Correlations" + (" at the fitted scales" if self.has_epsilon else "")
        tables = [
            average_tables.result_table(title, "observable", results, methods, self.cl, notes),
            *self._subset_tables(),
            average_tables.fit_quality_table(tests),
            tension_table(list(self.tensions)),
            *(
                [correlation_table(of_correlations, "observable", names, self.correlation)]
                if len(names) <= _MOST_CORRELATED
                else []
            ),
            *([] if self.by else average_tables.breakdown_tables(detailed, methods, by_group=False)),
            *average_tables.breakdown_tables(detailed, methods, by_group=True),
            average_tables.source_table(self.sources),
            average_tables.measurement_table(self.measurements, self.observables, methods),
            average_tables.left_out_table(self.measurements, self.observables, methods),
            average_tables.pair_table(self.pairs, self.has_epsilon),
        ]
        return [*(table for table in tables if table.rows), Paragraph("Method", [], [], [self.method])]

    def _legend(self) -> list[str]:
        level = f"the {100 * self.cl:.4g}% confidence set"
        linear = "BLUE: one standard deviation."
        if self.is_asymmetric:
            linear = "PDG: BLUE with PDG's rule for asymmetric errors, for comparison."
        if not self.has_epsilon:
            return [linear + (f" Likelihood: {level}." if self.is_asymmetric else "")]
        published = (
            [] if self.bartlett == "published" else [f"GVM, published: by {RECIPE_NAMES['published']}."]
        )
        return [f"{linear} GVM: {level}, by {RECIPE_NAMES[self.bartlett]}.", *published]

    def _subset_tables(self) -> list[Table]:
        """For each observable, the results and the breakdowns side by side. Then how the subsets agree."""
        tables, methods = [], self._methods
        for name, whole in self.observables.items() if self.by else ():
            results = {"(all)": whole}
            results |= {
                subset: each.observables[name] for subset, each in self.by.items() if name in each.observables
            }
            title = name + (f" [{whole.unit}]" if whole.unit else "")
            tables.append(
                average_tables.result_table(f"{title} by subset", "subset", results, methods, self.cl, [])
            )
            tables.append(
                subsets.breakdown_table(f"Error of {title} by source", results, self.sources, methods)
            )
        return [*tables, subsets.comparison_table(self.comparisons, methods)]
