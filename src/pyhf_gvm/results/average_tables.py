"""The parts of an average as tables for people. Columns for errors on errors appear only if there are any."""

from collections.abc import Collection, Mapping, Sequence

from pyhf_gvm.results.average_parts import MeasurementSummary, ObservableAverage, Pair, SourceSummary
from pyhf_gvm.results.hypotheses import ChiSquareTest
from pyhf_gvm.results.table import Cell, Rounded, Table, with_error

Observables = Mapping[str, ObservableAverage]

_PAIRS_SHOWN = 10


def narrowest(pieces: Collection[tuple[float, float]]) -> float:
    """The smallest half-width, which sets the digits to show."""
    return min((high - low) / 2 for low, high in pieces)


def result_table(title: str, observables: Observables, notes: list[str]) -> Table:
    rows: list[list[Cell]] = []
    for name, result in observables.items():
        blue, error = result.blue, narrowest(result.intervals)
        rows.append([name, "BLUE", "{} ± {}".format(*with_error(blue.value, blue.error)), None, None])
        for low, high in result.intervals:
            up, down = (Rounded(x, error, result.value) for x in (high - result.value, result.value - low))
            sides = f"± {up}" if str(up) == str(down) else f"+{up} −{down}"
            shown = (
                f"{Rounded(result.value, error)} {sides}" if low <= result.value <= high else "another piece"
            )
            rows.append([name, "GVM", shown, Rounded(low, error), Rounded(high, error)])
    return Table(title, ["observable", "method", "result", "low", "high"], rows, notes)


def fit_quality_table(tests: Mapping[str, ChiSquareTest]) -> Table:
    rows = [
        (method, f"{test.statistic:.2f}/{test.ndof}", test.p_value, test.raw_statistic, test.bartlett)
        for method, test in tests.items()
        if test.ndof
    ]
    return Table("Goodness of fit", ["method", "χ²/ndof", "p-value", "uncorrected", "Bartlett"], rows)


def _methods(has_epsilon: bool) -> list[str]:
    return ["BLUE", "GVM"][: 1 + has_epsilon]


def _per_observable(observables: Observables, columns: list[str]) -> list[str]:
    if len(observables) == 1:
        return columns
    return [f"{name}: {column}" for name in observables for column in columns]


def breakdown_table(observables: Observables, has_epsilon: bool, *, by_group: bool) -> Table:
    estimates = [each for r in observables.values() for each in (r.blue, r.fitted)[: 1 + has_epsilon]]
    parts = [each.groups if by_group else each.breakdown for each in estimates]
    rows: list[list[Cell]] = [
        [name, *(Rounded(part[name], each.error) for part, each in zip(parts, estimates, strict=True))]
        for name in sorted(parts[0], key=lambda name: -abs(parts[0][name]))
    ]
    if rows:
        rows.append(["(total)", *(Rounded(each.error, each.error) for each in estimates)])
    notes = ["GVM: at the fitted scales, before the Bartlett correction."] * has_epsilon
    if any(
        value < -1e-3 * each.error for p, each in zip(parts, estimates, strict=True) for value in p.values()
    ):
        notes.append("A negative entry is an indefinite source that subtracts in quadrature.")
    kind = "group" if by_group else "source"
    return Table(
        f"Error by {kind}", [kind, *_per_observable(observables, _methods(has_epsilon))], rows, notes
    )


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
            _span(source.scales.values()),
        )
        for source in sources
    ]
    legend = (
        "Leftover: the largest share of a variance that is not in the source's parameters, and takes no ε."
    )
    columns = ["source", "rank", "lowest eigenvalue", "leftover", "ε", "fitted scale ŝ"]
    return Table("Sources", columns, rows, [legend])


def _hundredths(value: float | None) -> Cell:
    return None if value is None else Rounded(value, 1.0)


def measurement_table(
    measurements: Sequence[MeasurementSummary], observables: Observables, has_epsilon: bool
) -> Table:
    methods = _methods(has_epsilon)
    rows: list[list[Cell]] = []
    for each in measurements:
        weights = [
            Rounded(
                estimate.weights[each.name], 0.1 if each.observable else _largest(estimate.weights.values())
            )
            for result in observables.values()
            for estimate in (result.blue, result.fitted)[: len(methods)]
        ]
        fitted = [Rounded(each.fitted_error, each.error, each.value)] * has_epsilon
        pulls = map(_hundredths, (each.blue_pull, each.pull)[: len(methods)])
        rows.append([each.name, *with_error(each.value, each.error), *fitted, *pulls, *weights])
    columns = ["measurement", "value", "error", *["fitted error"] * has_epsilon]
    columns += [f"{method} pull" for method in methods]
    return Table(
        "Measurements", columns + _per_observable(observables, [f"{m} weight" for m in methods]), rows
    )


def _largest(values: Collection[float]) -> float:
    return max(map(abs, values))


def left_out_table(
    measurements: Sequence[MeasurementSummary], observables: Observables, has_epsilon: bool
) -> Table:
    rows: list[list[Cell]] = []
    for each in measurements:
        if left := each.left_out:
            rows.append([each.name])
            for name, error in left.blue_errors.items():
                rows[-1] += with_error(left.blue_values[name], error)
                rows[-1] += [Rounded(left.values[name], error) if left.values else None] * has_epsilon
    columns = _per_observable(observables, ["BLUE", "error", *["GVM"] * has_epsilon])
    return Table("Leaving one out", ["without", *columns], rows)


def pair_table(pairs: Sequence[Pair], has_epsilon: bool) -> Table:
    rows: list[list[Cell]] = [
        [
            pair.first,
            pair.second,
            pair.difference,
            _hundredths(pair.sigmas),
            pair.p_value,
            *[_hundredths(pair.fitted_sigmas)] * has_epsilon,
        ]
        for pair in pairs[:_PAIRS_SHOWN]
    ]
    columns = ["first", "second", "difference", "σ", "p-value", *["σ at the fitted scales"] * has_epsilon]
    return Table("Least compatible pairs", columns, rows)
