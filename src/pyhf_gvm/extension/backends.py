"""What pyhf's tensor library lacks, for the two backends that we support."""

from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any

import numpy as np
import pyhf

from pyhf_gvm.errors import InputError, import_extra


def array_module() -> ModuleType:
    """numpy or jax.numpy, whichever pyhf uses at this moment."""
    name = pyhf.get_backend()[0].name
    if name not in ("numpy", "jax"):
        raise InputError(f'extended models do not run on {name}. Call pyhf.set_backend("numpy") or "jax".')
    return np if name == "numpy" else import_extra("jax.numpy", "jax")


def outside_tracing() -> AbstractContextManager[Any]:
    """Arrays made in here are constants that can be kept, even if jax is tracing a function."""
    is_jax = pyhf.get_backend()[0].name == "jax"
    return import_extra("jax", "jax").ensure_compile_time_eval() if is_jax else nullcontext()


def standard_normals(shape: tuple[int, ...]) -> Any:
    """Drawn from NumPy's global generator, as pyhf's are, so that `numpy.random.seed` governs both."""
    return np.random.standard_normal(shape)  # noqa: NPY002
