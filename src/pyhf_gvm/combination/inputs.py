"""A combination's measurements and covariances, checked. Nothing here depends on ε."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.combination.predictions import Predictions, checked_size
from pyhf_gvm.combination.shifts import checked_numbers
from pyhf_gvm.combination.source_entries import is_statistical, needs_matrix, read_source
from pyhf_gvm.combination.sources import Asymmetry, Source, summed, total_of
from pyhf_gvm.errors import InputError, naming, some_of
from pyhf_gvm.linalg.blue import Blue
from pyhf_gvm.linalg.whitening import DenseCovariance, Total
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.validation import require_known, require_unique

MAX_MEASUREMENTS = 5000
MAX_ENTRIES = 50_000_000
"""In all the sources together."""

_SINGULAR = 1e-12
_HARMLESS_SHIFT = 0.01


@dataclass(frozen=True, eq=False)
class Inputs:
    """The measurements, what they measure, and their sources, as they are at one point of the observables."""

    names: tuple[str, ...]
    values: Array
    predictions: Predictions
    written: dict[str, Source]
    """Before any shift follows the fit."""
    sources: dict[str, Source]
    statistical: frozenset[str]
    """The sources that are statistical errors."""
    point: Array | None = None
    """None before any fit: shifts are then at the measured values, and formulae at their start."""

    @property
    def observables(self) -> tuple[str, ...]:
        return self.predictions.observables

    @property
    def follows_the_fit(self) -> bool:
        return any(source.follows_the_fit for source in self.written.values())

    @property
    def is_curved(self) -> bool:
        """Whether asymmetric errors make the likelihood differ from BLUE's."""
        return any(source.is_curved for source in self.written.values())

    def under_pdgs_rule(self) -> Inputs:
        """For BLUE, which needs symmetric errors."""
        written = {name: source.under_pdgs_rule() for name, source in self.written.items()}
        return replace(self, written=written, sources=_as_measured(written, self.values), point=None)

    def at(self, point: Array) -> Inputs:
        predicted = self.predictions.at(point)
        sources = {name: source.at(self.values, predicted) for name, source in self.written.items()}
        return replace(self, sources=sources, point=point)

    @cached_property
    def total(self) -> Total:
        return _checked_total(self.sources.values(), self.names)

    @cached_property
    def blue(self) -> Blue:
        """With the predictions linearised at the point."""
        offsets, design = self.predictions.linearised(self.point)
        if not all(self.predictions.measured):
            _require_determined(design, self.total.widths, self.predictions)
        return Blue(self.values - offsets, design, self.total)

    def notes(self) -> tuple[str, ...]:
        """What was done to the sources. Raises if a matrix is too asymmetric to mend."""
        shifts = self.require_harmless_asymmetries()
        by_note: dict[str, list[str]] = {}
        for name, source in self.sources.items():
            own = list(source.notes)
            if source.asymmetry:
                own.append(
                    f"{source.asymmetry.entries}. The mean is used; either alone moves the result by at most "
                    f"{shifts[name]:.1g}σ."
                )
            for note in own:
                by_note.setdefault(note, []).append(f'"{name}"')
        return tuple(
            f"{'Sources' if len(of) > 1 else 'Source'} {some_of(of)}: {note}" for note, of in by_note.items()
        )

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
                totals = [self.total.matrix + sign * asymmetry.half_difference for sign in (1, -1)]
                try:
                    found[name] = (
                        asymmetry,
                        [Blue(self.blue.values, self.blue.design, DenseCovariance(each)) for each in totals],
                    )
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
    require_within_limits(len(names), len(spec["sources"]), sum(map(needs_matrix, spec["sources"])))
    values = np.array(
        [checked_numbers(m["value"], f'the value of "{m["name"]}"') for m in spec["measurements"]]
    )
    predictions = Predictions.of(spec, names)
    written = _sources(spec, names, values, known)
    if clash := written.keys() & predictions.observables:
        raise InputError(f'"{min(clash)}" names both an observable and a source. Rename one.')
    _require_one_unit(spec, predictions)
    for name, formula in spec.get("derived", {}).items():
        with naming(f'derived "{name}"'):
            if name in predictions.observables:
                raise InputError("an observable has that name. Choose another.")
            checked_size(formula, predictions.observables)
    statistical = frozenset(entry["name"] for entry in spec["sources"] if is_statistical(entry))
    return Inputs(names, values, predictions, written, _as_measured(written, values), statistical)


def _as_measured(written: Mapping[str, Source], values: Array) -> dict[str, Source]:
    return {name: source.at(values, values) for name, source in written.items()}


def require_within_limits(measurements: int, sources: int, matrices: int = 0) -> None:
    """`matrices` counts the sources that are neither uncorrelated nor fully correlated."""
    if measurements > MAX_MEASUREMENTS:
        raise InputError(f"there are {measurements:,} measurements, but the limit is {MAX_MEASUREMENTS:,}.")
    if measurements * (sources - matrices) + measurements**2 * matrices > MAX_ENTRIES:
        raise InputError(
            f"{sources} sources over {measurements} measurements make more than "
            f"{MAX_ENTRIES:,} covariance entries, the limit. Sum the sources that need no epsilon."
        )


def indefinite_sources(sources: Iterable[Source], direction: Array) -> str:
    """The sources whose negative parts weigh most along a direction, for a message."""
    weights = {s.name: np.sum((s.parts.negative @ direction) ** 2) for s in sources}
    largest = max(weights.values())
    ranked = sorted(weights, key=lambda name: weights[name], reverse=True)
    return ", ".join(f'"{name}"' for name in ranked if weights[name] > 0.01 * largest)


def _require_one_unit(spec: Json, predictions: Predictions) -> None:
    firsts: dict[str, Json] = {}
    for observable, each in zip(predictions.measured, spec["measurements"], strict=True):
        if not observable or "unit" not in each:
            continue
        first = firsts.setdefault(observable, each)
        if first["unit"] != each["unit"]:
            raise InputError(
                f'"{first["name"]}" is in {first["unit"]}, and "{each["name"]}" in {each["unit"]}. '
                "They measure the same, so convert one."
            )


def _sources(
    spec: Json, names: tuple[str, ...], values: Array, known: Mapping[str, Source]
) -> dict[str, Source]:
    entries = [{"shifts_at": spec.get("shifts_at"), **entry} for entry in spec["sources"]]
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
                    documented += sources[name].at(values, values).covariance
                rests[entry["name"]] = read_source(entry, names, values, documented)
    every = sources | rests
    return {entry["name"]: every[entry["name"]] for entry in entries}


def _checked_total(sources: Collection[Source], names: tuple[str, ...]) -> Total:
    variances = sum(source.variances for source in sources)
    if not np.all(np.greater(variances, 0)):
        raise InputError(
            f'measurement "{names[np.argmin(variances)]}" has no error from any source. Give it one.'
        )
    try:
        total = total_of(sources, len(names))
        # That sum is at least the inverse of the correlation's lowest eigenvalue.
        if (
            not isinstance(total, DenseCovariance)
            or ((total.whitener * total.widths) ** 2).sum() < 1 / _SINGULAR
        ):
            return total
    except np.linalg.LinAlgError:
        pass
    widths = np.sqrt(variances)
    eigenvalues, vectors = np.linalg.eigh(summed(sources, ()) / np.outer(widths, widths))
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


def _require_determined(design: Array, widths: Array, predictions: Predictions) -> None:
    columns = design.T / widths
    lengths = np.linalg.norm(columns, axis=1, keepdims=True)
    is_short = len(widths) < len(columns)
    left, singular_values, _ = np.linalg.svd(columns / np.where(lengths > 0, lengths, 1.0), is_short)
    if is_short or singular_values[-1] < 1e-7:
        parts = zip(predictions.observables, left[:, -1], strict=True)
        tangled = ", ".join(f'"{name}"' for name, part in parts if abs(part) > 1e-6)
        way_out = (
            "Drop a parameter, or give other starting values."
            if predictions.formulas
            else "Drop an observable from the design, or centre its columns if they are nearly proportional."
        )
        raise InputError(f"the measurements do not determine {tangled}. {way_out}")
