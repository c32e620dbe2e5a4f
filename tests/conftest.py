import os
import shutil
import sys
from pathlib import Path

import pytest

# The matrices are small and the tests run in parallel: more threads only contend.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def shared_data():
    """Published inputs with known answers. They are other people's, so they are not in the repository."""
    folder = Path(os.environ.get("PYHF_GVM_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        # CI must not pass by leaving these tests out.
        give_up = pytest.fail if os.environ.get("PYHF_GVM_REQUIRE_DATA") else pytest.skip
        give_up(f"no published inputs in {folder}; set PYHF_GVM_DATA")
    return folder


@pytest.fixture
def users_folder(tmp_path, monkeypatch):
    """The working folder of someone who follows the manual, with the examples and the command at hand."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("MPLBACKEND", "agg")
    return tmp_path


@pytest.fixture
def jax():
    import pyhf  # Not at the top: NumPy must load after the threads are set.

    module = pytest.importorskip("jax")
    pyhf.set_backend("jax")
    yield module
    pyhf.set_backend("numpy")
