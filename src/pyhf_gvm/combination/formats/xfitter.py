"""Translate xFitter's and HAverager's data files, and their steering file, into our format.

Neither has a specification; this follows their sources. Errors of one name are fully correlated across points
and files, and points with the same reaction and bins are averaged.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.combination.formats.xfitter_steering import Steering
from pyhf_gvm.combination.inputs import require_within_limits
from pyhf_gvm.combination.shifts import as_percentage
from pyhf_gvm.errors import InputError, naming, some_of
from pyhf_gvm.files.namelists import fortran_number, namelists_in
from pyhf_gvm.files.sheets import read_text
from pyhf_gvm.spec.structure import Spec
from pyhf_gvm.spec.validation import require_known

SIGNATURE = re.compile(rb"(?im)(?:^|\r)(?:\xef\xbb\xbf)?[ \t]*&(?:data|infiles|systematics)\b")

_UNCORRELATED = ("stat", "stat const", "uncor", "uncor const")
_COLUMN_TYPES = ("bin", "sigma", "error", "dummy", "flag")
_READ = {
    "name",
    "ndata",
    "ncolumn",
    "columntype",
    "columnname",
    "reaction",
    "percent",
    "systscales",
    "forceadditive",
}
_FOR_THEORY = ("indexdataset", "term", "theor", "ntheor", "ninfo", "datainfo", "cinfo", "nkfactor", "kfactor")


class _Shifts(NamedTuple):
    sizes: Array
    is_percent: bool


class _DataSet(NamedTuple):
    name: str
    reaction: str
    quantity: str
    bins: list[tuple[str, Array]]
    values: Array
    errors: dict[str, _Shifts]
    is_additive: bool
    """Whether its correlated errors stay as they are, whatever each source says."""


def from_xfitter(paths: Sequence[Path], on_file: Callable[[Path], None]) -> Spec:
    """A steering file brings the data files that it lists, unless some are given beside it."""
    steering = Steering()
    data_files, listed = [], []
    for path in paths:
        with naming(path):
            lists = namelists_in(read_text(path))
            if any(each.name == "data" for each in lists):
                data_files.append(path)
            else:
                listed += [path.parent / name for name in steering.read(lists)]
    sets = []
    for path in data_files or listed:
        if not data_files:
            on_file(path)
        with naming(path):
            sets.append(_data_set(read_text(path), path, steering))
    with naming(paths[0]):
        if not sets:
            raise InputError("it lists no InputFileNames. Give the data files beside it.")
        require_within_limits(
            sum(len(each.values) for each in sets), len({n for s in sets for n in s.errors})
        )
        document = {"sources": _sources(sets, steering), "notes": steering.notes} | steering.header
        if len({each.quantity for each in sets}) == 1:
            document |= {"name": sets[0].quantity}
        return document | _measurements(sets)


def _data_set(text: str, path: Path, steering: Steering) -> _DataSet:
    lists = namelists_in(text)
    if len(headers := [each for each in lists if each.name == "data"]) != 1:
        raise InputError(f"it has {len(headers)} &Data blocks, but a data file has one.")
    header = headers[0].values
    if unknown := [key for key in header if key not in _READ and not key.startswith(_FOR_THEORY)]:
        raise InputError(
            f'the key "{unknown[0]}" of &Data is not supported. Remove it, if it changes no datum.'
        )
    width = headers[0].count_of("ncolumn")
    types = [each.lower() for each in header.get("columntype", ())]
    names = header.get("columnname", [])
    for key, listed in (("ColumnType", types), ("ColumnName", names)):
        if len(listed) < width or not all(listed[:width]):
            raise InputError(f"NColumn is {width}, but {key} has {sum(map(bool, listed))} entries.")
    types = types[:width]
    if "theory" in types:
        raise InputError(
            "it is a file of predictions, with a column of type 'Theory', and holds no measurements."
        )
    require_known("ColumnType", types, _COLUMN_TYPES)
    if types.count("sigma") != 1:
        raise InputError(f"it has {types.count('sigma')} columns of type 'Sigma', but needs one.")
    table, surplus = _table(text, lists[-1].end, headers[0].count_of("ndata"), width)
    steering.notes += [f"{path.name} has {what}. They are skipped, as xFitter does." for what in surplus]
    table = table[table[:, types.index("flag")] != 0] if "flag" in types else table
    values = table[:, types.index("sigma")]
    of_errors = [place for place, kind in enumerate(types) if kind == "error"]
    used = {
        number: place
        for number, place in enumerate(of_errors)
        if names[place].lower() != "total" and "ignore" not in names[place].lower()
    }
    percent = dict(enumerate(headers[0].flags("percent")))
    # xFitter leaves the rest unset, which is false. After a true, that may not be what was meant.
    if used.keys() - percent.keys() and (any(percent.values()) or not percent):
        raise InputError(
            f"Percent has {len(percent)} entries for {len(of_errors)} error columns. Give one each."
        )
    factors = dict(enumerate(headers[0].numbers("systscales", 1.0)))
    columns = [
        (
            _name_of(names[place], steering),
            table[:, place] * factors.get(number, 1),
            percent.get(number, False),
        )
        for number, place in used.items()
    ]
    is_additive = any(headers[0].flags("forceadditive"))
    bins = [(names[place], table[:, place]) for place, kind in enumerate(types) if kind == "bin"]
    title, reaction = (" ".join(header.get(key, ())) for key in ("name", "reaction"))
    errors = _errors(columns, values)
    return _DataSet(
        title or path.stem, reaction, names[types.index("sigma")], bins, values, errors, is_additive
    )


def _name_of(written: str, steering: Steering) -> str:
    """With any sign of a pair. An uncorrelated error that is additive is called "const", as in xFitter."""
    name = written.lower() if written.lower() in _UNCORRELATED else written
    if _is_uncorrelated(name.partition(":")[0]):
        return name.replace(":A", " const").partition(":")[0]
    return steering.add_source(written) + (written[-1] if written.endswith(("+", "-")) else "")


def _is_uncorrelated(name: str) -> bool:
    return "uncor" in name or name in _UNCORRELATED


def _table(text: str, start: int, rows: int, width: int) -> tuple[Array, list[str]]:
    """The first points, and what is left over. HAverager lets a point run over several lines."""
    table: list[list[float]] = []
    surplus = {}
    for line_number, line in enumerate(text[start:].split("\n"), text.count("\n", 0, start) + 1):
        cells = line.partition("!")[0].replace(", ", " ").split()
        if not cells or cells[0].startswith(("*", "#")):
            continue
        if not table or len(table[-1]) == width:
            if len(table) == rows:
                surplus[f"lines after its NData = {rows} points"] = True
                break
            if len(cells) > width:
                surplus[f"numbers after its NColumn = {width} columns"] = True
            table.append([])
            cells = cells[:width]
        with naming(f"line {line_number}"):
            try:
                table[-1] += list(map(float, cells))
            except ValueError:
                table[-1] += map(fortran_number, cells)
            if len(table[-1]) > width or not all(map(math.isfinite, table[-1])):
                raise InputError(
                    f"a point must have {width} finite numbers, as NColumn says. Check this one and the last."
                )
    if len(table) != rows or not rows or len(table[-1]) != width:
        raise InputError(f"NData is {rows}, but there are {sum(map(len, table)) / width:.4g} points.")
    return np.array(table), list(surplus)


def _errors(columns: Sequence[tuple[str, Array, bool]], values: Array) -> dict[str, _Shifts]:
    """Uncorrelated columns of one name add in quadrature, and "name+" and "name-" make a pair."""
    grouped: dict[str, list[tuple[str, Array, bool]]] = {}
    for column in columns:
        grouped.setdefault(column[0].rstrip("+-") or column[0], []).append(column)
    errors = {}
    for name, own in grouped.items():
        is_percent = all(flag for *_, flag in own)
        sizes = [size * (values / 100 if flag and not is_percent else 1) for _, size, flag in own]
        sides = [written.removeprefix(name) for written, *_ in own]
        if _is_uncorrelated(name):
            up = np.hypot.reduce([np.zeros(len(values)), *sizes])
        elif sorted(sides) == ["+", "-"]:
            up = (sizes[sides.index("+")] - sizes[sides.index("-")]) / 2
        elif sides == [""]:
            up = sizes[0]
        else:
            raise InputError(
                f'the error "{name}" has the columns {some_of([each[0] for each in own])}. It needs one, or '
                '"+" and "-".'
            )
        errors[name] = _Shifts(up, is_percent)
    return errors


def _measurements(sets: Sequence[_DataSet]) -> Spec:
    """Observables are named after whatever differs between points."""
    axes: dict[tuple[str, int], set[float]] = {}
    titles: dict[str, list[str]] = {}
    for each in sets:
        if len(titles.setdefault(each.reaction, [title for title, _ in each.bins])) != len(each.bins):
            raise InputError(
                f'"{each.name}" has another number of bin columns than its reaction has elsewhere.'
            )
        for place, (_, column) in enumerate(each.bins):
            axes.setdefault((each.reaction, place), set()).update(column.tolist())
    varying = [axis for axis, values in axes.items() if len(values) > 1]
    measurements = []
    taken: Counter[str] = Counter()
    has_one_axis = len(varying) == len(titles) == 1
    for each in sets:
        own = [
            (titles[each.reaction][i], c)
            for i, (_, c) in enumerate(each.bins)
            if (each.reaction, i) in varying
        ]
        for row, value in enumerate(each.values.tolist()):
            places = [f"{title} {column[row]:.10g}" for title, column in own]
            observable = (
                ", ".join(([each.reaction] if len(titles) > 1 else []) + places) or each.reaction or "mu"
            )
            name = f"{each.name}: {observable}"
            taken[name] += 1
            entry = {
                "name": name + (f" ({taken[name]})" if taken[name] > 1 else ""),
                "value": value,
                "observable": observable,
            }
            if has_one_axis:
                entry["x"] = float(own[0][1][row])
            measurements.append(entry | {"experiment": each.name})
    return {"measurements": measurements} | ({"x_label": own[0][0]} if has_one_axis else {})


def _sources(sets: Sequence[_DataSet], steering: Steering) -> list[Spec]:
    names = dict.fromkeys(name for each in sets for name in each.errors)
    require_known("source", (name for name, own in steering.sources.items() if "epsilon" in own), names)
    sources = []
    for name in names:
        is_correlated = not _is_uncorrelated(name)
        settings = steering.settings_of(name, is_correlated=is_correlated)
        shifts: list[Any] = []
        for each in sets:
            sizes, is_percent = each.errors.get(name, _Shifts(np.zeros(len(each.values)), False))
            sizes = sizes * steering.factors.get(name, 1.0)
            if each.is_additive and is_correlated:
                shifts += (sizes * (each.values / 100 if is_percent else 1)).tolist()
            elif is_percent:
                shifts += [f"{size!r}%" if size else size for size in sizes.tolist()]
            elif settings.get("shifts_at") in ("fitted", "poisson"):
                shifts += map(as_percentage, sizes.tolist(), each.values.tolist(), strict=True)
            else:
                shifts += sizes.tolist()
        # That is our default, which --shifts-at can then still change.
        settings = {key: value for key, value in settings.items() if value != "fitted"}
        sources.append({"name": name, "shifts": shifts, "correlation": int(is_correlated)} | settings)
    return sources
