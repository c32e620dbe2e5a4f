"""Make one combination from those of several files, and apply the correlations that the user states."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from pyhf_gvm.combination import spec_edits
from pyhf_gvm.combination.inputs import require_within_limits
from pyhf_gvm.combination.shifts import as_percentage
from pyhf_gvm.combination.source_entries import is_statistical, needs_matrix
from pyhf_gvm.errors import InputError, naming, some_of
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.structure import Spec

_SIZES = ("shifts", "covariance", "correlation", "relative")
_OF_ONE_FILE = ("design", "prediction", "structure", "total", "blocks", "asimov")


def merged(documents: Mapping[str, Json], correlated: Sequence[str] | None) -> Spec:
    """`documents` are by title. Sources with one name become one, uncorrelated between files."""
    parts: dict[str, dict[str, Json]] = {}
    for title, document in documents.items():
        for entry in document["sources"]:
            if parts.setdefault(entry["name"], {}).setdefault(title, entry) is not entry:
                raise InputError(f'{title}: 2 sources are named "{entry["name"]}". Rename or remove one.')
            key = next((key for key in _OF_ONE_FILE if key in entry or key in document), None)
            if key and len(documents) > 1:
                raise InputError(
                    f'{title}: a file with "{key}" cannot be combined with others. Write them as one.'
                )
    shared = [
        name for name, own in parts.items() if len(own) > 1 and not all(map(is_statistical, own.values()))
    ]
    if shared and correlated is None:
        raise InputError(
            f"several files have {some_of(shared)}, and we do not guess how they are correlated. Name those "
            "that are fully correlated with --correlated, or say --correlated none."
        )
    full = spec_edits.matches(correlated or (), parts, "source")
    # A wildcard is not meant to reach the statistical errors.
    full = [name for name in full if name in (correlated or ()) or not is_statistical({"name": name})]
    require_within_limits(sum(len(each["measurements"]) for each in documents.values()), len(parts))
    sources = []
    for name, own in parts.items():
        with naming(f'source "{name}"'):
            sources.append(_source(own, documents, is_correlated=name in full))
    notes = [note for each in documents.values() for note in each.get("notes", ())]
    if correlated is not None:
        notes.append(f"Fully correlated, as asked: {some_of(full, 10) or 'none'}.")
    return _header(documents) | {
        "measurements": _measurements(documents),
        "sources": sources,
        "notes": list(dict.fromkeys(notes)),
    }


def _header(documents: Mapping[str, Json]) -> Spec:
    """What all the files agree on."""
    first, *others = documents.values()
    header = {key: value for key, value in first.items() if all(each.get(key) == value for each in others)}
    for key in ("parameters", "derived"):
        entries = {name: value for each in documents.values() for name, value in each.get(key, {}).items()}
        if entries:
            header[key] = entries
    units = {m.get("unit", each.get("unit")) for each in documents.values() for m in each["measurements"]}
    return header | ({"unit": units.pop()} if len(units) == 1 and None not in units else {})


def _measurements(documents: Mapping[str, Json]) -> list[Json]:
    """If two files share a name, all are named after their files."""
    counts = Counter(
        name for each in documents.values() for name in {m["name"] for m in each["measurements"]}
    )
    is_prefixed = max(counts.values()) > 1
    return [
        {
            **({"unit": document["unit"]} if "unit" in document else {}),
            **m,
            "name": (f"{title}: " if is_prefixed else "") + m["name"],
        }
        for title, document in documents.items()
        for m in document["measurements"]
    ]


def _source(parts: Mapping[str, Json], documents: Mapping[str, Json], *, is_correlated: bool) -> Json:
    if len(documents) == 1 and not is_correlated:
        return next(iter(parts.values()))
    entries = {title: _with_plain_shifts(entry, documents[title]) for title, entry in parts.items()}
    settings = [
        {key: value for key, value in entry.items() if key not in _SIZES} for entry in entries.values()
    ]
    common = {key: value for each in settings for key, value in each.items()}
    for key, value in common.items():
        if key != "description" and (
            isinstance(value, list) or any(each.get(key) != value for each in settings)
        ):
            raise InputError(f'its "{key}" must be one value, and the same in every file.')
    sizes = {title: len(document["measurements"]) for title, document in documents.items()}
    shifts = [
        shift
        for title, size in sizes.items()
        for shift in (entries[title]["shifts"] if title in entries else [0] * size)
    ]
    first, *others = entries.values()
    if (
        is_correlated
        or (not needs_matrix(first) and not others)
        or not any(e.get("correlation") for e in entries.values())
    ):
        return common | {"shifts": shifts, "correlation": 1 if is_correlated else first.get("correlation", 0)}
    require_within_limits(len(shifts), 1, 1)
    matrix = np.eye(len(shifts))
    start = 0
    for title, size in sizes.items():
        own = slice(start, start + size)
        start += size
        matrix[own, own] = spec_edits.correlation_matrix(entries.get(title, {}), size)
    return common | {"shifts": shifts, "correlation": matrix.tolist()}


def _with_plain_shifts(entry: Json, document: Json) -> Json:
    """In a form that does not depend on the rest of its file."""
    entry = spec_edits.as_shifts(entry)
    size = len(document["measurements"])
    correlation = entry.get("correlation")
    if len(entry.get("shifts", ())) != size or (isinstance(correlation, list) and len(correlation) != size):
        raise InputError(
            f"it needs a shift, and a row of any matrix, for each of its file's {size} measurements."
        )
    shifts = list(map(as_percentage, entry["shifts"])) if entry.get("relative") else entry["shifts"]
    return {
        **({"shifts_at": document["shifts_at"]} if document.get("shifts_at", "fitted") != "fitted" else {}),
        **entry,
        "shifts": shifts,
    }
