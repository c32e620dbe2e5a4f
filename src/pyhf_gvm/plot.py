"""Plots: each function takes a result and returns a matplotlib figure. None of them touches pyplot."""

from typing import TYPE_CHECKING

from pyhf_gvm.presentation import plot as _plots

if TYPE_CHECKING:
    from pyhf_gvm.presentation.plot import *  # noqa: F403
else:
    __all__, __dir__ = _plots.__all__, _plots.__dir__

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(_plots, name)
