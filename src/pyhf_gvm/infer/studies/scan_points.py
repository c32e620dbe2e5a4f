"""The points of a scan of ε or of a correlation: each one's result, and the curves that they make."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from pyhf_gvm.errors import GVMError, InputError
from pyhf_gvm.infer.estimation.intervals import confidence_set
from pyhf_gvm.infer.estimation.set_search import Reach
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.arguments import choice, probability
from pyhf_gvm.infer.profiling.fit_quality import fit_test
from pyhf_gvm.infer.profiling.fitted_terms import strains
from pyhf_gvm.infer.profiling.setup import Method, Procedure, Setup
from pyhf_gvm.infer.studies import claims
from pyhf_gvm.infer.studies.adjustables import Adjustable, agreement, without_predictions
from pyhf_gvm.infer.studies.measures import MEASURES, Question
from pyhf_gvm.infer.testing.hypotests import discovery, hypothesis_test
from pyhf_gvm.infer.testing.upper_limits import find_limit
from pyhf_gvm.parallel.execution import run_tasks
from pyhf_gvm.results.result import reported
from pyhf_gvm.results.studies import SCAN_TARGETS, Outcome, SettingPoint, SettingScan
from pyhf_gvm.spec.names import Patterns

log = logging.getLogger(__name__)

Change = tuple[tuple[str, ...], float]
"""The sources to set, and their value."""
_WORTH_A_PILOT = 10
"""With this many points, it pays to find one interval twice, and to start the others from its ends."""


class Goal(NamedTuple):
    """What a scan follows."""

    parameter: str | None
    cl: float | None
    target: str
    question: Question
    against: Patterns

    @classmethod
    def of(
        cls,
        parameter: str | None,
        cl: float | None,
        target: str,
        poi_test: float,
        level: float,
        against: Patterns,
    ) -> Goal:
        choice("target", target, SCAN_TARGETS)
        if against and target != "tension":
            raise InputError('"against" goes with the target "tension".')
        return cls(parameter, cl, target, Question(poi_test, probability("level", level)), against)


def run_scan(
    setting: Literal["epsilon", "factor", "correlation"],
    vary: Callable[..., Adjustable],
    changes: Mapping[tuple[str, float], Change],
    goal: Goal,
    method: Method,
) -> SettingScan:
    """`changes` is by curve and value. Points that make the same change share one result."""
    if not changes:
        raise InputError("there is nothing to scan. Give at least one source and one value.")
    tasks = list(dict.fromkeys(changes.values()))
    job = _Job(vary, goal, method.in_this_process())
    if len(tasks) >= _WORTH_A_PILOT:
        job = job.guided_by(tasks[len(tasks) // 2])
    done = run_tasks(
        job,
        tasks,
        executor=method.toys.executor,
        progress="scan" if method.toys.track_progress else None,
    )
    outcomes = {tasks[index]: outcome for index, outcome in done}
    points: dict[str, list[SettingPoint]] = {title: [] for title, _ in changes}
    failures = {}
    for (title, value), change in changes.items():
        if isinstance(outcome := outcomes[change], GVMError):
            failures[f'"{title}" has no result at {setting} {value:g}: {outcome}'] = outcome
        else:
            points[title].append(replace(outcome[0], setting=value))
    if not any(points.values()):
        raise next(iter(failures.values()))
    for note in failures:
        log.warning("%s", note)
    first = next(point.interval for curve in points.values() for point in curve)
    finished = {title: tuple(curve) for title, curve in points.items()}
    kinds = doubts.one_of_each_kind(*(each[1] for each in outcomes.values() if isinstance(each, tuple)))
    thresholds = claims.thresholds(goal.target, *goal.question)
    sources = {title: names for (title, _), (names, _) in changes.items() if names}
    lost_at = {
        title: job.losses(names, points[title], thresholds) for title, names in sources.items() if thresholds
    }
    scan = SettingScan(
        setting=setting,
        parameter=first.parameter,
        cl=first.cl,
        bartlett=method.recipe,
        curves=finished,
        notes=tuple(failures),
        target=goal.target,
        thresholds=thresholds,
        lost_at=lost_at,
        doubts=kinds,
    )
    return reported(scan)


@dataclass(frozen=True)
class _Job:
    """All that the points of a scan share."""

    vary: Callable[..., Adjustable]
    goal: Goal
    method: Method
    reach: Reach | None = None

    def guided_by(self, change: Change) -> _Job:
        try:
            fitter, calibration, _ = self._set_up(self.vary(*change))
            return replace(self, reach=confidence_set(fitter, None, self.goal.cl, calibration)[1].reach())
        except GVMError:
            return self

    def __call__(self, change: Change) -> tuple[SettingPoint, list[str]] | GVMError:
        """With its doubts. A value that leaves no valid model must not lose the other points."""
        try:
            subject = self.vary(*change)
            setup = self._set_up(subject)
            interval, search = confidence_set(
                setup.fitter, None, self.goal.cl, setup.calibration, reach=self.reach
            )
            quality = fit_test(setup.fitter, search.best, setup.calibration)
            outcome, found = None, quality.doubts
            if self.goal.target == "tension":
                test = agreement(subject, self.goal.against, self.method) if self.goal.against else quality
                outcome = Outcome(test.sigma)
                found = test.doubts
            elif self.goal.target != "interval":
                outcome, found = self._outcome(setup)
            scales = setup.fitter.likelihood.terms.count
            return SettingPoint(change[1], interval, quality, outcome, scales), interval.doubts + found
        except GVMError as error:
            return error

    def _set_up(self, subject: Adjustable) -> Setup:
        model, data = without_predictions(subject, self.goal.against).compiled()
        return self.method.set_up(data, replace(model, poi_name=self.goal.parameter or model.poi_name))

    def _outcome(self, setup: Setup) -> tuple[Outcome, list[str]]:
        if self.goal.target == "significance":
            found = discovery(setup, Procedure.of("q0"))
            return Outcome(found.observed, (found.expected,), found.strained), found.doubts
        if self.goal.target == "cls":
            test = hypothesis_test(self.goal.question.poi_test, setup, Procedure.of())
            result = test.result
            return Outcome(result.cls, result.expected, test.strained(setup.fitter)), result.doubts
        limit = find_limit(setup, Procedure.of(), self.goal.question.level)
        fitter = setup.fitter
        tested = np.array([fitter.floating_index()])
        at_limit = fitter.minimise(fitter.problem.holding(tested, limit.observed), fitter.start)
        strained = strains(fitter, tested, at_limit.x)
        return Outcome(limit.observed, tuple(limit.expected), strained), limit.doubts

    def losses(
        self, names: tuple[str, ...], points: Iterable[SettingPoint], thresholds: Mapping[str, float]
    ) -> dict[str, float]:
        def value_at(setting: float) -> float:
            subject = self.vary(names, setting)
            if self.goal.target == "tension":
                return agreement(subject, self.goal.against, self.method).sigma
            fitter, calibration, _ = self._set_up(subject)
            return MEASURES[self.goal.target](fitter, calibration, self.goal.question).value

        known = [(point.setting, point.outcome.observed) for point in points if point.outcome]
        found = {
            claim: claims.first_loss(self.goal.target, each, known, value_at)
            for claim, each in thresholds.items()
        }
        return {claim: setting for claim, setting in found.items() if setting is not None}
