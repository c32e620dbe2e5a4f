"""A result and the fit quality against an error on the error, or against a correlation."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from pyhf_gvm.errors import GVMError, InputError
from pyhf_gvm.infer.estimation.intervals import confidence_set
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.fit_quality import fit_test
from pyhf_gvm.infer.profiling.fitted_terms import strains
from pyhf_gvm.infer.profiling.fitter import choice, probability
from pyhf_gvm.infer.profiling.setup import Method, Procedure, Setup, method_of
from pyhf_gvm.infer.studies import claims
from pyhf_gvm.infer.studies.adjustables import Adjustable, Comparable, Patterns, as_adjustable
from pyhf_gvm.infer.studies.measures import MEASURES, Question
from pyhf_gvm.infer.testing.hypotests import discovery, hypothesis_test
from pyhf_gvm.infer.testing.upper_limits import find_limit
from pyhf_gvm.parallel.execution import run_tasks
from pyhf_gvm.results.hypotheses import ChiSquareTest
from pyhf_gvm.results.result import reported
from pyhf_gvm.results.studies import SCAN_TARGETS, Outcome, SettingPoint, SettingScan
from pyhf_gvm.results.tensions import Tension
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.stored_terms import check_epsilon

log = logging.getLogger(__name__)

EPSILONS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6)
# A workspace's parameters cannot be fully correlated.
CORRELATIONS = (0.0, 0.2, 0.4, 0.6, 0.8, 0.99)
FACTORS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.25, 1.5)

Change = tuple[tuple[str, ...], float]
"""The sources to set, and their value."""
_NO_CHANGE: Change = ((), 0.0)


def epsilon_scan(
    subject: Adjustable | Json,
    sources: Patterns = "*",
    values: Iterable[float] = EPSILONS,
    *,
    together: bool = False,
    measurement: str | None = None,
    **options: Any,
) -> SettingScan:
    """Vary ε on each matching source in turn, or on all `together`. Other sources keep theirs.

    `subject` is a combination or a workspace. Every point has the interval and the fit quality. With
    `target="significance"`, `"cls"` (at `poi_test`) or `"limit"` (at `level`) it has that as its `outcome`,
    and `lost_at` says where 5σ, 3σ or the exclusion is lost. `target="tension"` follows that of the fit; or,
    in a combination, that with the measurements named in `against`. The other `options` are `parameter`,
    `cl`, `executor`, `track_progress`, and `bartlett` with its `ntoys` and `seed`.
    """
    adjustable = as_adjustable(subject, measurement)
    epsilons = [check_epsilon(value) for value in values]
    names = adjustable.select(sources)
    curves = {_title(sources): tuple(names)} if together else {name: (name,) for name in names}
    changes = {
        (title, epsilon): _epsilon_change(adjustable, varied, epsilon)
        for title, varied in curves.items()
        for epsilon in epsilons
    }
    return _scan("epsilon", partial(_at_epsilon, adjustable), changes, **options)


def epsilon_factor_scan(
    subject: Adjustable | Json,
    values: Iterable[float] = FACTORS,
    *,
    measurement: str | None = None,
    **options: Any,
) -> SettingScan:
    """Multiply every ε by one factor, so that their ratios stay. `options` are those of `epsilon_scan`."""
    factors = [float(value) for value in values]
    if outside := [value for value in factors if not 0 <= value < np.inf]:
        raise InputError(f"a factor on epsilon is {outside[0]:g}, but must be finite and not negative.")
    changes = {("all", value): (("all",), value) for value in factors}
    return _scan("factor", partial(_at_factor, as_adjustable(subject, measurement)), changes, **options)


def correlation_scan(
    subject: Adjustable | Json,
    sources: Patterns,
    values: Iterable[float] = CORRELATIONS,
    *,
    between: tuple[Patterns, Patterns] | None = None,
    measurement: str | None = None,
    **options: Any,
) -> SettingScan:
    """Vary one correlation. `options` are those of `epsilon_scan`.

    In a combination it is that of the matching sources, throughout or `between` two sets of measurements.
    In a workspace it is that of a term, or among the matching parameters.
    """
    correlations = [float(value) for value in values]
    if outside := [value for value in correlations if not abs(value) <= 1]:
        raise InputError(f"a correlation to scan is {outside[0]:g}, but must be from -1 to 1.")
    names = (sources,) if isinstance(sources, str) else tuple(sources)
    changes = {(_title(sources), value): (names, value) for value in correlations}
    vary = partial(_at_correlation, as_adjustable(subject, measurement), between)
    return _scan("correlation", vary, changes, **options)


def _title(patterns: Patterns) -> str:
    return (
        "all"
        if patterns in ("*", ["*"], ("*",))
        else patterns
        if isinstance(patterns, str)
        else ", ".join(patterns)
    )


def _epsilon_change(subject: Adjustable, names: tuple[str, ...], epsilon: float) -> Change:
    """Each curve passes through the subject as it stands, which then needs only one fit."""
    return _NO_CHANGE if all(subject.has_epsilon(name, epsilon) for name in names) else (names, epsilon)


def _at_epsilon(subject: Adjustable, names: tuple[str, ...], epsilon: float) -> Adjustable:
    return subject.with_epsilon(dict.fromkeys(names, epsilon)) if names else subject


def _at_factor(subject: Adjustable, names: tuple[str, ...], factor: float) -> Adjustable:
    return subject.with_epsilon_factor(factor)


def _at_correlation(subject: Adjustable, between: Any, names: tuple[str, ...], value: float) -> Adjustable:
    return subject.with_correlation(names, value, between=between, keep_scales=True)


def _scan(
    setting: Literal["epsilon", "factor", "correlation"],
    vary: Callable[..., Adjustable],
    changes: Mapping[tuple[str, float], Change],
    *,
    parameter: str | None = None,
    cl: float | None = None,
    target: str = "interval",
    poi_test: float = 1.0,
    level: float = 0.05,
    against: Patterns = (),
    **options: Any,
) -> SettingScan:
    """`changes` is by curve and value. Points that make the same change share one result."""
    if not changes:
        raise InputError("there is nothing to scan. Give at least one source and one value.")
    method = method_of(**options)
    tasks = list(dict.fromkeys(changes.values()))
    question = Question(poi_test, probability("level", level))
    if against and choice("target", target, SCAN_TARGETS) != "tension":
        raise InputError('"against" goes with the target "tension".')
    job = _Job(
        vary,
        parameter,
        cl,
        choice("target", target, SCAN_TARGETS),
        question,
        method.in_this_process(),
        against,
    )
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
    thresholds = claims.thresholds(target, *question)
    sources = {title: names for (title, _), (names, _) in changes.items() if names}
    lost_at = {
        title: job.losses(names, points[title], thresholds) for title, names in sources.items() if thresholds
    }
    scan = SettingScan(
        setting,
        first.parameter,
        first.cl,
        method.recipe,
        finished,
        tuple(failures),
        target,
        thresholds,
        lost_at,
        doubts=kinds,
    )
    return reported(scan)


@dataclass(frozen=True)
class _Job:
    """All that the points of a scan share."""

    vary: Callable[..., Adjustable]
    parameter: str | None
    cl: float | None
    target: str
    question: Question
    method: Method
    against: Patterns

    def __call__(self, change: Change) -> tuple[SettingPoint, list[str]] | GVMError:
        """With its doubts. A value that leaves no valid model must not lose the other points."""
        try:
            subject = self.vary(*change)
            setup = self._set_up(subject)
            interval, search = confidence_set(setup.fitter, None, self.cl, setup.calibration)
            quality = fit_test(setup.fitter, search.best, setup.calibration)
            outcome, found = None, quality.doubts
            if self.target == "tension":
                test = self._tension(subject) if self.against else quality
                outcome = Outcome(test.sigma)
                found = test.doubts
            elif self.target != "interval":
                outcome, found = self._outcome(setup)
            scales = setup.fitter.likelihood.terms.count
            return SettingPoint(change[1], interval, quality, outcome, scales), interval.doubts + found
        except GVMError as error:
            return error

    def _set_up(self, subject: Adjustable) -> Setup:
        model, data = (_comparable(subject).without(self.against) if self.against else subject).compiled()
        return self.method.set_up(data, replace(model, poi_name=self.parameter or model.poi_name))

    def _tension(self, subject: Adjustable) -> Tension | ChiSquareTest:
        if not self.against:
            fitter, calibration, _ = self._set_up(subject)
            return fit_test(fitter, fitter.best(), calibration)
        recipe, toys = self.method.recipe, self.method.toys
        return _comparable(subject).tension(self.against, bartlett=recipe, ntoys=toys.ntoys, seed=toys.seed)

    def _outcome(self, setup: Setup) -> tuple[Outcome, list[str]]:
        if self.target == "significance":
            found = discovery(setup, Procedure.of("q0"))
            return Outcome(found.observed, (found.expected,), found.strained), found.doubts
        if self.target == "cls":
            test = hypothesis_test(self.question.poi_test, setup, Procedure.of())
            return Outcome(
                test.result.cls, test.result.expected, test.strained(setup.fitter)
            ), test.result.doubts
        limit = find_limit(setup, Procedure.of(), self.question.level)
        fitter = setup.fitter
        tested = np.array([fitter.floating_index()])
        at_limit = fitter.minimise(fitter.problem.holding(tested, limit.observed), fitter.start)
        return Outcome(
            limit.observed, tuple(limit.expected), strains(fitter, tested, at_limit.x)
        ), limit.doubts

    def losses(
        self, names: tuple[str, ...], points: Iterable[SettingPoint], thresholds: Mapping[str, float]
    ) -> dict[str, float]:
        def value_at(setting: float) -> float:
            subject = self.vary(names, setting)
            if self.target == "tension":
                return self._tension(subject).sigma
            fitter, calibration, _ = self._set_up(subject)
            return MEASURES[self.target](fitter, calibration, self.question).value

        known = [(point.setting, point.outcome.observed) for point in points if point.outcome]
        found = {
            claim: claims.first_loss(self.target, each, known, value_at) for claim, each in thresholds.items()
        }
        return {claim: setting for claim, setting in found.items() if setting is not None}


def _comparable(subject: Adjustable) -> Comparable:
    if not isinstance(subject, Comparable):
        raise InputError('"against" is for the measurements of a combination. For a workspace, leave it out.')
    return subject
