"""Read any of the formats of a combination into ours, with its matrix files filled in."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pyhf_gvm.combination.formats import convino, xfitter
from pyhf_gvm.combination.formats.choices import Choices
from pyhf_gvm.combination.formats.hepdata import from_hepdata
from pyhf_gvm.combination.formats.toolkit import from_toolkit, is_toolkit_format
from pyhf_gvm.combination.merging import merged
from pyhf_gvm.errors import InputError, naming, near_misses
from pyhf_gvm.files.documents import DOCUMENT_SUFFIXES, MAX_JSON_MEGABYTES, read_document
from pyhf_gvm.files.hepdata import is_hepdata_table
from pyhf_gvm.files.hepdata_columns import Column, columns_in_document, columns_in_sheet, is_hepdata_sheet
from pyhf_gvm.files.matrices import matrix_in_sheet, read_matrix
from pyhf_gvm.files.reading import FilePath, display_name, display_names, read_bytes
from pyhf_gvm.files.sheets import MAX_TABLE_MEGABYTES, WORKBOOK_SUFFIXES, Sheet, read_sheet, read_sheets
from pyhf_gvm.spec.validation import require_unique, validate_document

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xls", ".ods", ".numbers", *WORKBOOK_SUFFIXES)
_COMBINATION_KEYS = {"measurements", "sources", "global", "syst"}
_AS_WRITTEN = Choices()


OnFile = Callable[[Path], None]
"""Is told of each file that another one brings in."""


def read_input(
    paths: Sequence[FilePath], choices: Choices = _AS_WRITTEN, on_file: OnFile = lambda _: None
) -> tuple[Any, bool]:
    """The files' content, and whether it is a combination. If so, it is in our format and self-contained."""
    documents: dict[str, Any] = {}
    tables: dict[str, list[Column]] = {}
    namelists = []
    with naming(display_names(paths)):
        require_unique("files", map(os.path.realpath, paths))
    for path in paths:
        with naming(display_name(path)):
            kind, content = _content(path, choices, on_file)
            if choices.value and kind != "table":
                raise InputError("--value is for a table of measurements, and this is none.")
            if kind == "other" and len(paths) == 1:
                return content, False
            if kind == "other":
                raise InputError("this is not a combination, and only those can come in several files.")
        if kind == "xfitter":
            namelists.append(Path(path))
        elif kind == "hepdata":
            tables[display_name(path)] = content
        else:
            documents[Path(path).stem if Path(path).stem not in documents else str(path)] = content
    if namelists:
        documents[display_names(namelists)] = xfitter.from_xfitter(namelists, on_file)
    with naming(display_names(paths)):
        if not tables and (choices.columns or choices.correlated_bins or choices.ignore):
            raise InputError(
                "--column, --correlated-bins and --ignore are for HEPData tables, and this is none."
            )
        if tables:
            documents |= from_hepdata(tables, choices)
        is_alone = len(documents) == 1 and choices.correlated is None
        document = next(iter(documents.values())) if is_alone else merged(documents, choices.correlated)
        if tables or namelists or not is_alone:
            validate_document(document, "combination")
    return document | ({"shifts_at": choices.shifts_at} if choices.shifts_at else {}), True


def _content(path: FilePath, choices: Choices, on_file: OnFile) -> tuple[str, Any]:
    """The kind of file, and for most kinds what it holds. xFitter's files are read together."""
    suffix = Path(path).suffix.lower()
    folder = Path(path).parent
    if suffix not in (*DOCUMENT_SUFFIXES, *WORKBOOK_SUFFIXES, ".gz") and os.path.isfile(path):  # noqa: PTH113
        if suffix in _TABLE_SUFFIXES:
            content = read_bytes(path, MAX_TABLE_MEGABYTES, "a table")
        else:
            content = read_bytes(path, MAX_JSON_MEGABYTES, "JSON")
        if xfitter.SIGNATURE.search(content):
            return "xfitter", None
        if convino.SIGNATURE.search(content):
            return "combination", self_contained(convino.from_convino(Path(path), on_file), folder, {})
    if suffix in _TABLE_SUFFIXES:
        # Only here: every command loads this module, and the table reader is slow to import.
        from pyhf_gvm.combination.tables.translation import from_table

        sheets = read_sheets(path) if suffix in WORKBOOK_SUFFIXES else {}
        sheet = next(iter(sheets.values())) if sheets else read_sheet(path)
        if is_hepdata_sheet(sheet):
            return "hepdata", columns_in_sheet(sheet)
        return "table", self_contained(
            from_table(sheet, choices.less_than, choices.value), folder, sheets, on_file
        )
    document = read_document(path)
    if is_hepdata_table(document):
        return "hepdata", columns_in_document(document)
    keys = set(document) if isinstance(document, dict) else set()
    if keys & {"channels", "observations"} or not keys & _COMBINATION_KEYS:
        return "other", document
    return "combination", self_contained(document, folder, {}, on_file)


def self_contained(
    document: Any, folder: Path, sheets: Mapping[str, Sheet], on_file: OnFile = lambda _: None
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
                    source[key] = _named_matrix(key, source[key], names, folder, sheets, on_file)
    return {**document, "sources": sources}


def _named_matrix(
    what: str, name: str, labels: list[str], folder: Path, sheets: Mapping[str, Sheet], on_file: OnFile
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
    on_file(path)
    return read_matrix(path.absolute() if str(path) == "-" else path, labels).tolist()
