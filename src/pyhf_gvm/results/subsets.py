"""The averages of subsets beside the whole one, as a convener's table has them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pyhf_gvm.results.average_parts import LinearEstimate, ObservableAverage, SourceSummary
from pyhf_gvm.results.average_tables import Methods
from pyhf_gvm.results.table import Cell, Rounded, Table, plus_minus
from pyhf_gvm.results.tensions import Tension


@dataclass(frozen=True)
class Comparison:
    """How the averages of two subsets agree in one observable.

    Attributes
    ----------
    first : str
        One subset.
    second : str
        The other.
    observable : str
        What both measure.
    correlation : float
        That of their two BLUE averages.
    difference : float
        The first of those less the second.
    difference_error : float
        Its standard deviation, given that correlation.
    tension : Tension or None
        The likelihood ratio for an offset between the two in one fit, in all that both measure. It allows for
        ε. It is None if they share a measurement.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> combination = gvm.Combination.load(gvm.examples.path("combination/table.csv"))
    >>> (comparison,) = combination.average(by="experiment").comparisons
    >>> print(f"{comparison.first} and {comparison.second}: {comparison.tension.sigma:.1f}σ")
    North and South: 0.6σ
    """

    first: str
    second: str
    observable: str
    correlation: float
    difference: float
    difference_error: float
    tension: Tension | None


def comparison_table(comparisons: Sequence[Comparison], methods: Methods) -> Table:
    rows: list[list[Cell]] = []
    for each in comparisons:
        difference = plus_minus(each.difference, each.difference_error, methods.rounding)
        row: list[Cell] = [each.first, each.second, each.observable, Rounded(each.correlation, 1), difference]
        row.append(Rounded(each.tension.blue_sigma, 1) if each.tension else None)
        if methods.has_epsilon:
            row.append(Rounded(each.tension.sigma, 1) if each.tension else None)
        rows.append(row)
    columns = ["first", "second", "observable", "correlation", "difference"]
    columns += ["σ as quoted", "σ with ε"] if methods.has_epsilon else ["σ"]
    note = (
        f"The correlation and the difference are those of the {methods.linear} averages. "
        "σ is two-sided, and tests an offset between the two in one fit."
    )
    return Table("Compatibility", columns, rows, [note])


def breakdown_table(
    title: str, results: Mapping[str, ObservableAverage], sources: Sequence[SourceSummary], methods: Methods
) -> Table:
    """For one observable: a column for each subset, and with ε another at the fitted scales."""
    estimates: dict[str, LinearEstimate] = {name: each.blue for name, each in results.items()}
    if methods.has_epsilon:
        estimates |= {f"{name}, GVM": each.fitted for name, each in results.items()}
    whole = next(iter(estimates.values()))
    systematic = sorted(
        (s.name for s in sources if not s.is_statistical), key=lambda n: -abs(whole.breakdown[n])
    )
    statistical = [source.name for source in sources if source.is_statistical]
    sums = [(name, [name]) for name in systematic]
    sums += [("(systematic)", systematic), ("(statistical)", statistical)] if statistical else []
    rows: list[list[Cell]] = [
        [
            label,
            *(Rounded(_in_quadrature(each, names), each.error) for each in estimates.values()),
        ]
        for label, names in [*sums, ("(total)", systematic + statistical)]
    ]
    return Table(title, ["source", *estimates], rows, methods.breakdown_notes(estimates.values()))


def _in_quadrature(estimate: LinearEstimate, names: Sequence[str]) -> float:
    variance = sum(estimate.breakdown[name] * abs(estimate.breakdown[name]) for name in names)
    return math.copysign(math.sqrt(abs(variance)), variance)
