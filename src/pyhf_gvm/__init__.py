"""Errors on errors for pyhf: the Gamma Variance Model, with calibrated inference.

Load a `Workspace` or a `Combination`, and give some of its uncertainties an error on the error, ε. Then ask
`infer` for fits, intervals and limits, and `plot` for figures. `results` has the types that come back, and
`examples` has inputs to try things on.

>>> import pyhf_gvm as gvm
>>> workspace = gvm.examples.workspace().with_epsilon({"JET_*": 0.3})
>>> model = workspace.model()
>>> print(gvm.infer.upper_limit(workspace.data(model), model))
Upper limit
observed  expected −2σ  expected −1σ  expected  expected +1σ  expected +2σ
--------  ------------  ------------  --------  ------------  ------------
   1.461        0.5548        0.7346     1.027         1.459         2.006
"""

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
    "examples": "examples",
    "hepdata": "presentation.hepdata",
    "infer": "infer",
    "plot": "plot",
    "results": "results",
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
    "examples",
    "hepdata",
    "infer",
    "plot",
    "results",
    "to_cabinetry",
]

if TYPE_CHECKING:
    from pyhf_gvm import examples, infer, plot, results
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
