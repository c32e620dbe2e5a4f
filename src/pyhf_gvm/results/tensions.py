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
    """A prediction, or a measurement, that the others are compared with.

    Attributes
    ----------
    name : str
        Its name.
    observable : str or None
        What it is a value of.
    value : float
        Its value.
    error : float
        Its total error, as quoted.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> combination = gvm.examples.combination()
    >>> (reference,) = combination.tension(against="D").against
    >>> print(f"{reference.value} ± {reference.error:.2f}")
    20.0 ± 1.41
    """

    name: str
    observable: str | None
    value: float
    error: float


@dataclass(frozen=True)
class Tension(Result):
    """How far some measurements are from others, or from their own fit, from `Combination.tension`.

    Attributes
    ----------
    sigma : float
        The two-sided significance, with errors on errors.
    p_value : float
        The same as a p-value.
    blue_sigma : float
        The significance with the errors as quoted.
    ndof : int
        The degrees of freedom.
    raw_statistic : float
        The statistic before the calibration.
    bartlett : str
        The calibration that was used.
    scale_counts : dict
        How many scales each source with an ε has, among these measurements.
    measurements : tuple of str
        The measurements on one side.
    against : tuple of Reference
        Those on the other. It is empty for the test of a fit.
    pairs : tuple of Tension
        For a fit: the pairs that are least compatible as quoted, each tested on its own.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> combination = gvm.examples.combination()
    >>> print(combination.tension(pairs=1))
    Tension
    measurements    against    ndof  σ as quoted  σ with ε    p-value
    --------------  ---------  ----  -----------  --------  ---------
    4 measurements  their fit     3         5.53      4.44  9.089e-06
    B               D             1         5.45      4.97  6.653e-07
    σ is two-sided.
    Scales: 4 for "syst".
    """

    sigma: float
    p_value: float
    blue_sigma: float
    ndof: int
    raw_statistic: float
    bartlett: str
    scale_counts: dict[str, int] = field(hash=False)
    measurements: tuple[str, ...]
    against: tuple[Reference, ...]
    pairs: tuple[Tension, ...] = ()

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
        single = [f"1 each for {len(single)} {'other sources' if several else 'sources'}"]
    return [f"Scales: {', '.join(several + single)}."] if counts else []


@dataclass(frozen=True)
class SelectionStep:
    """The fit once one more source has the trial ε.

    Attributes
    ----------
    source : str or None
        That source. It is None for the fit as it stands.
    goodness_of_fit : ChiSquareTest or Tension
        The test of the fit.
    interval : Interval
        The one-sigma set.
    candidates : dict
        The tension in σ that each source would have left at this step, the best first.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> combination = gvm.examples.combination()
    >>> steps = gvm.infer.select_epsilon(combination, epsilon=0.6).steps
    >>> [(step.source, round(step.goodness_of_fit.sigma, 1)) for step in steps]
    [(None, 4.4), ('syst', 2.0)]
    """

    source: str | None
    goodness_of_fit: ChiSquareTest | Tension
    interval: Interval
    candidates: dict[str, float] = field(hash=False)


@dataclass(frozen=True)
class EpsilonSelection(Result):
    """The sources whose ε does most for a fit, from `pyhf_gvm.infer.select_epsilon`.

    Attributes
    ----------
    epsilon : float
        What each chosen source was given.
    level : float
        The p-value that was aimed at.
    steps : tuple of SelectionStep
        The fit as it stands, and then after each choice.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> combination = gvm.examples.combination()
    >>> len(gvm.infer.select_epsilon(combination, epsilon=0.6).steps)
    2
    """

    epsilon: float
    level: float
    steps: tuple[SelectionStep, ...]

    @property
    def sources(self) -> list[str]:
        """The names of the chosen sources, in the order that they were taken."""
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
