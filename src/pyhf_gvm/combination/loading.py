"""Read any of the formats of a combination into ours, with its matrix files filled in."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pyhf_gvm.combination.tables.cell_meaning import LessThan
from pyhf_gvm.combination.toolkit_format import from_toolkit, is_toolkit_format
from pyhf_gvm.errors import InputError, naming, near_misses
from pyhf_gvm.files.documents import read_document
from pyhf_gvm.files.matrices import matrix_in_sheet, read_matrix
from pyhf_gvm.files.reading import FilePath
from pyhf_gvm.files.sheets import WORKBOOK_SUFFIXES, Sheet, read_sheet, read_sheets
from pyhf_gvm.spec.validation import validate_document

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xls", ".ods", ".numbers", *WORKBOOK_SUFFIXES)
_COMBINATION_KEYS = {"measurements", "sources", "global", "syst"}


OnFile = Callable[[Path], None]
"""Is told of each matrix file that is read."""


def read_input(
    path: FilePath, less_than: LessThan = None, on_matrix_file: OnFile = lambda _: None
) -> tuple[Any, bool]:
    """A file's content, and whether it is a combination. If so, it is in our format and self-contained."""
    if less_than not in (None, "zero", "bound"):
        raise InputError(f'less_than is "{less_than}", but must be "zero" or "bound".')
    suffix = Path(path).suffix.lower()
    sheets = read_sheets(path) if suffix in WORKBOOK_SUFFIXES else {}
    if suffix in _TABLE_SUFFIXES:
        # Only here: every command loads this module, and the table reader is slow to import.
        from pyhf_gvm.combination.tables.translation import from_table

        document = from_table(next(iter(sheets.values())) if sheets else read_sheet(path), less_than)
    else:
        document = read_document(path)
        keys = set(document) if isinstance(document, dict) else set()
        if keys & {"channels", "observations"} or not keys & _COMBINATION_KEYS:
            return document, False
    return self_contained(document, Path(path).parent, sheets, on_matrix_file), True


def self_contained(
    document: Any, folder: Path, sheets: Mapping[str, Sheet], on_matrix_file: OnFile = lambda _: None
) -> dict[str, Any]:
    """The document in our format, valid by its schema, with a matrix in place of each name of one."""
    if is_toolkit_format(document):
        document = from_toolkit(document)
    validate_document(document, "combination")
    names = [measurement["name"] for measurement in document["measurements"]]
    sources = [dict(source) for source in document["sources"]]
    for source in sources:
        for key in ("correlation", "covariance", "total"):
            if isinstance(source.get(key), str):
                with naming(f'source "{source["name"]}"'):
                    source[key] = _named_matrix(key, source[key], names, folder, sheets, on_matrix_file)
    return {**document, "sources": sources}


def _named_matrix(
    what: str, name: str, labels: list[str], folder: Path, sheets: Mapping[str, Sheet], on_matrix_file: OnFile
) -> Any:
    for title, grid in sheets.items():
        if title.strip().casefold() == name.casefold():
            with naming(f'sheet "{title}"'):
                return matrix_in_sheet(grid, labels).ordered(labels).tolist()
    path = folder / name.replace("\\", "/")
    try:
        path = Path(name).expanduser() if name.startswith("~/") else path
        is_file = path.is_file()
    except OSError:
        is_file = False
    if not is_file:
        raise InputError(
            f'the {what} is "{name[:200]}", which is not a number, and there is no file "{str(path)[:200]}".'
            + near_misses(name, sheets)
        )
    on_matrix_file(path)
    return read_matrix(path.absolute() if str(path) == "-" else path, labels).tolist()
