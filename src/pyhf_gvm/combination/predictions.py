"""What each measurement measures: an observable, a linear function of several, or a formula of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyhf_gvm.arrays import Array, Indices
from pyhf_gvm.combination.shifts import checked_numbers, one_each
from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.likelihood.tapes import Tape
from pyhf_gvm.spec.formulas import parse, quoted, substituted
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.validation import require_known

DEFAULT_OBSERVABLE = "mu"
MAX_NODES = 1_000_000
"""In all of a combination's formulae."""


@dataclass(frozen=True, eq=False)
class Predictions:
    """Either `design` or `formulas` is set."""

    observables: tuple[str, ...]
    measured: tuple[str | None, ...]
    """The observable of each measurement that measures just one."""
    design: Array | None = None
    """(measurements, observables)"""
    formulas: tuple[str, ...] = ()
    start: Array | None = None

    @classmethod
    def of(cls, spec: Json, names: tuple[str, ...]) -> Predictions:
        measurements = spec["measurements"]
        stated = tuple(measurement.get("observable") for measurement in measurements)
        if any("prediction" in each for each in (spec, *measurements)):
            if "design" in spec:
                raise InputError('a "prediction" does not go with a "design". Write every row as a formula.')
            return cls._of_formulas(spec, stated)
        if "parameters" in spec:
            raise InputError('it has "parameters", but no measurement has a "prediction". Add those.')
        if "design" in spec:
            if any(stated):
                raise InputError('a "design" takes the place of the measurements\' observables. Remove one.')
            return cls(tuple(spec["design"]), stated, _design(spec["design"], names))
        if any(stated) and not all(stated):
            raise InputError(
                f'measurement "{names[stated.index(None)]}" has no observable, but others do. Give it one.'
            )
        measured = tuple(each or DEFAULT_OBSERVABLE for each in stated)
        columns = {name: column for column, name in enumerate(dict.fromkeys(measured))}
        design = np.zeros((len(names), len(columns)))
        design[np.arange(len(names)), [columns[name] for name in measured]] = 1
        return cls(tuple(columns), measured, design)

    @classmethod
    def _of_formulas(cls, spec: Json, stated: tuple[str | None, ...]) -> Predictions:
        starts = dict(spec.get("parameters", {}))
        formulas = []
        nodes = 0
        for each in spec["measurements"]:
            if "observable" in each:
                starts.setdefault(each["observable"], each["value"])
        for each in spec["measurements"]:
            with naming(f'measurement "{each["name"]}"'):
                formulas.append(_formula_of(each, spec.get("prediction"), starts))
                nodes += checked_size(formulas[-1], list(starts))
            if nodes > MAX_NODES:
                raise InputError(f"the predictions have more than {MAX_NODES:,} operations, the limit.")
        start = checked_numbers(list(starts.values()), "a parameter's start")
        predictions = cls(tuple(starts), stated, None, tuple(formulas), start)
        tape = predictions._tape
        if len(unused := np.setdiff1d(np.arange(len(start)), tape.left[tape.inputs])):
            raise InputError(
                f'no prediction uses the parameter "{predictions.observables[unused[0]]}". Remove it.'
            )
        values, slopes = tape.linearised(start)
        if (is_wrong := ~np.isfinite(np.column_stack([values, slopes])).all(axis=1)).any():
            raise InputError(
                f'the prediction of "{spec["measurements"][is_wrong.argmax()]["name"]}" has no finite value '
                'or slope where the fit starts. Give other starting values under "parameters".'
            )
        return predictions

    @cached_property
    def _tape(self) -> Tape:
        return tape_of(self.formulas, self.observables)

    def linearised(self, x: Array | None) -> tuple[Array, Array]:
        """The offsets and the design that match the predictions around x; by default, around the start."""
        if self.design is not None:
            return np.zeros(len(self.design)), self.design
        point = self.start if x is None else x
        assert point is not None
        values, slopes = self._tape.linearised(point)
        return values - slopes @ point, slopes

    def at(self, x: Array) -> Array:
        return self._tape.linearised(x)[0] if self.design is None else self.design @ x

    @cached_property
    def kinds(self) -> Indices:
        """Measurements with the same number measure the same quantity."""
        rows = self.formulas or (
            self.measured if all(self.measured) else map(bytes, self.linearised(None)[1])
        )
        numbers: dict[object, int] = {}
        return np.array([numbers.setdefault(row, len(numbers)) for row in rows])

    def with_offsets(self, names: Sequence[str], moved: Array, start: Array) -> Predictions:
        """With more parameters. Each adds to the measurements in its column of `moved`."""
        wider = replace(self, observables=(*self.observables, *names), measured=(None,) * len(self.measured))
        if self.design is not None:
            return replace(wider, design=np.column_stack([self.design, moved]))
        formulas = [
            "+".join([text, *(quoted(names[column]) for column in np.flatnonzero(row).tolist())])
            for text, row in zip(self.formulas, moved, strict=True)
        ]
        return replace(wider, formulas=tuple(formulas), start=np.append(start, np.zeros(len(names))))


def tape_of(formulas: Sequence[str], observables: Sequence[str]) -> Tape:
    return Tape.of(list(map(parse, formulas)), {name: index for index, name in enumerate(observables)})


def checked_size(formula: str, observables: Sequence[str]) -> int:
    """The number of its operations, if it is a valid formula of these."""
    parsed = parse(formula)
    if unknown := set(parsed.parameters).difference(observables):
        try:
            require_known("parameter", sorted(unknown), observables)
        except InputError as error:
            raise InputError(f'{error} A new one needs a starting value under "parameters".') from None
    return len(parsed.nodes)


def _formula_of(measurement: Json, common: str | None, parameters: Json) -> str:
    if "observable" in measurement:
        if "prediction" in measurement:
            raise InputError('it has both an "observable" and a "prediction". Remove one.')
        return quoted(measurement["observable"])
    if (text := measurement.get("prediction", common)) is None:
        raise InputError('it has no "prediction" and no "observable", but others do. Give it one.')
    if "x" not in measurement or "x" in parameters:
        return str(text)
    return substituted(text, {"x": f"({float(checked_numbers(measurement['x'], 'x').mean())!r})"})


def _design(columns: Json, names: tuple[str, ...]) -> Array:
    design = []
    for observable, column in columns.items():
        with naming(f'design "{observable}"'):
            if not observable:
                raise InputError("an observable needs a name.")
            design.append(one_each(column, "coefficient", names))
    return np.column_stack(design)
