"""Results that say how well measurements agree, and which errors on errors would make them agree."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pyhf_gvm.results.estimates import Interval
from pyhf_gvm.results.hypotheses import ChiSquareTest
from pyhf_gvm.results.result import Result
from pyhf_gvm.results.table import Cell, Rounded, Table, with_interval

DIAGNOSIS = "An ε chosen after seeing the data is a diagnosis: these numbers do not allow for the choice."


@dataclass(frozen=True)
class Reference:
    """A prediction, or a measurement, that the others are compared with."""

    name: str
    observable: str | None
    value: float
    error: float
    """The total, as quoted."""


@dataclass(frozen=True)
class Tension(Result):
    """How far `measurements` are from those `against`; or, with none against, from their own fit."""

    sigma: float
    """Two-sided, with errors on errors."""
    p_value: float
    blue_sigma: float
    """With the errors as quoted."""
    ndof: int
    raw_statistic: float
    """Before the correction."""
    bartlett: str
    scale_counts: dict[str, int] = field(hash=False)
    """For each source with ε, among these measurements."""
    measurements: tuple[str, ...]
    against: tuple[Reference, ...]
    pairs: tuple["Tension", ...] = ()
    """For a fit: the pairs that are least compatible as quoted, each tested on its own."""

    def _tables(self) -> list[Table]:
        """A row for the whole, and one for each pair."""
        return [tension_table([self, *self.pairs])]


def tension_table(tensions: list[Tension]) -> Table:
    has_epsilon = any(each.scale_counts for each in tensions)
    rows: list[list[Cell]] = [
        [
            _named(each.measurements),
            _named(tuple(other.name for other in each.against)) or "their fit",
            each.ndof,
            Rounded(each.blue_sigma, 1),
            *([Rounded(each.sigma, 1)] if has_epsilon else []),
            each.p_value,
        ]
        for each in tensions
    ]
    columns = ["measurements", "against", "ndof", *(["σ as quoted", "σ with ε"] if has_epsilon else [])]
    notes = ["σ is two-sided.", *scale_notes(tensions[0].scale_counts)] if tensions else []
    return Table("Tension", [*columns, *(["σ"] if not has_epsilon else []), "p-value"], rows, notes)


def _named(names: tuple[str, ...]) -> str:
    return ", ".join(names) if len(names) < 3 else f"{len(names)} measurements"


def scale_notes(counts: Mapping[str, int]) -> list[str]:
    """How many scales each source with ε has."""
    several = [f'{count} for "{name}"' for name, count in counts.items() if count > 1]
    single = [f'1 for "{name}"' for name, count in counts.items() if count == 1]
    if len(single) > 3:
        single = [f"1 each for {len(single)} {'other ' * bool(several)}sources"]
    return [f"Scales: {', '.join(several + single)}."] if counts else []


@dataclass(frozen=True)
class SelectionStep:
    """The fit once this source too has the trial ε."""

    source: str | None
    """None for the fit as it stands."""
    goodness_of_fit: ChiSquareTest
    interval: Interval
    candidates: dict[str, float] = field(hash=False)
    """The tension in σ that each source would have left at this step, the best first."""


@dataclass(frozen=True)
class EpsilonSelection(Result):
    """The sources whose error on the error does most for the fit, in the order that they were taken."""

    epsilon: float
    level: float
    steps: tuple[SelectionStep, ...]

    @property
    def sources(self) -> list[str]:
        return [step.source for step in self.steps if step.source]

    def _tables(self) -> list[Table]:
        """A row for each step."""
        rows: list[list[Cell]] = []
        for step in self.steps:
            test = step.goodness_of_fit
            rival = list(step.candidates.items())[1:2]
            rows.append([step.source or "(as it stands)", test.p_value, Rounded(test.sigma, 1)])
            rows[-1].append(with_interval(step.interval.value, step.interval.pieces))
            rows[-1] += [f"{name} ({sigma:.2f}σ)" for name, sigma in rival] or [None]
        is_good = self.steps[-1].goodness_of_fit.p_value >= self.level
        verdict = "is reached" if is_good else "is not reached, and no other source helps. Try a larger ε"
        columns = ["source", "p-value", "σ", self.steps[0].interval.parameter, "next best"]
        title = f"Giving ε = {self.epsilon:g} to one source after another"
        return [Table(title, columns, rows, [f"A p-value of {self.level:g} {verdict}.", DIAGNOSIS])]
