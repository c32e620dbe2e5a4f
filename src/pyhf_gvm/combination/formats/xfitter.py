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
from pyhf_gvm.combination.inputs import require_within_limits
from pyhf_gvm.errors import InputError, naming, some_of
from pyhf_gvm.files.namelists import Namelist, namelists_in
from pyhf_gvm.files.numbers import Notation
from pyhf_gvm.files.sheets import read_text
from pyhf_gvm.spec.structure import Spec
from pyhf_gvm.spec.validation import require_known

SIGNATURE = re.compile(rb"(?im)(?:^|\r)(?:\xef\xbb\xbf)?[ \t]*&(?:data|infiles|systematics)\b")

_UNCORRELATED = ("stat", "stat const", "uncor", "uncor const")
_COLUMN_TYPES = ("bin", "sigma", "error", "dummy", "flag")
_READ = {"name", "ndata", "ncolumn", "columntype", "columnname", "reaction", "percent"}
_FOR_THEORY = ("indexdataset", "term", "theor", "ninfo", "datainfo", "cinfo", "nkfactor", "kfactor")
_MODIFIERS = {"A": {"shifts_at": "measured"}, "M": {}, "N": {}, "E": {}, "C": {}}
"""Additive and multiplicative; the others only say how xFitter itself minimises."""

Settings = dict[str, dict[str, Any]]
"""Keys of our format, by source."""


class _Shifts(NamedTuple):
    sizes: Array
    is_percent: bool


class _DataSet(NamedTuple):
    name: str
    reaction: str
    quantity: str
    bins: dict[str, Array]
    values: Array
    errors: dict[str, _Shifts]


def from_xfitter(paths: Sequence[Path], on_file: Callable[[Path], None]) -> Spec:
    """A steering file brings the data files that it lists, unless some are given beside it."""
    sets: list[_DataSet] = []
    settings: Settings = {}
    document: Spec = {}
    listed: list[Path] = []
    for path in paths:
        with naming(path):
            text = read_text(path)
            lists = namelists_in(text)
            if any(each.name == "data" for each in lists):
                sets.append(_data_set(text, lists, path, settings))
            else:
                document |= _steering(lists, settings)
                listed += [
                    path.parent / name for each in lists for name in each.values.get("inputfilenames", ())
                ]
    if not sets:
        for path in listed:
            on_file(path)
            with naming(path):
                text = read_text(path)
                sets.append(_data_set(text, namelists_in(text), path, settings))
    with naming(paths[0]):
        if not sets:
            raise InputError("it lists no InputFileNames. Give the data files beside it.")
        require_within_limits(
            sum(len(each.values) for each in sets), len({n for s in sets for n in s.errors})
        )
        if len({each.quantity for each in sets}) == 1:
            document |= {"name": sets[0].quantity}
        return document | _measurements(sets) | {"sources": _sources(sets, settings)}


def _steering(lists: Sequence[Namelist], settings: Settings) -> Spec:
    stated = {
        key: [each for each in values if each] for found in lists for key, values in found.values.items()
    }
    for found in lists:
        if names := found.values.get("inputfilenames"):
            # xFitter reads only so many of those that are listed.
            del names[_count(found, "ninputfiles", len(names)) :]
    if stated.get("corrfilenames") and stated.get("ncorrfiles") != ["0"]:
        raise InputError("CorrFileNames is not supported. Give those matrices in a combination file.")
    if [each.lower() for each in stated.get("gridtype", ())] == ["external"]:
        raise InputError("GridType 'External' is not supported: points are not moved to a common grid.")
    for written in stated.get("listofsources", ()):
        _name_of(written, settings)
    if _is_true(stated.get("fixstat", ["f"])[0], "FixStat"):
        settings.setdefault("stat", {})["shifts_at"] = "measured"
    is_additive = [each.upper() for each in stated.get("averagetype", ())] == ["ADD"]
    note = "Of the steering file, only the data files, ListOfSources, AverageType and FixStat are used."
    return {"notes": [note]} | ({"shifts_at": "measured"} if is_additive else {})


def _name_of(written: str, settings: Settings) -> str:
    """From "name:A@eps=0.7". What follows the name goes into the settings."""
    marked, _, option = written.partition("@")
    name, *modifiers = (part.strip() for part in marked.split(":"))
    name = name.lower() if name.lower() in _UNCORRELATED else name
    own: dict[str, Any] = {}
    with naming(f'source "{written}"'):
        for modifier in modifiers:
            if modifier.upper() not in _MODIFIERS:
                raise InputError(f'":{modifier}" is not supported. We read :{", :".join(_MODIFIERS)}.')
            own |= _MODIFIERS[modifier.upper()]
        key, _, value = (part.strip() for part in option.partition("="))
        if option and key.lower() != "eps":
            raise InputError(f'"@{key}" is not supported. We read "@eps=".')
        if option:
            own |= {"epsilon": _number(value)}
        earlier = settings.setdefault(name.rstrip("+-"), {}) if own else {}
        if any(earlier.setdefault(key, value) != value for key, value in own.items()):
            raise InputError("it has another eps elsewhere. Give it one.")
    return name


def _number(text: str) -> float:
    return Notation(".,").number(re.sub(r"(?<=[0-9.])[dD](?=[-+]?[0-9])", "e", text))


def _count(found: Namelist, key: str, default: int | None = None) -> int:
    written = found.values.get(key, [] if default is None else [str(default)])
    if len(written) != 1 or not re.fullmatch(r"[0-9]{1,9}", written[0]):
        raise InputError(f"{key} must be one whole number, but is {', '.join(written)[:40] or 'missing'}.")
    return int(written[0])


def _is_true(written: str, key: str) -> bool:
    if (letter := written.lstrip(".")[:1].lower()) not in ("t", "f"):
        raise InputError(f'{key} has "{written[:20]}", which is neither true nor false.')
    return letter == "t"


def _data_set(text: str, lists: Sequence[Namelist], path: Path, settings: Settings) -> _DataSet:
    if len(headers := [each for each in lists if each.name == "data"]) != 1:
        raise InputError(f"it has {len(headers)} &Data blocks, but a data file has one.")
    header = headers[0].values
    if unknown := [key for key in header if key not in _READ and not key.startswith(_FOR_THEORY)]:
        raise InputError(
            f'the key "{unknown[0]}" of &Data is not supported. Remove it, if it changes no datum.'
        )
    width = _count(headers[0], "ncolumn")
    types = [each.lower() for each in header.get("columntype", ())]
    names = header.get("columnname", [])
    for key, listed in (("ColumnType", types), ("ColumnName", names)):
        if len(listed) < width or not all(listed[:width]):
            raise InputError(f"NColumn is {width}, but {key} has {sum(map(bool, listed))} entries.")
    types = types[:width]
    require_known("ColumnType", types, _COLUMN_TYPES)
    if types.count("sigma") != 1:
        raise InputError(f"it has {types.count('sigma')} columns of type 'Sigma', but needs one.")
    table = _table(text, lists[-1].end, _count(headers[0], "ndata"), width)
    table = table[table[:, types.index("flag")] != 0] if "flag" in types else table
    values = table[:, types.index("sigma")]
    of_errors = [place for place, kind in enumerate(types) if kind == "error"]
    percent = [_is_true(each, "Percent") for each in header.get("percent", [])[: len(of_errors)]]
    if len(percent) < len(of_errors):
        raise InputError(
            f"Percent has {len(percent)} entries for {len(of_errors)} error columns. Give one each."
        )
    columns = [
        (_name_of(names[place], settings), table[:, place], is_percent)
        for place, is_percent in zip(of_errors, percent, strict=True)
        if names[place].lower() != "total" and "ignore" not in names[place].lower()
    ]
    bins = {names[place]: table[:, place] for place, kind in enumerate(types) if kind == "bin"}
    if len(bins) < types.count("bin"):
        raise InputError("two columns of type 'Bin' have one name. Rename one.")
    title, reaction = (" ".join(header.get(key, ())) for key in ("name", "reaction"))
    return _DataSet(
        title or path.stem, reaction, names[types.index("sigma")], bins, values, _errors(columns, values)
    )


def _table(text: str, start: int, rows: int, width: int) -> Array:
    """A point may run over several lines, but ends with one."""
    table: list[list[float]] = []
    for number, line in enumerate(text[start:].split("\n"), text.count("\n", 0, start) + 1):
        cells = (
            [] if line.lstrip().startswith(("*", "#")) else line.partition("!")[0].replace(", ", " ").split()
        )
        if cells and (not table or len(table[-1]) == width):
            table.append([])
        with naming(f"line {number}"):
            try:
                numbers = list(map(float, cells))
            except ValueError:
                numbers = list(map(_number, cells))
            if cells and (len(table[-1]) + len(cells) > width or not all(map(math.isfinite, numbers))):
                raise InputError(
                    f"a point must have {width} finite numbers, as NColumn says. Check this one and the last."
                )
        if cells:
            table[-1] += numbers
    if len(table) != rows or not rows or len(table[-1]) != width:
        raise InputError(f"NData is {rows}, but there are {sum(map(len, table)) / width:.4g} points.")
    return np.array(table)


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
        if name in _UNCORRELATED and not any(sides):
            up = np.hypot.reduce([np.zeros(len(values)), *sizes])
        elif sorted(sides) == ["+", "-"] and name not in _UNCORRELATED:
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
        if len(titles.setdefault(each.reaction, list(each.bins))) != len(each.bins):
            raise InputError(
                f'"{each.name}" has another number of bin columns than its reaction has elsewhere.'
            )
        for place, column in enumerate(each.bins.values()):
            axes.setdefault((each.reaction, place), set()).update(column.tolist())
    varying = [axis for axis, values in axes.items() if len(values) > 1]
    measurements = []
    taken: Counter[str] = Counter()
    has_one_axis = len(varying) == len(titles) == 1
    for each in sets:
        own = [
            (titles[each.reaction][i], c)
            for i, c in enumerate(each.bins.values())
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


def _sources(sets: Sequence[_DataSet], settings: Settings) -> list[Spec]:
    names = dict.fromkeys(name for each in sets for name in each.errors)
    require_known("source", (name for name, own in settings.items() if "epsilon" in own), names)
    sources = []
    for name in names:
        shifts: list[Any] = []
        for each in sets:
            sizes, is_percent = each.errors.get(name, _Shifts(np.zeros(len(each.values)), False))
            shifts += [f"{size!r}%" if is_percent and size else size for size in sizes.tolist()]
        kind = {"shifts_at": "measured"} if name.endswith(" const") else {}
        sources.append(
            {"name": name, "shifts": shifts, "correlation": int(name not in _UNCORRELATED)}
            | kind
            | settings.get(name, {})
        )
    return sources
