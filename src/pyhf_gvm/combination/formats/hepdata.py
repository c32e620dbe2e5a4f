"""Translate columns of HEPData tables into our format. Measurements of one bin are averaged."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pyhf_gvm.combination import spec_edits
from pyhf_gvm.combination.formats.choices import Choices, named_by
from pyhf_gvm.combination.shifts import as_percentage
from pyhf_gvm.combination.source_entries import is_statistical
from pyhf_gvm.combination.tables.headings import ANY_ERROR, STATISTICAL, SYSTEMATIC, TOTAL, words_of
from pyhf_gvm.errors import InputError, naming, some_of
from pyhf_gvm.files.hepdata_columns import Change, Column, Place, Point
from pyhf_gvm.spec.structure import Spec

_TOTAL_TOLERANCE = 0.15
"""For a total and its parts, each printed to one or two digits."""
_TELLING_POINTS = 5
"""With so many, the numbers alone show that a label with "total" among other words is a sum."""


def from_hepdata(tables: Mapping[str, Sequence[Column]], choices: Choices) -> dict[str, Spec]:
    """From the columns of each file, a combination for each that is picked, under a short title."""
    picked = _with_one_spelling(_picked(tables, choices.columns))
    labels = list(dict.fromkeys(label for each in picked.values() for p in each.points for label in p.errors))
    for patterns in (choices.correlated_bins, choices.ignore):
        spec_edits.matches(patterns, labels, "error label")
    first = next(iter(picked.values()))
    documents = {}
    for title, column in picked.items():
        with naming(f'column "{title}"'):
            if len(column.axes) != len(first.axes) or _units(column) != _units(first):
                raise InputError(
                    f"it is binned in {', '.join(column.axes) or 'nothing'}, but the first column in "
                    f"{', '.join(first.axes) or 'nothing'}. Bins can be matched only on the same axes and "
                    "units."
                )
            documents[title] = _document(title, column, first, choices)
    open_labels = dict.fromkeys(
        entry["name"] for each in documents.values() for entry in each["sources"] if not is_statistical(entry)
    )
    if choices.correlated is None and open_labels and sum(len(each.points) for each in picked.values()) > 1:
        raise InputError(
            f"HEPData does not say how errors are correlated, and we do not guess. These need it: "
            f"{some_of(list(map(repr, open_labels)), 30)}. Name those that are fully correlated "
            "across all bins and tables with --correlated, or within each column with --correlated-bins. Any "
            "others are then uncorrelated; if all are, say --correlated none."
        )
    return documents


def _with_one_spelling(columns: Mapping[str, Column]) -> dict[str, Column]:
    """Labels that differ between columns only in case and spaces are one error."""
    spellings: dict[str, str] = {}
    respelt = {}
    for title, column in columns.items():
        own = {label: "".join(label.casefold().split()) for point in column.points for label in point.errors}
        counts = Counter(own.values())
        new = {
            label: spellings.setdefault(key, label) if counts[key] == 1 else label
            for label, key in own.items()
        }
        points = [
            p._replace(errors={new[label]: each for label, each in p.errors.items()}) for p in column.points
        ]
        respelt[title] = column._replace(points=points)
    return respelt


def _units(column: Column) -> list[str]:
    return [axis.partition(" [")[2].casefold() for axis in column.axes]


def _picked(tables: Mapping[str, Sequence[Column]], patterns: Sequence[str]) -> dict[str, Column]:
    picked = {}
    unused = set(patterns)
    stems = Counter(Path(file).stem for file in tables)
    for file, columns in tables.items():
        named = dict(zip(_distinct_names(columns), columns, strict=True))
        numbered = {str(number): name for number, name in enumerate(named, 1)}
        found = {p: [numbered[p]] if p in numbered else named_by([p], named) for p in patterns}
        unused -= {pattern for pattern, names in found.items() if names}
        chosen = [name for name in named if len(named) == 1 or any(name in names for names in found.values())]
        listing = "; ".join(f'{number}: "{name}"' for number, name in numbered.items())
        with naming(file):
            if not any(point.errors for column in columns for point in column.points):
                raise InputError("this HEPData table has no errors, so it holds no measurements to combine.")
            if not chosen:
                raise InputError(
                    f"it has {len(named)} columns. Pick those to combine with --column. {listing}."
                )
        stem = Path(file).stem if stems[Path(file).stem] == 1 else file
        for name in chosen:
            if len(chosen) == 1:
                picked[stem] = named[name]
            else:
                picked[name if len(tables) == 1 else f"{stem} {name}"] = named[name]
    if unused:
        raise InputError(f'"{min(unused)}" matches no column. The last table has {listing}.')
    return picked


def _distinct_names(columns: Sequence[Column]) -> list[str]:
    """Columns with one heading differ in their qualifiers."""
    names = []
    for column in columns:
        alike = [other for other in columns if other.name == column.name]
        telling = [q for q in column.qualifiers if any(q not in other.qualifiers for other in alike)]
        names.append(column.name + (f" ({', '.join(telling)})" if telling else ""))
    return [name + (f" #{number}" if names.count(name) > 1 else "") for number, name in enumerate(names, 1)]


def _document(title: str, column: Column, first: Column, choices: Choices) -> Spec:
    """Observables are named after the `first` column's axes."""
    points = column.points
    notes: list[str] = []
    if not points:
        raise InputError("it has no values.")
    labels = list(dict.fromkeys(label for point in points for label in point.errors))
    ignored, within = (named_by(patterns, labels) for patterns in (choices.ignore, choices.correlated_bins))
    if ignored:
        notes.append(f"Ignored as asked: {some_of(ignored)}.")
    labels = _without_totals([label for label in labels if label not in ignored], points, notes)
    if not labels:
        raise InputError("it has no errors.")
    sources = []
    for label in labels:
        is_correlated = label in within or bool(named_by(choices.correlated or (), [label]))
        shifts = [_shift(point, label, is_correlated, notes) for point in points]
        sources.append({"name": label, "shifts": shifts} | ({"correlation": 1} if label in within else {}))
    # Older records write units in capitals.
    unit = first.unit if str(column.unit).casefold() == str(first.unit).casefold() else column.unit
    measurements = [_measurement(title, point, first, unit) for point in points]
    if not column.axes and len(points) > 1:
        raise InputError("it has several rows, but no independent variable to tell them apart.")
    document: Spec = {
        "measurements": measurements,
        "sources": sources,
        "notes": list(dict.fromkeys(notes)),
    }
    if column.name:
        document["name"] = column.name
    return document | ({"x_label": first.axes[0]} if len(first.axes) == 1 else {})


def _measurement(title: str, point: Point, first: Column, unit: str | None) -> Spec:
    places = zip(first.axes, point.places, strict=True)
    observable = (
        ", ".join(_shown(axis.partition(" [")[0], place) for axis, place in places) or first.name or "mu"
    )
    entry = {
        "name": f"{title}: {observable}",
        "value": point.value,
        "observable": observable,
        "experiment": title,
    }
    if len(point.places) == 1 and not isinstance(x := point.places[0], str) and np.isfinite(x).all():
        entry["x"] = list(x) if isinstance(x, tuple) else x
    return entry | ({"unit": unit} if unit else {})


def _shown(axis: str, place: Place) -> str:
    if isinstance(place, str):
        return place
    return f"{axis} " + " to ".join(f"{end:.10g}" for end in np.ravel(place))


def _absolute(change: Change, value: float) -> float:
    return float(change[:-1]) / 100 * value if isinstance(change, str) else change


def _shift(point: Point, label: str, is_correlated: bool, notes: list[str]) -> Any:
    written = point.errors.get(label, (0.0, 0.0))
    is_percentage = all(isinstance(side, str) or not side for side in written)
    up, down = (_absolute(side, 1 if is_percentage else point.value) for side in written)
    if up * down > 0:
        rule = "(up − down)/2" if is_correlated else "a one-sided error, the larger of the two"
        notes.append(f'Where both sides of "{label}" have one sign, it counts as {rule}.')
        up, down = ((up - down) / 2, (down - up) / 2) if is_correlated else (max(up, down, key=abs), 0.0)
    shift = up if up == -down else {"up": up, "down": down}
    return as_percentage(shift) if is_percentage else shift


def _without_totals(labels: list[str], points: Sequence[Point], notes: list[str]) -> list[str]:
    """A total beside its own parts would count them twice. Its label and its numbers must both say so."""
    sizes = {
        label: np.array(
            [max(abs(_absolute(side, p.value)) for side in p.errors.get(label, [0.0])) for p in points]
        )
        for label in labels
    }
    totals = [label for label in labels if {"total", "tot"} & set(words_of(label))]
    kept = list(labels)
    # The narrower ones first: one that is no sum may be a part of the next.
    for total in sorted(totals, key=lambda label: sizes[label].sum()):
        words = set(words_of(total))
        is_systematic = not words.isdisjoint(SYSTEMATIC)
        inside = [
            label
            for label in kept
            if label != total and not (is_systematic and is_statistical({"name": label}))
        ]
        summed = np.sqrt(sum(sizes[label] ** 2 for label in inside))
        # "JET_EtaIntercalibration_TotalStat" can be close to the sum of others only by chance.
        is_plain = words <= ANY_ERROR | TOTAL | {"exp", "experimental"}
        agrees = np.abs(summed - sizes[total]) <= _TOTAL_TOLERANCE * sizes[total]
        if inside and agrees.mean() >= 0.8 and (is_plain or len(points) >= _TELLING_POINTS):
            notes.append(f'"{total}" is the sum in quadrature of {some_of(inside)}, so it is left out.')
            kept.remove(total)
        elif is_plain and words.isdisjoint(STATISTICAL) and any(label not in totals for label in inside):
            raise InputError(
                f'"{total}" is named like a total, but is not the sum in quadrature of {some_of(inside)}. '
                "Leave it, or its parts, out with --ignore."
            )
    return kept
