"""The report on a combination of measurements."""

from typing import Any

from pyhf_gvm import infer
from pyhf_gvm.combination.combination import Combination
from pyhf_gvm.presentation import plot
from pyhf_gvm.presentation.curves import without_epsilon
from pyhf_gvm.presentation.report import explanations, sections
from pyhf_gvm.presentation.report.explanations import WITH, WITHOUT
from pyhf_gvm.presentation.report.page import Page
from pyhf_gvm.presentation.style import Style
from pyhf_gvm.results.averages import Average
from pyhf_gvm.results.method import RECIPE_NAMES
from pyhf_gvm.results.table import with_interval
from pyhf_gvm.results.tensions import tension_table
from pyhf_gvm.spec.names import Patterns
from pyhf_gvm.spec.workspaces import compile_workspace

_SCANNED = 8


def combination_report(
    title: str, combination: Combination, poi: str | None, against: Patterns, style: Style, **how: Any
) -> Page:
    """`poi` is the observable to scan, by default the first. `how` holds `bartlett`, `ntoys` and `seed`."""
    average = combination.average(against=against, **how)
    combination = combination.without(against) if against else combination
    model, data = combination.compiled(poi)
    page = Page(title)
    bartlett = how["bartlett"]
    poi = str(model.poi_name)
    for doubt in average.doubts:
        page.warning(doubt)
    scales = {
        name if name == source.name else f"{source.name} in {name}": scale
        for source in average.sources
        for name, scale in source.unbiased_scales.items()
    }
    as_quoted = combination.with_epsilon_factor(0).average(leave_one_out=False) if scales else average
    with page.section("What changes, and why" if scales else "Result"):
        _estimates(page, as_quoted, average)
        page.tables([tension_table(list(average.tensions))] if against else [])
        if scales:
            page.text(explanations.fit_quality(as_quoted.goodness_of_fit, average.goodness_of_fit))
            page.bullets(explanations.reasons(scales, bartlett, average.observables[poi].bartlett_factor))
        else:
            page.text(explanations.NO_EPSILON)
        page.figure(plot.measurements(average, style=style), "The measurements and their average")
    with page.section("Likelihood"):
        sections.add_likelihood_scan(page, data, model, style, **how)
    with page.section("Tables"):
        page.tables(average.tables()[:-1])
    with page.section("Dependence on ε"):
        page.text("The result as ε grows for one source at a time, while the others keep theirs.")
        sizes = average.observables[poi].blue.breakdown
        systematic = set(combination.systematics)
        candidates = [source for source in average.sources if source.rank and source.name in systematic]
        candidates.sort(key=lambda source: (not source.epsilons, -sizes[source.name]))
        names = [source.name for source in candidates[:_SCANNED]]
        scan = infer.epsilon_scan(combination, names, parameter=poi, bartlett=bartlett)
        page.figure(plot.epsilon_scan(scan, style=style), "The result against the error on the error")
        for note in scan.notes:
            page.warning(note)
    with page.section(sections.SENSITIVITY):
        model, data = compile_workspace(combination.to_spec(all_modifiers=True, poi=poi))
        sections.add_sensitivity(
            page, infer.sensitivity(*without_epsilon(data, model), bartlett=bartlett), style
        )
    with page.section("Method"):
        page.text(average.method)
    return page


def _estimates(page: Page, as_quoted: Average, average: Average) -> None:
    unit = f" {average.unit}" if average.unit else ""
    for name, result in average.observables.items():
        before = (as_quoted.observables[name].value, as_quoted.observables[name].intervals)
        after = (result.value, result.intervals)
        shown = {WITHOUT if average.is_asymmetric else f"{WITHOUT} (BLUE)": before}
        if average.has_epsilon:
            shown |= {
                WITH: after,
                f"The same, by {RECIPE_NAMES['published']}": (result.value, result.published.intervals),
            }
        page.cards({label: f"{name} = {with_interval(*estimate)}{unit}" for label, estimate in shown.items()})
        if average.has_epsilon:
            page.text(explanations.what_changes(name, before, after))
