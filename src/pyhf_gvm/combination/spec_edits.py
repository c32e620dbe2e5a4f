"""Edits to a combination's spec. They share what they do not change."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.errors import InputError, near_misses
from pyhf_gvm.files.matrices import square_matrix
from pyhf_gvm.linalg.factorisation import standardised
from pyhf_gvm.spec.names import Patterns, as_list, matching
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.validation import validate_document

_SCALE_KEYS = {"epsilon", "samples", "independent"}


def matches(patterns: Patterns, names: Collection[str], what: str) -> list[str]:
    """The names that these names or wildcards stand for. Each must match something."""
    found: list[str] = []
    for pattern in as_list(patterns):
        if not isinstance(pattern, str):
            raise InputError(f"{pattern!r} is not the name of a {what}. Give text.")
        if not (matched := [pattern] if pattern in names else matching(pattern, names)):
            hint = near_misses(pattern, names) or f" The {what}s are: {', '.join(list(names)[:30])}."
            raise InputError(f'"{pattern}" matches no {what}.{hint}')
        found += matched
    return list(dict.fromkeys(found))


def check_settings(spec: Json, name: str, settings: Json) -> None:
    """Hold new settings for a source to the schema, without going through the whole spec again."""
    stub = {"measurements": spec["measurements"][:1], "sources": [{**settings, "name": name}]}
    validate_document(stub, "combination")


def scale_settings(choice: Any, independent: bool | None) -> dict[str, Any]:
    """The keys of a source that one value of `with_epsilon` sets."""
    settings = dict(choice) if isinstance(choice, Mapping) else {"epsilon": choice}
    if not settings.keys() & {"epsilon", "samples"} or settings.keys() - _SCALE_KEYS:
        raise InputError(f'{choice} must have "epsilon" or "samples", and may have "independent".')
    return settings if independent is None else {"independent": independent} | settings


def with_scale(entry: Json, settings: Json) -> Json:
    """The source with another ε. It keeps its choice of scales, unless it gets a list."""
    replaced = {"epsilon", "samples", *(["independent"] if isinstance(settings.get("epsilon"), list) else [])}
    return {key: value for key, value in entry.items() if key not in replaced} | dict(settings)


def as_shifts(entry: Json) -> Json:
    """The source with shifts and a correlation, if it has a covariance."""
    if "covariance" not in entry:
        return entry
    widths, correlation = standardised(square_matrix(entry["covariance"]))
    rest = {key: value for key, value in entry.items() if key != "covariance"}
    return rest | {"shifts": widths.tolist(), "correlation": correlation.tolist()}


def correlation_matrix(entry: Json, size: int) -> Array:
    """For a source with shifts."""
    written = entry.get("correlation", 0)
    matrix = square_matrix(written) if isinstance(written, list) else np.full((size, size), float(written))
    np.fill_diagonal(matrix, 1.0)
    return matrix


def correlated(
    entry: Json, size: int, correlation: Any, between: list[list[int]] | None, keep_scales: bool
) -> Json:
    """The source with another correlation: throughout, or only between two sets of measurements."""
    if "total" in entry:
        raise InputError("it is the rest of a total, so its correlation follows from the other sources.")
    entry = as_shifts(entry)
    if keep_scales and correlation == 0 and "structure" not in entry and not entry.get("independent"):
        labels = entry.get("blocks", range(size))
        joined = {labels[index] for side in between or [list(range(size))] for index in side}
        entry = {**entry, "blocks": [min(joined, key=str) if label in joined else label for label in labels]}
    if between is None:
        return {**entry, "correlation": correlation}
    if isinstance(correlation, list | str):
        raise InputError("a correlation between two sets of measurements is one number, not a matrix.")
    matrix = correlation_matrix(entry, size)
    one, other = between
    matrix[np.ix_(one, other)] = matrix[np.ix_(other, one)] = correlation
    np.fill_diagonal(matrix, 1.0)
    return {**entry, "correlation": matrix.tolist()}


def restricted(spec: Json, kept: Sequence[int]) -> dict[str, Any]:
    """The spec with these measurements only."""

    def picked(items: Sequence[Any]) -> list[Any]:
        return [items[index] for index in kept]

    sources = []
    for entry in map(dict, spec["sources"]):
        for key in ("correlation", "covariance", "total"):
            if isinstance(entry.get(key), list):
                entry[key] = square_matrix(entry[key])[np.ix_(kept, kept)].tolist()
        entry |= {key: picked(entry[key]) for key in ("shifts", "blocks") if key in entry}
        if "structure" in entry:
            entry["structure"] = {control: picked(row) for control, row in entry["structure"].items()}
        elif isinstance(entry.get("epsilon"), list):
            entry["epsilon"] = picked(entry["epsilon"])
        sources.append(entry)
    design = {"design": {name: picked(c) for name, c in spec["design"].items()}} if "design" in spec else {}
    return {**spec, **design, "measurements": picked(spec["measurements"]), "sources": sources}
