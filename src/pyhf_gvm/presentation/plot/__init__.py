"""Plots: each function takes a result and returns a matplotlib figure. None of them touches pyplot."""

from importlib import import_module
from typing import Any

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
__all__ = ["Style", *_MODULE_OF]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import_extra("matplotlib", "plot")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
