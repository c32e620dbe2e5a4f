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
from pyhf_gvm.results.table import with_interval
from pyhf_gvm.spec.workspaces import compile_workspace

_SCANNED = 8


def combination_report(
    title: str, combination: Combination, poi: str | None, style: Style, **how: Any
) -> Page:
    """`poi` is the observable to scan, by default the first. `how` holds `bartlett`, `ntoys` and `seed`."""
    model, data = combination.compiled(poi)
    page = Page(title)
    bartlett = how["bartlett"]
    poi = str(model.poi_name)
    average = combination.average(**how)
    for doubt in average.doubts:
        page.warning(doubt)
    scales = {
        name if name == source.name else f"{source.name} in {name}": scale
        for source in average.sources
        for name, scale in source.unbiased_scales.items()
    }
    with page.section("What changes, and why" if scales else "Result"):
        _estimates(page, average, has_epsilon=bool(scales))
        if scales:
            page.text(explanations.fit_quality(average.blue_goodness_of_fit, average.goodness_of_fit))
            page.bullets(explanations.reasons(scales, bartlett, average.observables[poi].bartlett_factor))
        else:
            page.text(explanations.NO_EPSILON)
        page.figure(plot.measurements(average, style=style), "The measurements and their average")
    with page.section("Likelihood"):
        sections.add_likelihood_scan(page, data, model, style, **how)
    with page.section("Tables"):
        page.tables(average.tables())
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
    return page


def _estimates(page: Page, average: Average, *, has_epsilon: bool) -> None:
    unit = f" {average.unit}" if average.unit else ""
    for name, result in average.observables.items():
        blue = result.blue
        before = (blue.value, [(blue.value - blue.error, blue.value + blue.error)])
        after = (result.value, result.intervals)
        shown = {f"{WITHOUT} (BLUE)": before} | ({WITH: after} if has_epsilon else {})
        page.cards({label: f"{name} = {with_interval(*estimate)}{unit}" for label, estimate in shown.items()})
        if has_epsilon:
            page.text(explanations.what_changes(name, before, after))
