"""Grids in files: a finished table, and the checkpoint from which a killed run resumes."""

import json
import math
import os
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.files.documents import MAX_JSON_MEGABYTES, read_document
from pyhf_gvm.files.reading import FilePath, display_name, read_bytes
from pyhf_gvm.files.writing import write_whole
from pyhf_gvm.results.grids import Grid, GridPoint
from pyhf_gvm.spec.validation import validate_document

_CHECKPOINT = b'{"format": "pyhf-gvm-checkpoint-1", '


def read_grid(path: FilePath) -> Grid:
    """Read the table that ``pyhf-gvm grid`` wrote as JSON.

    Parameters
    ----------
    path : str or path
        The file.

    Returns
    -------
    Grid
        The same result as `grid` gives, to plot or to publish.

    Raises
    ------
    InputError
        If the file cannot be read, or is not such a table.

    Examples
    --------
    >>> import subprocess
    >>> import pyhf_gvm as gvm
    >>> inputs = [gvm.examples.path(f"pipeline/{name}.json") for name in ("BkgOnly", "patchset")]
    >>> _ = subprocess.run(["pyhf-gvm", "--quiet", "grid", *inputs, "-o", "grid.json"], check=True)
    >>> len(gvm.infer.read_grid("grid.json").points)
    12
    """
    with naming(display_name(path)):
        return grid_in(read_document(path))


def grid_in(document: Any) -> Grid:
    """Check the content of a grid's file."""
    if not isinstance(document, dict) or "points" not in document:
        raise InputError('this is not the output of `pyhf-gvm grid`: it has no "points".')
    validate_document(document, "grid")
    points = tuple(map(_point, document["points"]))
    for point in points:
        if len(point.values) != len(document["labels"]):
            raise InputError(f'point "{point.name}" needs one of "values" for each of "labels".')
    stored = {each.name: document[each.name] for each in fields(Grid) if each.name in document}
    stored |= {"labels": tuple(document["labels"]), "points": points}
    return Grid(**stored)


def _point(stored: dict[str, Any]) -> GridPoint:
    if stored["error"] is None and None in (stored["observed"], stored["expected"]):
        raise InputError(f'point "{stored["name"]}" has neither its numbers nor an error.')
    lists: dict[str, Any] = {key: tuple(value) for key, value in stored.items() if isinstance(value, list)}
    lists.pop("doubts", None)
    if stored["expected"] is not None:
        lists["expected"] = tuple(math.inf if value is None else value for value in stored["expected"])
    return replace(GridPoint(**stored), **lists)


def open_checkpoint(path: FilePath, fingerprint: str) -> dict[str, GridPoint]:
    """The points in a checkpoint, by name: a header line, then a line for each. A new one is started."""
    header = _CHECKPOINT + f'"fingerprint": "{fingerprint}"}}\n'.encode()
    with naming(path):
        content = read_bytes(path, MAX_JSON_MEGABYTES, "a checkpoint") if Path(path).exists() else b""
        if content and not content.startswith(_CHECKPOINT):
            raise InputError("this is not a grid's checkpoint. Name another file.")
        # A kill can cut the last line short.
        lines = content.split(b"\n")[1:-1]
        if lines and not content.startswith(header):
            raise InputError(
                "this checkpoint is of a run with other inputs, settings or version. "
                "Repeat that run to finish it, or delete the file to start afresh."
            )
        points = [_point_on_line(line, number) for number, line in enumerate(lines, start=2)]
    write_whole(path, header + b"".join(line + b"\n" for line in lines))
    return {point.name: point for point in points}


def _point_on_line(line: bytes, number: int) -> GridPoint:
    try:
        stored = json.loads(line)
        validate_document(stored, "grid-point")
        return _point(stored)
    except ValueError, RecursionError:
        raise InputError(
            f"line {number} is damaged. Delete it, and its point will be computed again."
        ) from None


def append_point(path: FilePath, point: GridPoint) -> None:
    """Add a finished point to a checkpoint, and see it onto the disk."""
    expected = [None if math.isinf(value) else value for value in point.expected or ()]
    try:
        with Path(path).open("ab") as stream:
            stream.write(json.dumps(asdict(point) | {"expected": expected}).encode() + b"\n")
            stream.flush()
            os.fsync(stream.fileno())
    except OSError as error:
        raise InputError(f"{path}: the file cannot be written: {error.strerror or error}.") from None
