"""The matrix files that a settings file or a combination names.

The readers put each matrix in place of its name, so these read the file once more, which a pipe forbids.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

from pyhf_gvm.combination.loading import _TABLE_SUFFIXES
from pyhf_gvm.combination.table_cells import LessThan
from pyhf_gvm.combination.table_format import from_table
from pyhf_gvm.combination.toolkit_format import from_toolkit, is_toolkit_format
from pyhf_gvm.files.documents import read_document
from pyhf_gvm.files.grids import read_grid
from pyhf_gvm.spec.parameters import Json


def matrices_of_settings(file: str) -> Iterator[Path]:
    """Those of a settings file that is known to be valid."""
    if _can_be_read_again(file):
        settings = read_document(file)
        yield from _named_in([*settings.get("covariances", []), *settings.get("correlations", [])], file)


def matrices_of_combination(file: str, less_than: LessThan) -> Iterator[Path]:
    """Those of a combination that is known to be valid, in any of its formats."""
    if _can_be_read_again(file):
        is_table = Path(file).suffix.lower() in _TABLE_SUFFIXES
        document = from_table(read_grid(file), less_than) if is_table else read_document(file)
        document = from_toolkit(document) if is_toolkit_format(document) else document
        yield from _named_in(document["sources"], file)


def _can_be_read_again(file: str) -> bool:
    return file != "-" and Path(file).is_file()


def _named_in(entries: Iterable[Json], file: str) -> Iterator[Path]:
    for entry in entries:
        for key in ("correlation", "covariance", "total"):
            if isinstance(name := entry.get(key), str):
                is_in_home = name.startswith("~/")
                yield Path(name).expanduser() if is_in_home else Path(file).parent / name.replace("\\", "/")
