"""Errors on errors for pyhf: the Gamma Variance Model, with Bartlett-corrected inference."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pyhf_gvm.errors import FitError, GVMError, InputError, MissingExtraError

# Loaded on first use: importing pyhf takes longer than most commands run.
_CLASSES = {
    "Combination": "combination.combination",
    "Model": "extension.model",
    "Optimizer": "infer.estimation.optimizer",
    "Workspace": "extension.workspace",
}
_MODULES = {
    "hepdata": "presentation.hepdata",
    "infer": "infer",
    "plot": "plot",
    "to_cabinetry": "presentation.to_cabinetry",
}

__all__ = [
    "Combination",
    "FitError",
    "GVMError",
    "InputError",
    "MissingExtraError",
    "Model",
    "Optimizer",
    "Workspace",
    "hepdata",
    "infer",
    "plot",
    "to_cabinetry",
]

if TYPE_CHECKING:
    from pyhf_gvm import infer, plot
    from pyhf_gvm.combination.combination import Combination
    from pyhf_gvm.extension.model import Model
    from pyhf_gvm.extension.workspace import Workspace
    from pyhf_gvm.infer.estimation.optimizer import Optimizer
    from pyhf_gvm.presentation import hepdata, to_cabinetry

    __version__: str
else:
    # Hidden from type checkers, to which it would make every misspelt name valid.
    def __getattr__(name: str) -> Any:
        if name in _CLASSES:
            return getattr(import_module(f"{__name__}.{_CLASSES[name]}"), name)
        if name in _MODULES:
            return import_module(f"{__name__}.{_MODULES[name]}")
        if name == "__version__":
            return import_module("importlib.metadata").version("pyhf-gvm")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
