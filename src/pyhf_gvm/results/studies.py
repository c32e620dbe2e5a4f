"""Results that say what an error on an error, or a correlation, does to a conclusion."""

from dataclasses import dataclass, field
from typing import Literal

from pyhf_gvm.results.estimates import Interval, Strain
from pyhf_gvm.results.hypotheses import BAND_COLUMNS, ChiSquareTest
from pyhf_gvm.results.method import RECIPE_NAMES
from pyhf_gvm.results.pieces import narrowest
from pyhf_gvm.results.result import Result
from pyhf_gvm.results.table import Cell, Rounded, Table, stated, with_error

TARGETS = ("interval", "significance", "cls", "limit")
SCAN_TARGETS = (*TARGETS, "tension")
TARGET_NAMES = {
    "tension": "tension / σ",
    "significance": "significance / σ",
    "cls": "CLs",
    "limit": "upper limit",
}


@dataclass(frozen=True)
class Outcome:
    """A significance, a CLs, an upper limit or a tension, at one point of a scan.

    Attributes
    ----------
    observed : float
        Its observed value.
    expected : tuple of float
        The band from −2σ to +2σ. For a significance it is the median alone, and for a tension it is empty.
    strained : tuple of Strain
        The most stretched terms in the fit behind it: without signal, with the tested one, or at the limit.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> workspace = gvm.examples.workspace()
    >>> scan = gvm.infer.epsilon_scan(workspace, "bkg_theory", [0.4], target="limit")
    >>> print(f"{scan.curves['bkg_theory'][0].outcome.observed:.2f}")
    1.44
    """

    observed: float
    expected: tuple[float, ...] = ()
    strained: tuple[Strain, ...] = ()


@dataclass(frozen=True)
class SensitivityRow:
    """The results when one systematic alone is given the trial ε. Those that were no target are None.

    Attributes
    ----------
    name : str
        The systematic.
    value : float or None
        The best fit of the parameter of interest.
    uncertainty : float or None
        Half the length of its one-sigma set.
    shift : float or None
        The change of the value, in units of the original uncertainty.
    widening : float or None
        The relative change of the uncertainty.
    is_estimate : bool
        Whether these numbers come from the linearised model, and not from fits.
    significance : float or None
        The observed significance.
    cls : float or None
        The observed CLs.
    limit : float or None
        The observed limit.
    strain : Strain or None
        The systematic in the fit behind the first of those three, if the row was refitted.
    lost_at : dict
        For "5σ", "3σ" and "exclusion": the ε, up to 0.71, at which a refitted row loses that claim.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> row = gvm.infer.sensitivity(data, model, epsilon=0.5).rows[0]
    >>> print(f"{row.name}: {row.significance:.1f}σ")
    rare_cross_section: 2.3σ
    """

    name: str
    value: float | None = None
    uncertainty: float | None = None
    shift: float | None = None
    widening: float | None = None
    is_estimate: bool = False
    significance: float | None = None
    cls: float | None = None
    limit: float | None = None
    strain: Strain | None = None
    lost_at: dict[str, float] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Sensitivity(Result):
    """Systematics ranked by what an error on their error would change, from `pyhf_gvm.infer.sensitivity`.

    Attributes
    ----------
    poi : str
        The parameter of interest.
    value : float
        Its best fit, as the model stands.
    uncertainty : float
        Half the length of its one-sigma set, as the model stands.
    epsilon : float
        The trial error on the error.
    rows : tuple of SensitivityRow
        One for each systematic, the most important first.
    targets : tuple of str
        What they were judged by.
    significance : float or None
        The significance as the model stands, if it is a target.
    cls : float or None
        The same for CLs.
    limit : float or None
        The same for the limit.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> gvm.infer.sensitivity(data, model).targets
    ('interval', 'significance')
    """

    poi: str
    value: float
    uncertainty: float
    epsilon: float
    rows: tuple[SensitivityRow, ...]
    targets: tuple[str, ...]
    significance: float | None = None
    cls: float | None = None
    limit: float | None = None

    @property
    def tests(self) -> list[str]:
        """The targets other than the interval."""
        return [target for target in self.targets if target != "interval"]

    def _tables(self) -> list[Table]:
        """A row for each systematic."""
        header = ["systematic", *(TARGET_NAMES[target] for target in self.tests)]
        if self.tests:
            header += ["pull", "fitted / nominal width"]
        if "interval" in self.targets:
            header += ["value", "uncertainty", "shift / σ", "widening (%)"]
        has_losses = any(row.lost_at for row in self.rows)
        rows = [self._row(row) + ([losses(row.lost_at)] if has_losses else []) for row in self.rows]
        notes = []
        if self.tests:
            now = ", ".join(f"{TARGET_NAMES[target]} = {getattr(self, target):.4g}" for target in self.tests)
            where = "without signal" if self.tests[0] == "significance" else "with the tested signal"
            notes = [f"As it stands: {now}. The pull and the width are those of the fit {where}."]
        if any(row.is_estimate for row in self.rows):
            notes.append("≈: estimated from the linearised model. Raise top to refit more.")
        estimate = stated(self.poi, self.value, self.uncertainty)
        title = f"What ε = {self.epsilon:g} on each systematic in turn does to {estimate}"
        return [Table(title, header + (["lost at ε"] if has_losses else []), rows, notes)]

    def _row(self, row: SensitivityRow) -> list[Cell]:
        cells: list[Cell] = [
            row.name + (" (≈)" if row.is_estimate else ""),
            *(getattr(row, t) for t in self.tests),
        ]
        if self.tests:
            cells += _strain_cells(row.strain)[1:]
        if row.value is None or row.uncertainty is None or row.shift is None or row.widening is None:
            return cells
        changes = Rounded(row.shift, 0.1), Rounded(100 * row.widening, 1)
        return [*cells, *with_error(row.value, row.uncertainty), *changes]


def losses(lost_at: dict[str, float]) -> str:
    return ", ".join(f"{claim} at {setting:.2f}" for claim, setting in lost_at.items())


def _strain_cells(strain: Strain | None) -> list[Cell]:
    return [strain.name, Rounded(strain.pull, 1), Rounded(strain.width, 1)] if strain else [None] * 3


@dataclass(frozen=True)
class SettingPoint:
    """The result at one point of a scan.

    Attributes
    ----------
    setting : float
        The value of ε, of the factor or of the correlation.
    interval : Interval
        The confidence set there.
    goodness_of_fit : ChiSquareTest
        The test of the fit there.
    outcome : Outcome or None
        The scan's target, if that is not the interval.
    scale_count : int
        How many unknown scales the model has.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> combination = gvm.examples.combination()
    >>> (point,) = gvm.infer.epsilon_scan(combination, "syst", [0.4]).curves["syst"]
    >>> print(f"{point.interval.value:.2f}, with p = {point.goodness_of_fit.p_value:.3f}")
    10.34, with p = 0.005
    """

    setting: float
    interval: Interval
    goodness_of_fit: ChiSquareTest
    outcome: Outcome | None = None
    scale_count: int = 0


@dataclass(frozen=True)
class SettingScan(Result):
    """A result against ε or against a correlation, from `pyhf_gvm.infer.epsilon_scan` and its relatives.

    Attributes
    ----------
    setting : str
        What was varied: "epsilon", "factor" or "correlation".
    parameter : str
        The parameter that the intervals are of.
    cl : float
        The confidence level.
    bartlett : str
        The calibration that was used.
    curves : dict
        The points, by the source that was varied. Sources that were varied together make one curve.
    notes : tuple of str
        The points that have no answer, each with its cause. They are not in the curves.
    target : str
        What was followed.
    thresholds : dict
        The target's value at each claim: "5σ" and "3σ", or "exclusion".
    lost_at : dict
        By curve and claim: the first value of the setting at which the claim is lost, if it is.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> combination = gvm.examples.combination()
    >>> scan = gvm.infer.epsilon_scan(combination, "syst", target="tension")
    >>> {claim: round(epsilon, 2) for claim, epsilon in scan.lost_at["syst"].items()}
    {'5σ': 0.15, '3σ': 0.36}
    """

    setting: Literal["epsilon", "factor", "correlation"]
    parameter: str
    cl: float
    bartlett: str
    curves: dict[str, tuple[SettingPoint, ...]]
    notes: tuple[str, ...] = ()
    target: str = "interval"
    thresholds: dict[str, float] = field(default_factory=dict, hash=False)
    lost_at: dict[str, dict[str, float]] = field(default_factory=dict, hash=False)

    @property
    def symbol(self) -> str:
        """The name of the setting, for an axis or a heading."""
        return {"epsilon": "ε", "factor": "factor on ε"}.get(self.setting, self.setting)

    def _tables(self) -> list[Table]:
        """A row for each point and each piece of its confidence set; before that, any other target."""
        rows: list[list[Cell]] = []
        for name, points in self.curves.items():
            for point in points:
                pieces, test = point.interval.pieces, point.goodness_of_fit
                for piece in pieces:
                    numbers = (Rounded(x, narrowest(pieces)) for x in (point.interval.value, *piece))
                    p_value = test.p_value if test.ndof else None
                    rows.append(
                        [name, point.setting, *numbers, test.statistic, test.ndof, p_value, point.scale_count]
                    )
        title = f"{self.parameter} against {self.symbol}: {100 * self.cl:.4g}% confidence sets"
        columns = ["source", self.symbol, "value", "low", "high", "χ²", "ndof", "p-value", "scales"]
        sets = Table(title, columns, rows, [f"With {RECIPE_NAMES[self.bartlett]}.", *self.notes])
        return [sets] if self.target == "interval" else [self._outcomes(), sets]

    def _outcomes(self) -> Table:
        rows = [
            [name, point.setting, it.observed, *it.expected, *_strain_cells(next(iter(it.strained), None))]
            for name, points in self.curves.items()
            for point in points
            if (it := point.outcome)
        ]
        numbers = ("observed", "expected") if self.target == "significance" else BAND_COLUMNS
        columns = ["source", self.symbol, *numbers, "most stretched", "pull", "fitted / nominal width"]
        notes = [f"Lost with {name}: {losses(lost)}." for name, lost in self.lost_at.items() if lost]
        shown = 3 if self.target == "tension" else len(columns)
        title = f"{TARGET_NAMES[self.target]} against {self.symbol}"
        return Table(title, columns[:shown], [row[:shown] for row in rows], notes)
