"""Plots: each function takes a result and returns a matplotlib figure. None of them touches pyplot."""

from pyhf_gvm.errors import import_extra

import_extra("matplotlib", "plot")

from pyhf_gvm.presentation.plot.averages import measurements  # noqa: E402
from pyhf_gvm.presentation.plot.canvas import save  # noqa: E402
from pyhf_gvm.presentation.plot.limits import brazil, exclusion  # noqa: E402
from pyhf_gvm.presentation.plot.parameters import correlations, pulls, ranking, sensitivity  # noqa: E402
from pyhf_gvm.presentation.plot.scans import epsilon_scan, likelihood_scan  # noqa: E402

__all__ = [
    "brazil",
    "correlations",
    "epsilon_scan",
    "exclusion",
    "likelihood_scan",
    "measurements",
    "pulls",
    "ranking",
    "save",
    "sensitivity",
]
