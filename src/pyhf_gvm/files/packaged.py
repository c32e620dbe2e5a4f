"""The folders of data that are installed with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def packaged_folder(in_wheel: str, in_repository: str) -> Path:
    """`setup.py` copies each from the top of the repository. An editable install leaves it there."""
    installed = _PACKAGE / in_wheel
    return installed if installed.is_dir() else _PACKAGE.parents[1] / in_repository
