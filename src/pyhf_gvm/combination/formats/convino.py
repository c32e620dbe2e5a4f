"""Translate Convino's configuration, with the measurement files that it lists, into our format.

Convino has no specification of its files; this follows its source and arXiv:1706.01681. Nuisance parameters
that a fit or the configuration correlates make one source.
"""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.combination.formats.convino_files import (
    MEASUREMENT_BLOCKS,
    Blocks,
    Measurement,
    assignments,
    number,
    numbered,
    read_blocks,
    read_measurement,
)
from pyhf_gvm.combination.inputs import MAX_MEASUREMENTS, require_within_limits
from pyhf_gvm.combination.shifts import as_percentage
from pyhf_gvm.errors import InputError, naming, some_of
from pyhf_gvm.linalg.factorisation import ROUNDING, connected_blocks
from pyhf_gvm.spec.formulas import quoted
from pyhf_gvm.spec.structure import Spec
from pyhf_gvm.spec.validation import require_known, require_unique

SIGNATURE = re.compile(rb"(?im)(?:^|\r)[ \t]*\[end (?:inputs|observables|estimates|covariance)\]")

_BLOCKS = ("global", "inputs", "observables", "correlations", "uncertainty impacts")
_NOT_PEARSON = "Statistical errors are as quoted. Convino scales them with the root of its result (Pearson)."
_TERM = re.compile(r"\(([^()&]*)(?:&[^()]*)?\)\s*([^\s()+]+)\s*(?:\+\s*(?=\()|$)")


def from_convino(path: Path, on_file: Callable[[Path], None]) -> Spec:
    blocks = read_blocks(path, _BLOCKS + MEASUREMENT_BLOCKS, on_file)
    if blocks.keys() & MEASUREMENT_BLOCKS:
        raise InputError("this is one of Convino's measurement files. Give the configuration that lists it.")
    files = numbered(blocks, "inputs", "nFiles", "file")[0]
    parts = []
    for file in files:
        on_file(path.parent / file)
        with naming(file):
            parts.append(read_measurement(path.parent / file, on_file))
    names = [name for part in parts for name in part.names]
    systematics = [name for part in parts for name in part.systematics]
    require_unique("estimates", names)
    with naming("Convino needs a name for each systematic of each file"):
        require_unique("systematics", systematics)
    require_within_limits(len(names), len(systematics) + 1, 1)
    if len(systematics) > MAX_MEASUREMENTS:
        raise InputError(
            f"there are {len(systematics):,} systematics, but the limit is {MAX_MEASUREMENTS:,}."
        )
    observables = _observables(blocks, names)
    notes = [_NOT_PEARSON]
    measurements = [
        {"name": name, "value": value, "observable": observables[name], "experiment": Path(file).stem}
        for file, part in zip(files, parts, strict=True)
        for name, value in zip(part.names, part.values.tolist(), strict=True)
    ]
    statistical = _on_the_diagonal([part.statistical for part in parts])
    sources = [{"name": "stat", "covariance": ((statistical + statistical.T) / 2).tolist()}]
    sources += _systematic_sources(blocks, parts, systematics, notes)
    document = {"measurements": measurements, "sources": sources, "notes": notes}
    if _is_normalised(blocks):
        bins = list(dict.fromkeys(name for name, _ in assignments(blocks, "observables")))
        total = "+".join(map(quoted, bins))
        document["derived"] = {f"{name} normalised": f"{quoted(name)}/({total})" for name in bins}
    return document


def _on_the_diagonal(matrices: Sequence[Array]) -> Array:
    from scipy.linalg import block_diag

    return np.asarray(block_diag(*matrices))


def _is_normalised(blocks: Blocks) -> bool:
    settings = {key: value.lower() for key, value in assignments(blocks, "global")}
    for key, value in settings.items():
        if value not in ("true", "false"):
            raise InputError(f'[global]: {key} is "{value[:20]}", but must be true or false.')
        if key not in ("isDifferential", "normalise") and (key != "normalisedInput" or value == "true"):
            raise InputError(f"[global]: {key} is not supported.")
    return settings.get("normalise") == "true"


def _summands(text: str) -> list[str]:
    return [name.strip() for name in text.split("+")]


def _observables(blocks: Blocks, names: Sequence[str]) -> dict[str, str]:
    """By estimate."""
    pairs = [
        (name, observable)
        for observable, text in assignments(blocks, "observables")
        for name in _summands(text)
    ]
    with naming("[observables]"):
        require_unique("of its estimates", (name for name, _ in pairs))
        require_known("estimate", dict(pairs), names)
        require_known("observable for the estimate", names, dict(pairs))
    return dict(pairs)


def _prior(blocks: Blocks, names: list[str]) -> Array:
    """The correlation of the systematics. The ranges of scans are left to `scan`."""
    prior = np.eye(len(names))
    places = {name: place for place, name in enumerate(names)}
    for name, text in assignments(blocks, "correlations"):
        with naming(f'[correlations]: "{name}"'):
            if _TERM.sub("", text):
                raise InputError(f'"{text[:40]}" is not of the form (0.2) other + (0.5 & 0 : 1) another.')
            for written, other in _TERM.findall(text):
                require_known("systematic", [name, other], places)
                if not abs(value := number(written)) <= 1 or name == other:
                    raise InputError(f'its correlation with "{other}" cannot be {value:g}.')
                prior[places[name], places[other]] = prior[places[other], places[name]] = value
    return prior


def _systematic_sources(
    blocks: Blocks, parts: Sequence[Measurement], names: list[str], notes: list[str]
) -> list[Spec]:
    prior = _prior(blocks, names)
    values = np.concatenate([part.values for part in parts])
    shifts = _on_the_diagonal([part.shifts for part in parts])
    constraints = _on_the_diagonal([part.constraints for part in parts])
    firsts = connected_blocks((prior != 0) | (np.abs(constraints) > ROUNDING))
    relative = {name for part in parts for name in part.relative}
    groups = {name: _summands(text) for name, text in assignments(blocks, "uncertainty impacts")}
    sources = []
    require_within_limits(len(values), len(names) + 1, int((np.bincount(firsts) > 1).sum()) + 1)
    for own in (np.flatnonzero(firsts == first) for first in np.unique(firsts)):
        members = [names[place] for place in own]
        among = np.ix_(own, own)
        covariance = _posterior(prior[among], constraints[among], members)
        source: Spec = {
            "name": " + ".join(members) if len(own) < 4 else f"{members[0]} and {len(own) - 1} more"
        }
        is_relative = relative.issuperset(members) and values.all()
        if len(own) == 1:
            sizes = (shifts[:, own[0]] * np.sqrt(covariance[0, 0])).tolist()
            source |= {
                "shifts": list(map(as_percentage, sizes, values, strict=True)) if is_relative else sizes,
                "correlation": 1,
            }
        else:
            moved = shifts[:, own] / (values[:, None] if is_relative else 1)
            matrix = moved @ covariance @ moved.T
            source |= {"covariance": ((matrix + matrix.T) / 2).tolist(), "relative": bool(is_relative)}
            if len(own) > 3:
                notes.append(f'"{source["name"]}" is {", ".join(members)}, which are correlated.')
        if not is_relative and (held := [name for name in members if name in relative]):
            notes.append(
                "Correlated with absolute ones, these relative shifts stay at the measured values: "
                f"{some_of(held)}."
            )
        group = next((name for name, listed in groups.items() if set(members) <= set(listed)), None)
        sources.append(source | ({"group": group} if group else {}))
    return sources


def _posterior(prior: Array, constraints: Array, members: Sequence[str]) -> Array:
    """(prior⁻¹ + constraints)⁻¹, which exists for a full correlation too."""
    try:
        covariance = np.linalg.solve(np.eye(len(prior)) + prior @ constraints, prior)
        if np.linalg.eigvalsh(covariance + covariance.T)[0] > -1e-8:
            return np.asarray(covariance)
    except np.linalg.LinAlgError:
        pass
    raise InputError(f"the correlations of {some_of(members)} cannot all hold at once. Correct them.")
