"""Plots: each function takes a result and returns a matplotlib figure. None of them touches pyplot."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pyhf_gvm.errors import import_extra
from pyhf_gvm.presentation.style import Style

# Loaded on first use, so that this module imports without matplotlib.
_MODULE_OF = {
    "brazil": "limits",
    "contours": "exclusions",
    "correlations": "nuisances",
    "ellipses": "planes",
    "epsilon_scan": "setting_scans",
    "exclusion": "exclusions",
    "breakdown": "rankings",
    "intervals": "rankings",
    "likelihood_scan": "scans",
    "measurements": "combinations",
    "pulls": "nuisances",
    "ranking": "rankings",
    "save": "canvas",
    "sensitivity": "rankings",
    "spectrum": "spectra",
    "yields": "histograms",
}
__all__ = [
    "Style",
    "brazil",
    "breakdown",
    "contours",
    "correlations",
    "ellipses",
    "epsilon_scan",
    "exclusion",
    "intervals",
    "likelihood_scan",
    "measurements",
    "pulls",
    "ranking",
    "save",
    "sensitivity",
    "spectrum",
    "yields",
]

if TYPE_CHECKING:
    from pyhf_gvm.presentation.plot.canvas import save
    from pyhf_gvm.presentation.plot.combinations import measurements
    from pyhf_gvm.presentation.plot.exclusions import contours, exclusion
    from pyhf_gvm.presentation.plot.histograms import yields
    from pyhf_gvm.presentation.plot.limits import brazil
    from pyhf_gvm.presentation.plot.nuisances import correlations, pulls
    from pyhf_gvm.presentation.plot.planes import ellipses
    from pyhf_gvm.presentation.plot.rankings import breakdown, intervals, ranking, sensitivity
    from pyhf_gvm.presentation.plot.scans import likelihood_scan
    from pyhf_gvm.presentation.plot.setting_scans import epsilon_scan
    from pyhf_gvm.presentation.plot.spectra import spectrum
else:

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        import_extra("matplotlib", "plot")
        return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
