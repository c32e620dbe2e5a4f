"""The parts of an average as tables for people. Columns for errors on errors appear only if there are any."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pyhf_gvm.results.average_parts import (
    LeftOut,
    LinearEstimate,
    MeasurementSummary,
    ObservableAverage,
    Pair,
    SourceSummary,
)
from pyhf_gvm.results.hypotheses import ChiSquareTest
from pyhf_gvm.results.pieces import narrowest
from pyhf_gvm.results.table import Cell, Rounded, Table, plus_minus, up_and_down, with_error, with_sides

Observables = Mapping[str, ObservableAverage]

_PAIRS_SHOWN = 10
_SHOWN_SCALE_FACTOR = 1.005
_COLUMNS_ON_A_PAGE = 6


class Methods(NamedTuple):
    """What an average's rows and columns are called, and how its results are rounded."""

    has_epsilon: bool
    is_asymmetric: bool
    rounding: str | None

    @property
    def linear(self) -> str:
        return "PDG" if self.is_asymmetric else "BLUE"

    @property
    def fit(self) -> str | None:
        """None if the best fit is BLUE."""
        return "GVM" if self.has_epsilon else "likelihood" if self.is_asymmetric else None

    @property
    def weighted(self) -> list[str]:
        """Those that have weights, pulls and a breakdown."""
        return [self.linear, "GVM"] if self.has_epsilon else [self.linear]

    def breakdown_notes(self, estimates: Iterable[LinearEstimate]) -> list[str]:
        notes = ["GVM: at the fitted scales, before the calibration."] if self.has_epsilon else []
        if self.is_asymmetric:
            notes.append("Asymmetric errors follow PDG's rule here.")
        if any(part < -1e-3 * each.error for each in estimates for part in each.breakdown.values()):
            notes.append("A negative entry is an indefinite source that subtracts in quadrature.")
        return notes


def result_table(
    title: str, heading: str, observables: Observables, methods: Methods, cl: float, notes: list[str]
) -> Table:
    rows: list[list[Cell]] = []
    has_own_units = len({result.unit for result in observables.values()}) > 1
    for name, result in observables.items():
        label = f"{name} [{result.unit}]" if has_own_units and result.unit else name
        rows += [[label, *row] for row in _rows_of_result(result, methods, cl)]
    return Table(title, [heading, "method", "result", "low", "high"], rows, notes)


def _rows_of_result(result: ObservableAverage, methods: Methods, cl: float) -> list[list[Cell]]:
    """BLUE, PDG's scaled error, and each piece of the confidence sets unless that is BLUE's."""
    blue, rounding = result.blue, methods.rounding
    is_blue = not methods.fit and np.allclose(
        np.subtract(result.intervals, blue.value), [-blue.error, blue.error], rtol=2e-3, atol=0
    )
    ends = [Rounded(end, blue.error, 0, rounding) if is_blue else None for end in result.intervals[0]]
    rows: list[list[Cell]] = [[methods.linear, plus_minus(blue.value, blue.error, rounding), *ends]]
    if blue.scale_factor >= _SHOWN_SCALE_FACTOR:
        scaled = plus_minus(blue.value, blue.error * blue.scale_factor, rounding)
        rows.append([f"PDG, S = {blue.scale_factor:.2f}", scaled, None, None])
    sets = {} if is_blue else {methods.fit or f"{100 * cl:.4g}% CL": result.intervals}
    if methods.has_epsilon and result.published.intervals != result.intervals:
        sets["GVM, published"] = result.published.intervals
    value, error = result.value, narrowest(result.intervals)
    for method, pieces in sets.items():
        for low, high in pieces:
            shown = with_sides(value, value - low, high - value, error, rounding)
            ends = [Rounded(end, error, 0, rounding) for end in (low, high)]
            rows.append([method, shown if low <= value <= high else "another piece", *ends])
    return rows


def fit_quality_table(tests: Mapping[str, ChiSquareTest]) -> Table:
    rows = [
        (
            method,
            f"{test.statistic:.2f}/{test.ndof}",
            test.p_value,
            Rounded(test.sigma, 1),
            test.raw_statistic,
            test.bartlett if method == "GVM" else "none",
        )
        for method, test in tests.items()
        if test.ndof
    ]
    return Table("Goodness of fit", ["method", "χ²/ndof", "p-value", "σ", "uncorrected", "calibration"], rows)


def _estimates(result: ObservableAverage, has_epsilon: bool) -> list[LinearEstimate]:
    """One for each of the weighted methods."""
    return [result.blue, result.fitted] if has_epsilon else [result.blue]


def _per_observable(observables: Observables, columns: list[str]) -> list[str]:
    if len(observables) == 1:
        return columns
    return [f"{name}: {column}" for name in observables for column in columns]


def breakdown_tables(observables: Observables, methods: Methods, *, by_group: bool) -> list[Table]:
    """As many as it takes for each to fit on a page."""
    names = list(observables)
    step = _COLUMNS_ON_A_PAGE // len(methods.weighted)
    return [
        _breakdown_table(
            {name: observables[name] for name in names[first : first + step]},
            len(names),
            methods,
            by_group,
        )
        for first in range(0, len(names), step)
    ]


def _breakdown_table(observables: Observables, of: int, methods: Methods, by_group: bool) -> Table:
    has_epsilon = methods.has_epsilon
    estimates = [each for r in observables.values() for each in _estimates(r, has_epsilon)]
    parts = [each.groups if by_group else each.breakdown for each in estimates]
    rows: list[list[Cell]] = [
        [
            name,
            *(Rounded(part[name], each.error) for part, each in zip(parts, estimates, strict=True)),
        ]
        for name in sorted(parts[0], key=lambda name: -abs(parts[0][name]))
    ]
    if rows:
        rows.append(["(total)", *(Rounded(each.error, each.error) for each in estimates)])
    notes = methods.breakdown_notes(estimates)
    kind = "group" if by_group else "source"
    columns = [column for name in observables for column in ([name, "GVM"] if has_epsilon else [name])]
    if has_epsilon and of > 1:
        notes.append(f"Each observable has a column for {methods.linear}, and one for the GVM.")
    return Table(f"Error by {kind}", [kind, *(columns if of > 1 else methods.weighted)], rows, notes)


def _span(values: Collection[float]) -> Cell:
    ends = dict.fromkeys(f"{end(values):.3g}" for end in (min, max) if values)
    return " to ".join(ends) or None


def source_table(sources: Sequence[SourceSummary]) -> Table:
    rows = [
        (
            source.name,
            source.rank,
            Rounded(source.lowest_eigenvalue, 0.1),
            float(f"{source.leftover:.2g}"),
            _span(source.epsilons.values()),
            source.scale_count or None,
            _span(source.scales.values()),
        )
        for source in sources
    ]
    legend = (
        "Leftover: the largest share of a variance that is not in the source's parameters, and takes no ε."
    )
    columns = ["source", "rank", "lowest eigenvalue", "leftover", "ε", "scales", "fitted scale ŝ"]
    shown = len(columns) if any(source.scale_count for source in sources) else 4
    return Table("Sources", columns[:shown], [row[:shown] for row in rows], [legend])


def _hundredths(value: float | None) -> Cell:
    return None if value is None else Rounded(value, 1.0)


def measurement_table(
    measurements: Sequence[MeasurementSummary], observables: Observables, methods: Methods
) -> Table:
    has_epsilon = methods.has_epsilon
    is_wide = _is_wide(observables, has_epsilon)
    has_weights = not is_wide or all(each.observable for each in measurements)
    rows: list[list[Cell]] = []
    for each in measurements:
        shown = [observables[each.observable]] if is_wide and each.observable else observables.values()
        weights = [
            Rounded(
                estimate.weights.get(each.name, 0),
                0.1 if each.observable else _largest(estimate.weights.values()),
            )
            for result in (shown if has_weights else ())
            for estimate in _estimates(result, has_epsilon)
        ]
        fitted = [Rounded(each.fitted_error, each.error, each.value)] if has_epsilon else []
        pulls = map(_hundredths, [each.blue_pull, each.pull] if has_epsilon else [each.blue_pull])
        value, error = with_error(each.value, each.error)
        quoted = [up_and_down(*reversed(each.quoted_errors))] if methods.is_asymmetric else []
        rows.append([each.name, value, *quoted, error, *fitted, *pulls, *weights])
    columns = ["measurement", "value", *(["as quoted"] if methods.is_asymmetric else []), "error"]
    columns += ["fitted error"] if has_epsilon else []
    columns += [f"{method} pull" for method in methods.weighted]
    of_weights = [f"{method} weight" for method in methods.weighted] if has_weights else []
    notes = ["A weight is that in the measurement's own observable."] if is_wide and has_weights else []
    return Table(
        "Measurements",
        columns + (of_weights if is_wide else _per_observable(observables, of_weights)),
        rows,
        notes,
    )


def _is_wide(observables: Observables, has_two_methods: bool) -> bool:
    """Whether columns for each observable would not fit on a page."""
    return len(observables) > (1 if has_two_methods else 2)


def _largest(values: Collection[float]) -> float:
    return max(map(abs, values))


def left_out_table(
    measurements: Sequence[MeasurementSummary], observables: Observables, methods: Methods
) -> Table:
    """If it would be too wide, each row has only the observable that moves most."""
    rows: list[list[Cell]] = []
    is_wide = _is_wide(observables, bool(methods.fit))
    for each in measurements:
        if not (left := each.left_out):
            continue
        names = [_moving_most(left, observables)] if is_wide else list(observables)
        row: list[Cell] = [each.name, *names] if is_wide else [each.name]
        for name in names:
            error = left.blue_errors[name]
            row += with_error(left.blue_values[name], error)
            if methods.fit:
                row.append(Rounded(left.values[name], error) if left.values else None)
        rows.append(row)
    columns = [methods.linear, "error", *filter(None, [methods.fit])]
    columns = ["moves most", *columns] if is_wide else _per_observable(observables, columns)
    return Table("Leaving one out", ["without", *columns], rows)


def _moving_most(left: LeftOut, observables: Observables) -> str:
    def move(name: str) -> float:
        blue = observables[name].blue
        return abs(left.blue_values[name] - blue.value) / blue.error

    return max(left.blue_values, key=move)


def pair_table(pairs: Sequence[Pair], has_epsilon: bool) -> Table:
    rows: list[list[Cell]] = [
        [
            pair.first,
            pair.second,
            pair.difference,
            _hundredths(pair.sigmas),
            pair.p_value,
            *([_hundredths(pair.fitted_sigmas)] if has_epsilon else []),
        ]
        for pair in pairs[:_PAIRS_SHOWN]
    ]
    columns = [
        "first",
        "second",
        "difference",
        "σ",
        "p-value",
        *(["σ at the fitted scales"] if has_epsilon else []),
    ]
    return Table("Least compatible pairs", columns, rows)
