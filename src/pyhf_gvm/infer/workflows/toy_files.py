"""Toys as JSON files, so that batch jobs can each draw a shard of a run."""

import math
from dataclasses import fields
from typing import Any

import numpy as np

from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.files.documents import read_document
from pyhf_gvm.files.reading import FilePath, display_name
from pyhf_gvm.files.writing import write_json
from pyhf_gvm.results.hypotheses import ToySet
from pyhf_gvm.spec.validation import validate_document

_FORMAT = "pyhf-gvm-toys-1"
_STATISTICS = ("tested", "alternative")
_LONG_LISTS = ("numbers", *_STATISTICS)


def write_toys(path: FilePath, toys: ToySet) -> None:
    """Store toys in a JSON file, as ``pyhf-gvm toys`` does.

    Parameters
    ----------
    path : str or path
        The file. It is replaced only once the new content is complete.
    toys : ToySet
        From `toys` or `merge_toys`.

    Raises
    ------
    InputError
        If the file cannot be written.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> gvm.infer.write_toys("toys.json", gvm.infer.toys(1.0, data, model, ntoys=100, seed=1))
    """
    write_json(path, toy_document(toys))


def read_toys(path: FilePath) -> ToySet:
    """Read the toys that `write_toys` or ``pyhf-gvm toys`` stored.

    Parameters
    ----------
    path : str or path
        The file.

    Returns
    -------
    ToySet
        The toys, for `merge_toys` or `toy_result`.

    Raises
    ------
    InputError
        If the file cannot be read, or is not a toy file.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> gvm.infer.write_toys("toys.json", gvm.infer.toys(1.0, data, model, ntoys=100, seed=1))
    >>> gvm.infer.read_toys("toys.json").ntoys
    100
    """
    document = read_document(path)
    with naming(display_name(path)):
        return toys_in(document)


def toy_document(toys: ToySet) -> dict[str, Any]:
    """The content of a toy file. A failed fit is null."""
    document = {"format": _FORMAT} | {each.name: getattr(toys, each.name) for each in fields(toys)}
    for key in _STATISTICS:
        document[key] = [None if math.isnan(value) else value for value in getattr(toys, key).tolist()]
    return document | {"numbers": [int(number) for number in toys.numbers], "at_bound": list(toys.at_bound)}


def toys_in(document: Any) -> ToySet:
    """Check the content of a toy file."""
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise InputError(
            f'this is not a toy file, which has "format": "{_FORMAT}". `pyhf-gvm toys` writes them.'
        )
    # The schema validator would take seconds over the long lists, so they are checked here.
    emptied: dict[str, list[Any]] = {key: [] for key in _LONG_LISTS if isinstance(document.get(key), list)}
    validate_document(document | emptied, "toys")
    numbers = document["numbers"]
    if any(type(number) is not int or not 0 <= number < document["ntoys"] for number in numbers):
        raise InputError('"numbers" must be whole numbers from 0, and below "ntoys".')
    if len(set(numbers)) < len(numbers):
        raise InputError('"numbers" lists a toy twice.')
    for key in _STATISTICS:
        values = document[key]
        if len(values) != len(numbers) or not set(map(type, values)) <= {int, float, type(None)}:
            raise InputError(f'"{key}" must hold a number, or null, for each of the {len(numbers)} toys.')
    stored = {each.name: document[each.name] for each in fields(ToySet) if each.name in document}
    stored |= {key: np.array(document[key], dtype=float) for key in _STATISTICS}
    stored |= {"numbers": tuple(numbers), "at_bound": tuple(document["at_bound"])}
    return ToySet(**stored)
