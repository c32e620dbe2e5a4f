"""The report on a workspace."""

from collections.abc import Mapping
from typing import Any

from pyhf_gvm import infer
from pyhf_gvm.arrays import Array
from pyhf_gvm.infer.profiling.doubts import one_of_each_kind
from pyhf_gvm.presentation import plot
from pyhf_gvm.presentation.curves import CURVE_POINTS, scan_past_limit
from pyhf_gvm.presentation.report import explanations
from pyhf_gvm.presentation.report.explanations import WITH, WITHOUT
from pyhf_gvm.presentation.report.page import Page
from pyhf_gvm.results.estimates import FitResult
from pyhf_gvm.results.hypotheses import BAND_COLUMNS
from pyhf_gvm.results.table import Cell, Table, with_interval
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.structure import gaussian_channels, stored_terms

Case = tuple[Array, CompiledModel]
_RANKED = 20
_PULLS = 30


def workspace_report(title: str, data: Array, model: CompiledModel, **how: Any) -> Page:
    """`how` holds `bartlett`, `ntoys` and `seed`."""
    page, bartlett = Page(title), how["bartlett"]
    fit = infer.fit(data, model, bartlett=bartlett)
    cases = {WITHOUT: _without_epsilon(data, model)} | ({WITH: (data, model)} if fit.terms else {})
    for doubt in fit.doubts:
        page.warning(doubt)
    if not fit.terms:
        page.text(explanations.NO_EPSILON)
    if model.poi_name:
        with page.section("What changes, and why" if fit.terms else "Result"):
            _estimates(page, cases, fit, how)
    with page.section("Goodness of fit"):
        tests = {label: infer.goodness_of_fit(*case, **how) for label, case in cases.items()}
        rows = [(label, test.statistic, test.ndof, test.p_value) for label, test in tests.items()]
        page.tables([Table("", ["", "statistic", "ndof", "p-value"], rows, _doubts(tests))])
    if model.poi_name:
        with page.section("Likelihood"):
            add_likelihood_scan(page, data, model, **how)
        if _is_signal_strength(model, model.poi_name):
            with page.section("Limits"):
                _limits(page, cases, how)
    with page.section("Pulls"):
        page.figure(plot.pulls(fit, top=_PULLS), "Pulls and fitted widths")
        if (~fit.fixed & (fit.prefit_width > 0)).sum() > _PULLS:
            page.figure(plot.pulls(fit), "More pulls", folded=True)
        page.tables(fit.tables())
    with page.section("Correlations"):
        page.figure(plot.correlations(fit), "Correlations between parameters")
    if model.poi_name:
        with page.section("Impacts"):
            impacts = infer.impacts(data, model, top=_RANKED, bartlett=bartlett)
            page.figure(plot.ranking(impacts), "Parameters ranked by impact")
            page.tables(impacts.tables(), folded=True)
        with page.section("Where an error on the error would matter"):
            add_sensitivity(page, data, model, bartlett)
    return page


def add_likelihood_scan(page: Page, data: Array, model: CompiledModel, **how: Any) -> None:
    """The parameter of interest's likelihood, beside the one without errors on errors."""
    scan, reference = infer.likelihood_scan(data, model, points=CURVE_POINTS, **how), None
    if any(term.epsilon for term in model.terms):
        page.text(explanations.SCAN)
        reference = infer.likelihood_scan(
            *_without_epsilon(data, model), {scan.parameters[0]: scan.values[0]}
        )
    page.figure(plot.likelihood_scan(scan, reference=reference), "Profile likelihood ratio")


def add_sensitivity(page: Page, data: Array, model: CompiledModel, bartlett: str) -> None:
    """The systematics for which an error on the error would change the result."""
    result = infer.sensitivity(*_without_epsilon(data, model), bartlett=bartlett)
    page.text(explanations.SENSITIVITY)
    page.figure(plot.sensitivity(result), "Systematics ranked by sensitivity")
    page.tables(result.tables(), folded=True)


def _doubts(results: Mapping[str, Any]) -> list[str]:
    return one_of_each_kind(*(result.doubts for result in results.values()))


def _without_epsilon(data: Array, model: CompiledModel) -> Case:
    plain = model.with_terms([{**term, "epsilon": 0} for term in stored_terms(model.spec)])
    return data[: len(plain.bin_labels) + len(plain.auxdata)], plain


def _is_signal_strength(model: CompiledModel, name: str) -> bool:
    """A limit means something only for a factor that can be zero, on counts."""
    index = model.parameters.index(name)
    has_counts = len(gaussian_channels(model.spec)) < len(model.channel_sizes)
    return has_counts and model.parameters.owners[index].kind == "normfactor" and model.lower[index] <= 0


def _estimates(page: Page, cases: dict[str, Case], fit: FitResult, how: dict[str, Any]) -> None:
    sets = {label: infer.interval(*case, **how) for label, case in cases.items()}
    page.cards({label: f"{fit.poi} = {with_interval(s.value, s.pieces)}" for label, s in sets.items()})
    for doubt in _doubts(sets):
        if doubt not in fit.doubts:
            page.warning(doubt)
    if any(each.at_bound for each in sets.values()):
        page.text(f"An interval ends at the bound of {fit.poi}.")
    if fit.terms:
        before, after = ((each.value, each.pieces) for each in sets.values())
        page.text(explanations.what_changes(str(fit.poi), before, after))
        page.bullets(explanations.reasons(fit.scales, how["bartlett"], sets[WITH].bartlett_factor))


def _limits(page: Page, cases: dict[str, Case], how: dict[str, Any]) -> None:
    tests = {label: infer.cls(1.0, *case, **how) for label, case in cases.items()}
    rows: list[list[Cell]] = [[label, test.cls, *test.expected] for label, test in tests.items()]
    page.tables([Table("CLs at signal strength 1", ["", *BAND_COLUMNS], rows, _doubts(tests))])
    limits = {label: infer.upper_limit(*case, **how) for label, case in cases.items()}
    rows = [[label, limit.observed, *limit.expected] for label, limit in limits.items()]
    page.tables([Table("Upper limit at 95% CL", ["", *BAND_COLUMNS], rows, _doubts(limits))])
    shown = WITH if WITH in cases else WITHOUT
    page.figure(plot.brazil(scan_past_limit(limits[shown], *cases[shown], **how)), f"CLs. {shown}")
