"""Which systematics would change the result, if their error had an error."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

from pyhf_gvm.calibration.recipes import DEFAULT_RECIPE
from pyhf_gvm.errors import FitError, InputError
from pyhf_gvm.infer.estimation.intervals import confidence_set
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.arguments import (
    AnyModel,
    Flags,
    Numbers,
    ParBounds,
    Workers,
    check_top,
    choice,
    probability,
    with_shared_docs,
)
from pyhf_gvm.infer.profiling.fitted_terms import strains
from pyhf_gvm.infer.profiling.setup import Method, Setup
from pyhf_gvm.infer.studies import claims
from pyhf_gvm.infer.studies.epsilon_trials import EpsilonTrials
from pyhf_gvm.infer.studies.measures import MEASURES, Measure, Question, estimated_intervals
from pyhf_gvm.results.result import reported
from pyhf_gvm.results.studies import TARGETS, Sensitivity, SensitivityRow
from pyhf_gvm.spec.data_vectors import are_asimov
from pyhf_gvm.spec.names import Patterns, as_list
from pyhf_gvm.spec.stored_terms import check_epsilon

REFITTED = 6
_TWO_POINT = 0.71
"""The ε of a width estimated from two numbers, and the largest at which a lost claim is looked for."""


@with_shared_docs
def sensitivity(
    data: Numbers,
    model: AnyModel,
    *,
    epsilon: float = 0.3,
    target: Patterns | None = None,
    top: int | None = REFITTED,
    poi_test: float = 1.0,
    level: float = 0.05,
    init_pars: Numbers | None = None,
    par_bounds: ParBounds | None = None,
    fixed_params: Flags | None = None,
    bartlett: str = DEFAULT_RECIPE,
    optimizer: str = "newton",
    ntoys: int | None = None,
    seed: int | None = None,
    executor: Workers | None = None,
    track_progress: bool = False,
) -> Sensitivity:
    """Rank the systematics by how much an error on their error would change the result.

    Each is given the trial ε in turn, while the others keep theirs. A row ranks by the largest relative
    change that it makes to any target. Start here to learn which ε are worth thinking about.

    Parameters
    ----------
    $data_and_model
    epsilon : float, default 0.3
        The trial error on the error.
    target : {"interval", "significance", "cls", "limit"} or list of them, optional
        What to judge by. The default is the interval and, for a signal strength, the significance if that is
        between 1σ and 15σ, and CLs and the limit if it is below 3σ.
    top : int or None, default 6
        How many of the leading rows to refit. The others are estimated from the linearised model, and can be
        off by a factor of two. None refits them all.
    poi_test : float, default 1
        The signal strength that CLs tests.
    $level
    $fit_settings
    $bartlett
    $optimizer
    $toy_options

    Returns
    -------
    Sensitivity
        A row for each systematic, the most important first. It draws no toys, whatever `bartlett` is.

    Raises
    ------
    $errors

    See Also
    --------
    epsilon_scan : The result against ε, for the systematics that matter.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> workspace = gvm.examples.workspace()
    >>> model = workspace.model()
    >>> result = gvm.infer.sensitivity(workspace.data(model), model, target="limit")
    >>> print(f"{result.rows[0].name} takes the limit from {result.limit:.2f} to {result.rows[0].limit:.2f}")
    JET_scale takes the limit from 1.44 to 1.46
    """
    if check_epsilon(epsilon) == 0:
        raise InputError("epsilon is 0, which changes nothing. Try 0.3.")
    check_top(top)
    named = [choice("target", each, TARGETS) for each in as_list(target or ())]
    question = Question(poi_test, probability("level", level))
    method = Method.of(bartlett, optimizer, ntoys, seed, executor, track_progress)
    setup = method.set_up(data, model, init_pars, par_bounds, fixed_params)
    study = _Study(setup, named, question, epsilon, are_asimov(data, setup.fitter.model))
    rows = study.estimates()
    while True:
        order = sorted(range(len(rows)), key=lambda systematic: -study.change(rows[systematic]))
        if not (estimated := [systematic for systematic in order[:top] if rows[systematic].is_estimate]):
            break
        for systematic in estimated:
            rows[systematic] = study.refitted(systematic)
    for systematic in order[:top]:
        rows[systematic] = study.with_losses(systematic, rows[systematic])
    ranked = [rows[systematic] for systematic in order]
    base = study.interval
    now = {name: measure.value for name, measure in study.measures.items()}
    found = doubts.merged(
        base.doubts, *(measure.doubts() for measure in study.measures.values()), study.failures
    )
    result = Sensitivity(
        base.parameter,
        base.value,
        base.half_width,
        epsilon,
        tuple(ranked),
        study.targets,
        **now,
        doubts=found,
    )
    return reported(result)


class _Study:
    """The targets as they stand, and with the trial ε on one systematic."""

    def __init__(
        self, setup: Setup, targets: list[str], question: Question, epsilon: float, is_asimov: bool
    ) -> None:
        fitter, calibration = setup.fitter, setup.calibration.analytic
        self._question, self._epsilon = question, epsilon
        self.failures: list[str] = []
        self.interval, self._search = confidence_set(fitter, None, None, calibration)
        self.measures = {
            name: MEASURES[name](fitter, calibration, question) for name in MEASURES if name in targets
        }
        if not targets and claims.has_signal_strength(fitter):
            significance = MEASURES["significance"](fitter, calibration, question)
            for name in claims.tests_that_apply(significance.value):
                try:
                    self.measures[name] = (
                        significance
                        if name == "significance"
                        else MEASURES[name](fitter, calibration, question)
                    )
                except FitError as error:
                    self.failures.append(f'The target "{name}" is left out: {error}')
        self.targets = (("interval",) if not targets or "interval" in targets else ()) + tuple(self.measures)
        self._trials = EpsilonTrials(
            fitter, self._search.best.x, calibration.recipe, epsilon, is_asimov=is_asimov
        )

    def change(self, row: SensitivityRow) -> float:
        """The largest among the targets, each relative to its own size in σ."""
        changes = [math.hypot(row.shift or 0, row.widening or 0)]
        for name, measure in self.measures.items():
            before, after = (claims.strength(name, value) for value in (measure.value, getattr(row, name)))
            if after != before:
                # The strength of a limit is a logarithm, so its change is relative already.
                changes.append(abs(after - before) / (1 if name == "limit" else max(before, 1)))
        return max(0 if math.isnan(change) else change for change in changes)

    def estimates(self) -> list[SensitivityRow]:
        if not self._trials.names:
            return []
        columns = {name: measure.estimates(self._trials).tolist() for name, measure in self.measures.items()}
        rows = [
            SensitivityRow(
                name, is_estimate=True, **{target: column[i] for target, column in columns.items()}
            )
            for i, name in enumerate(self._trials.names)
        ]
        if "interval" not in self.targets:
            return rows
        values, errors = estimated_intervals(self._search, self._trials)
        return list(map(self._with_interval, rows, values.tolist(), errors.tolist(), strict=True))

    def refitted(self, systematic: int) -> SensitivityRow:
        fitter = self._trials.fitter(systematic, self._epsilon)
        row = SensitivityRow(self._trials.names[systematic])
        for name in self.measures:
            measure = self._measure(name, systematic, self._epsilon)
            row = replace(row, **{name: measure.value if measure else math.inf})  # type: ignore[arg-type]
            if measure and row.strain is None:
                tested = self._search.profile.tested
                terms = self._trials.terms_of(systematic)
                row = replace(row, strain=strains(fitter, tested, measure.conditional.x, terms)[0])
        if "interval" not in self.targets:
            return row
        found, _ = confidence_set(fitter, None, None, self._trials.calibration, reach=self._search.reach())
        return self._with_interval(row, found.value, found.half_width)

    def _measure(self, target: str, systematic: int, epsilon: float) -> Measure | None:
        """None where the systematic can absorb any signal, so that there is no limit."""
        try:
            return MEASURES[target](
                self._trials.fitter(systematic, epsilon), self._trials.calibration, self._question
            )
        except FitError:
            if target == "limit":
                return None
            raise

    def with_losses(self, systematic: int, row: SensitivityRow) -> SensitivityRow:
        """Where CLs is a target, it judges the exclusion, at far less cost than the limit."""
        lost_at: dict[str, float | None] = {}
        for name, measure in self.measures.items():
            held = {
                claim: threshold
                for claim, threshold in claims.thresholds(name, *self._question).items()
                if claims.strength(name, measure.value) >= claims.strength(name, threshold)
            }
            if not held or (name == "limit" and "cls" in self.measures):
                continue
            value_at = partial(self._value, name, systematic)
            known = [
                (self._trials.present_epsilon(systematic), measure.value),
                (self._epsilon, getattr(row, name)),
            ]
            try:
                known.append((_TWO_POINT, value_at(_TWO_POINT)))
            except FitError as error:
                self.failures.append(
                    f"A claim could not be followed to ε = {_TWO_POINT:g}: for {row.name}, {error}"
                )
            lost_at |= {
                claim: claims.first_loss(name, threshold, known, value_at)
                for claim, threshold in held.items()
            }
        return replace(row, lost_at={claim: each for claim, each in lost_at.items() if each is not None})

    def _value(self, target: str, systematic: int, epsilon: float) -> float:
        return measure.value if (measure := self._measure(target, systematic, epsilon)) else math.inf

    def _with_interval(self, row: SensitivityRow, value: float, error: float) -> SensitivityRow:
        before = self.interval.half_width
        shift = (value - self.interval.value) / before
        widening = error / before - 1 if error != before else 0.0
        return replace(row, value=value, uncertainty=error, shift=shift, widening=widening)
