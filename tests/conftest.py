import os
from pathlib import Path

import pytest

# The matrices are small and the tests run in parallel: more threads only contend.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def shared_data():
    """Published inputs with known answers. They are other people's, so they are not in the repository."""
    folder = Path(os.environ.get("PYHF_GVM_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no published inputs in {folder}; set PYHF_GVM_DATA")
    return folder


@pytest.fixture
def jax():
    import pyhf  # Not at the top: NumPy must load after the threads are set.

    module = pytest.importorskip("jax")
    pyhf.set_backend("jax")
    yield module
    pyhf.set_backend("numpy")
