"""A combination's measurements and covariances, checked. Nothing here depends on ε."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.combination.sources import (
    Asymmetry,
    Source,
    checked_numbers,
    is_statistical,
    one_each,
    read_source,
)
from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.linalg.blue import Blue
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.validation import require_known, require_unique

DEFAULT_OBSERVABLE = "mu"
MAX_ENTRIES = 50_000_000
"""In all the sources' covariances together."""
_SINGULAR = 1e-12
_HARMLESS_SHIFT = 0.01


@dataclass(frozen=True, eq=False)
class Inputs:
    """The measurements, their design matrix, the sources and their plain BLUE average."""

    names: tuple[str, ...]
    values: Array
    observables: tuple[str, ...]
    sources: dict[str, Source]
    blue: Blue
    stated_notes: tuple[str, ...]
    """Those in the spec, such as how a table was read."""
    statistical: frozenset[str]
    """The sources that are statistical errors."""

    def notes(self) -> tuple[str, ...]:
        """What was done to the sources. Raises if a matrix is too asymmetric to mend."""
        shifts = self.require_harmless_asymmetries()
        notes = list(self.stated_notes)
        for name, source in self.sources.items():
            notes += [f'Source "{name}": {note}' for note in source.notes]
            if source.asymmetry:
                notes.append(
                    f'Source "{name}": {source.asymmetry.entries}. The mean is used; either alone moves the '
                    f"result by at most {shifts[name]:.1g}σ."
                )
        return tuple(notes)

    def require_harmless_asymmetries(self, without: int | None = None) -> dict[str, float]:
        """By source, how many σ BLUE moves if one triangle is read alone. `without` is a measurement."""
        shifts = {}
        for name, (asymmetry, readings) in self._one_sided_readings.items():
            shifts[name] = shift = _largest_shift(self.blue, readings, without)
            if shift >= _HARMLESS_SHIFT:
                effect = f"moves the result by {shift:.2g}σ" if shift < np.inf else "leaves no valid total"
                raise InputError(
                    f'source "{name}": the matrix is not symmetric: {asymmetry.entries}. '
                    f"Reading one triangle alone {effect}. Correct those entries."
                )
        return shifts

    @cached_property
    def _one_sided_readings(self) -> dict[str, tuple[Asymmetry, list[Blue]]]:
        """For each asymmetric source, BLUE from either triangle. Empty if one has no valid total."""
        found = {}
        for name, source in self.sources.items():
            if asymmetry := source.asymmetry:
                totals = [self.blue.total + sign * asymmetry.half_difference for sign in (1, -1)]
                try:
                    found[name] = asymmetry, [Blue(self.values, self.blue.design, total) for total in totals]
                except np.linalg.LinAlgError:
                    found[name] = asymmetry, []
        return found


def _largest_shift(blue: Blue, others: list[Blue], without: int | None) -> float:
    """Of any estimate or error, in units of that error."""
    if not others:
        return np.inf
    results = np.array(
        [
            (each.estimate, each.errors) if without is None else each.without(without)
            for each in (blue, *others)
        ]
    )
    errors = results[0, 1]
    return float((np.abs(results[1:] - results[0]) / errors).max())


def checked_inputs(spec: Json, known: Mapping[str, Source]) -> Inputs:
    """Check what the schema cannot. The sources in `known` are taken as they are."""
    names = tuple(measurement["name"] for measurement in spec["measurements"])
    require_unique("measurements", names)
    require_unique("sources", (entry["name"] for entry in spec["sources"]))
    if len(names) ** 2 * len(spec["sources"]) > MAX_ENTRIES:
        raise InputError(
            f"{len(spec['sources'])} sources over {len(names)} measurements make more than "
            f"{MAX_ENTRIES:,} covariance entries, the limit. Sum the sources that need no epsilon."
        )
    values = np.array(
        [checked_numbers(m["value"], f'the value of "{m["name"]}"') for m in spec["measurements"]]
    )
    design = _design(spec, names)
    sources = _sources(spec["sources"], names, values, known)
    if clash := design.keys() & sources.keys():
        raise InputError(f'"{min(clash)}" names both an observable and a source. Rename one.')
    total = np.sum([source.covariance for source in sources.values()], axis=0)
    _require_positive_total(total, names, sources.values())
    _require_determined(design, total)
    blue = Blue(values, np.column_stack(list(design.values())), total)
    statistical = frozenset(entry["name"] for entry in spec["sources"] if is_statistical(entry))
    return Inputs(names, values, tuple(design), sources, blue, tuple(spec.get("notes", ())), statistical)


def indefinite_sources(sources: Iterable[Source], direction: Array) -> str:
    """The sources whose negative parts weigh most along a direction, for a message."""
    weights = {s.name: np.sum((s.parts.negative @ direction) ** 2) for s in sources}
    largest = max(weights.values())
    ranked = sorted(weights, key=weights.__getitem__, reverse=True)
    return ", ".join(f'"{name}"' for name in ranked if weights[name] > 0.01 * largest)


def _design(spec: Json, names: tuple[str, ...]) -> dict[str, Array]:
    """Each observable's coefficient in each measurement."""
    stated = [measurement.get("observable") for measurement in spec["measurements"]]
    if "design" in spec:
        if any(stated):
            raise InputError('a "design" takes the place of the measurements\' observables. Remove one.')
        design = {}
        for observable, column in spec["design"].items():
            with naming(f'design "{observable}"'):
                if not observable:
                    raise InputError("an observable needs a name.")
                design[observable] = one_each(column, "coefficient", names)
        return design
    if any(stated) and not all(stated):
        raise InputError(
            f'measurement "{names[stated.index(None)]}" has no observable, but others do. Give it one.'
        )
    observables = [each or DEFAULT_OBSERVABLE for each in stated]
    return {
        name: np.array([float(each == name) for each in observables]) for name in dict.fromkeys(observables)
    }


def _sources(
    entries: list[Json], names: tuple[str, ...], values: Array, known: Mapping[str, Source]
) -> dict[str, Source]:
    sources: dict[str, Source] = {}
    for entry in entries:
        if "total" not in entry:
            with naming(f'source "{entry["name"]}"'):
                sources[entry["name"]] = known.get(entry["name"]) or read_source(entry, names, values)
    rests = {}
    for entry in entries:
        if "total" in entry:
            with naming(f'source "{entry["name"]}"'):
                documented = np.zeros((len(names), len(names)))
                require_known("documented source", entry.get("documented", []), sources)
                for name in dict.fromkeys(entry.get("documented", [])):
                    documented += sources[name].covariance
                rests[entry["name"]] = read_source(entry, names, values, documented)
    every = sources | rests
    return {entry["name"]: every[entry["name"]] for entry in entries}


def _require_positive_total(total: Array, names: tuple[str, ...], sources: Iterable[Source]) -> None:
    widths = np.sqrt(np.diag(total))
    if not widths.all():
        raise InputError(f'measurement "{names[widths.argmin()]}" has no error from any source. Give it one.')
    eigenvalues, vectors = np.linalg.eigh(total / np.outer(widths, widths))
    if eigenvalues[0] > _SINGULAR:
        return
    if eigenvalues[0] < -_SINGULAR and (blamed := indefinite_sources(sources, vectors[:, 0] / widths)):
        raise InputError(
            f"the total covariance is indefinite, not positive definite (its correlation has the eigenvalue "
            f"{eigenvalues[0]:.2g}). Correct the correlations of {blamed}, which cannot all hold at once."
        )
    involved = ", ".join(
        f'"{names[i]}"' for i in np.argsort(-np.abs(vectors[:, 0]))[:4] if abs(vectors[i, 0]) > 0.01
    )
    raise InputError(
        f"the total covariance is singular: a combination of {involved} has no error at all. "
        "Add their uncorrelated errors, or drop a measurement that follows from the others."
    )


def _require_determined(design: dict[str, Array], total: Array) -> None:
    columns = np.array(list(design.values())) / np.sqrt(np.diag(total))
    lengths = np.linalg.norm(columns, axis=1, keepdims=True)
    left, singular_values, _ = np.linalg.svd(columns / np.where(lengths > 0, lengths, 1.0))
    if len(singular_values) < len(design) or singular_values[-1] < 1e-7:
        tangled = ", ".join(
            f'"{name}"' for name, part in zip(design, left[:, -1], strict=True) if abs(part) > 1e-6
        )
        raise InputError(
            f"the measurements do not determine {tangled}. Drop an observable from the design, "
            "or centre its columns if they are nearly proportional."
        )
