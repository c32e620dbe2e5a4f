"""The sections that the reports on a workspace and on a combination share."""

from typing import Any

from pyhf_gvm.arrays import Array
from pyhf_gvm.presentation import plot
from pyhf_gvm.presentation.curves import drawn_scan, scan_without_epsilon
from pyhf_gvm.presentation.report import explanations
from pyhf_gvm.presentation.report.page import Page
from pyhf_gvm.presentation.style import Style
from pyhf_gvm.results.estimates import Interval
from pyhf_gvm.results.studies import Sensitivity
from pyhf_gvm.spec.compiled import CompiledModel

SENSITIVITY = "Where an error on the error would matter"


def add_likelihood_scan(
    page: Page, data: Array, model: CompiledModel, style: Style, interval: Interval | None = None, **how: Any
) -> None:
    """The parameter of interest's likelihood, beside the one without errors on errors."""
    scan = drawn_scan(data, model, **how)
    if reference := scan_without_epsilon(scan, data, model):
        page.text(explanations.SCAN)
    page.figure(
        plot.likelihood_scan(scan, reference=reference, interval=interval, style=style),
        "Profile likelihood ratio",
    )


def add_sensitivity(page: Page, result: Sensitivity, style: Style) -> None:
    page.text(explanations.SENSITIVITY)
    page.figure(plot.sensitivity(result, style=style), "Systematics ranked by sensitivity")
    page.tables(result.tables(), folded=True)
