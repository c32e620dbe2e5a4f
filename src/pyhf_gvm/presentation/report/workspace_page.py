"""The report on a workspace. It follows the analysis: an observation, a search or a measurement."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from pyhf_gvm import infer
from pyhf_gvm.arrays import Array
from pyhf_gvm.errors import GVMError
from pyhf_gvm.infer.profiling.doubts import NO_DEGREES_OF_FREEDOM, one_of_each_kind
from pyhf_gvm.infer.profiling.setup import Method
from pyhf_gvm.infer.studies import claims
from pyhf_gvm.presentation import plot
from pyhf_gvm.presentation.curves import cls_without_epsilon, scan_past_limit, without_epsilon
from pyhf_gvm.presentation.report import explanations, sections
from pyhf_gvm.presentation.report.explanations import WITH, WITHOUT
from pyhf_gvm.presentation.report.page import Page
from pyhf_gvm.presentation.style import Style
from pyhf_gvm.results.estimates import Interval
from pyhf_gvm.results.hypotheses import BAND_COLUMNS, Limit, Significance
from pyhf_gvm.results.studies import Sensitivity
from pyhf_gvm.results.table import Cell, Rounded, Table, with_interval
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.data_vectors import are_asimov

_RANKED = 20
_PULLS = 30


def workspace_report(
    title: str, data: Array, model: CompiledModel, style: Style, groups: Mapping[str, Any], **how: Any
) -> Page:
    """`how` holds `bartlett`, `ntoys` and `seed`."""
    report = _Report(Page(title), data, model, style, groups, how)
    has_poi, tests = report.has_poi, report.tests
    for heading, add, applies in (
        ("What changes, and why" if report.fit.terms else "Result", report.add_summary, True),
        ("Significance", report.add_significance, "significance" in tests),
        ("Limits", report.add_limits, "limit" in tests),
        ("Yields", report.add_yields, True),
        ("Breakdown of the uncertainty", report.add_breakdown, has_poi),
        ("Goodness of fit", report.add_fit_quality, not report.is_asimov),
        ("Likelihood", report.add_likelihood, has_poi),
        ("Pulls", report.add_pulls, True),
        ("Correlations", report.add_correlations, True),
        ("Impacts", report.add_impacts, has_poi),
        (sections.SENSITIVITY, report.add_sensitivity, has_poi),
    ):
        if applies:
            with report.page.section(heading):
                add()
    with report.page.section("Method"):
        report.page.text(infer.method(model, bartlett=how["bartlett"]))
    return report.page


class _Report:
    """Results that several sections need are computed once, with the errors as quoted and with ε."""

    def __init__(
        self,
        page: Page,
        data: Array,
        model: CompiledModel,
        style: Style,
        groups: Mapping[str, Any],
        how: dict[str, Any],
    ) -> None:
        self.is_asimov = are_asimov(data, model)
        self.page = page
        self._style = style
        self._groups = groups
        self._how = how
        self._case = (data, model)
        self.fit = infer.fit(data, model, bartlett=how["bartlett"])
        self._cases = (
            {WITHOUT: without_epsilon(data, model), WITH: self._case}
            if self.fit.terms
            else {WITHOUT: self._case}
        )
        self._shown = WITH if self.fit.terms else WITHOUT
        self.has_poi = model.poi_index is not None and not self.fit.fixed[model.poi_index]
        self.tests: list[str] = []
        if self.has_poi and claims.has_signal_strength(Method.of().set_up(data, model).fitter):
            with suppress(GVMError):
                self.tests = claims.tests_that_apply(self._significances[WITHOUT].observed)

    def _each[Found](self, compute: Callable[..., Found]) -> dict[str, Found]:
        return {label: compute(*case, **self._how) for label, case in self._cases.items()}

    @cached_property
    def _significances(self) -> dict[str, Significance]:
        return self._each(infer.significance)

    @cached_property
    def _limits(self) -> dict[str, Limit]:
        return self._each(infer.upper_limit)

    @cached_property
    def _intervals(self) -> dict[str, Interval]:
        return self._each(infer.interval)

    @cached_property
    def _sensitivity(self) -> Sensitivity:
        return infer.sensitivity(*self._cases[WITHOUT], bartlett=self._how["bartlett"])

    def add_summary(self) -> None:
        page, fit, (_, model) = self.page, self.fit, self._case
        if self.is_asimov:
            page.warning(
                "Blinded: the data are Asimov data, so every observed number here is an expected one."
            )
        if not model.binning.is_whole:
            page.text("Masked bins are predicted, but not fitted. Their data are not shown.")
        if self.tests:
            # A claim that cannot be computed says so in its own section.
            with suppress(GVMError):
                self._add_claim()
        if self.has_poi:
            self._add_estimate()
        for doubt in one_of_each_kind(fit.doubts, _doubts(self._intervals.values() if self.has_poi else ())):
            page.warning(doubt)
        if not fit.terms:
            page.text(explanations.NO_EPSILON)

    def _add_claim(self) -> None:
        page = self.page
        poi = str(self.fit.poi)
        if self._significances[WITHOUT].observed >= claims.EVIDENCE:
            page.cards(
                {label: f"significance {each.observed:.2f}σ" for label, each in self._significances.items()}
            )
            if self.fit.terms:
                page.text(explanations.claim_change(*self._significances.values()))
        else:
            page.cards(
                {label: f"{poi} < {each.observed:.3g} at 95% CL" for label, each in self._limits.items()}
            )
            if self.fit.terms:
                page.text(explanations.limit_change(poi, *self._limits.values()))
        page.text(explanations.weakest_point(self._sensitivity))

    def _add_estimate(self) -> None:
        page, fit, sets = self.page, self.fit, self._intervals
        page.cards({label: f"{fit.poi} = {with_interval(s.value, s.pieces)}" for label, s in sets.items()})
        if any(each.at_bound for each in sets.values()):
            page.text(f"An interval ends at the bound of {fit.poi}.")
        if fit.terms:
            before, after = ((each.value, each.pieces) for each in sets.values())
            page.text(explanations.what_changes(str(fit.poi), before, after))
            scales = {term.name: term.unbiased_scale for term in fit.terms}
            page.bullets(explanations.reasons(scales, self._how["bartlett"], sets[WITH].bartlett_factor))

    def add_significance(self) -> None:
        found = self._significances
        rows: list[list[Cell]] = [
            [label, Rounded(each.observed, 1), each.p_value, Rounded(each.expected, 1)]
            for label, each in found.items()
        ]
        header = ["", "observed / σ", "p-value", "expected / σ"]
        self.page.tables([Table("", header, rows, _doubts(found.values())), *found[self._shown].tables()[1:]])

    def add_limits(self) -> None:
        tests = self._each(partial(infer.cls, 1.0))
        limits = self._limits
        rows: list[list[Cell]] = [[label, test.cls, *test.expected] for label, test in tests.items()]
        self.page.tables(
            [Table("CLs at signal strength 1", ["", *BAND_COLUMNS], rows, _doubts(tests.values()))]
        )
        rows = [[label, limit.observed, *limit.expected] for label, limit in limits.items()]
        self.page.tables(
            [Table("Upper limit at 95% CL", ["", *BAND_COLUMNS], rows, _doubts(limits.values()))]
        )
        scan = scan_past_limit(limits[self._shown], *self._case, **self._how)
        reference = cls_without_epsilon(scan, *self._case)
        self.page.figure(
            plot.brazil(scan, limit=limits[self._shown], reference=reference, style=self._style), "CLs"
        )

    def add_yields(self) -> None:
        for prefit in (False, True):
            result = infer.yields(*self._case, prefit=prefit, bartlett=self._how["bartlett"])
            self.page.figure(plot.yields(result, style=self._style), f"{result.stage} yields", folded=prefit)
            self.page.tables(result.tables(), under=f"{result.stage} yields")

    def add_breakdown(self) -> None:
        result = infer.breakdown(*self._case, groups=self._groups, bartlett=self._how["bartlett"])
        self.page.text("Global impacts, which add in quadrature to the total.")
        self.page.figure(plot.breakdown(result, top=12, style=self._style), "The parts of the uncertainty")
        self.page.tables(result.tables())

    def add_fit_quality(self) -> None:
        tests = self._each(infer.goodness_of_fit)
        if not tests[self._shown].ndof:
            self.page.text(NO_DEGREES_OF_FREEDOM)
            return
        rows = [(label, test.statistic, test.ndof, test.p_value) for label, test in tests.items()]
        self.page.tables([Table("", ["", "statistic", "ndof", "p-value"], rows, _doubts(tests.values()))])

    def add_likelihood(self) -> None:
        sections.add_likelihood_scan(
            self.page, *self._case, self._style, self._intervals[self._shown], **self._how
        )

    def add_pulls(self) -> None:
        fit = self.fit
        pulls = partial(
            plot.pulls,
            fit,
            reference=infer.fit(*self._cases[WITHOUT]) if fit.terms else None,
            style=self._style,
        )
        self.page.figure(pulls(top=_PULLS), "Pulls and fitted widths")
        if (~fit.fixed & (fit.prefit_width > 0)).sum() > _PULLS:
            self.page.figure(pulls(), "More pulls", folded=True)
        self.page.tables(fit.tables())

    def add_correlations(self) -> None:
        self.page.figure(plot.correlations(self.fit, style=self._style), "Correlations between parameters")

    def add_impacts(self) -> None:
        impacts = infer.impacts(*self._case, top=_RANKED, bartlett=self._how["bartlett"])
        self.page.figure(plot.ranking(impacts, style=self._style), "Parameters ranked by impact")
        self.page.tables(impacts.tables(), folded=True)

    def add_sensitivity(self) -> None:
        sections.add_sensitivity(self.page, self._sensitivity, self._style)


def _doubts(results: Iterable[Any]) -> list[str]:
    return one_of_each_kind(*(result.doubts for result in results))
