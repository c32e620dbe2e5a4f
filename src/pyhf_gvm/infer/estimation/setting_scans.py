"""The value, the interval and the fit quality against an error on the error, or against a correlation."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Protocol

from pyhf_gvm.arrays import Array
from pyhf_gvm.errors import GVMError, InputError
from pyhf_gvm.infer.estimation.intervals import confidence_set
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.fit_quality import fit_test
from pyhf_gvm.infer.profiling.setup import Method, method_of
from pyhf_gvm.parallel.execution import run_tasks
from pyhf_gvm.results.averages import SettingPoint, SettingScan
from pyhf_gvm.results.result import reported
from pyhf_gvm.spec import edits
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.groups import groups_in
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.selection import select
from pyhf_gvm.spec.stored_terms import check_epsilon
from pyhf_gvm.spec.structure import stored_terms
from pyhf_gvm.spec.workspaces import compile_workspace

log = logging.getLogger(__name__)

EPSILONS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6)
# A workspace's parameters cannot be fully correlated.
CORRELATIONS = (0.0, 0.2, 0.4, 0.6, 0.8, 0.99)

Patterns = str | Sequence[str]
Change = tuple[tuple[str, ...], float]
"""The sources to set, and their value."""
_NO_CHANGE: Change = ((), 0.0)


class Adjustable(Protocol):
    """What a scan varies. A `Combination` is one."""

    def select(self, patterns: Patterns) -> list[str]: ...

    def has_epsilon(self, name: str, epsilon: float) -> bool: ...

    def with_epsilon(self, epsilons: Mapping[str, Any]) -> "Adjustable": ...

    def with_correlation(self, sources: Patterns, correlation: Any, *, between: Any) -> "Adjustable": ...

    def compiled(self) -> tuple[CompiledModel, Array]: ...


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

    `subject` is a combination or a workspace. `options` are `parameter`, `cl`, `executor`, `track_progress`,
    and `bartlett` with its `ntoys` and `seed`.
    """
    adjustable = _adjustable(subject, measurement)
    epsilons = [check_epsilon(value) for value in values]
    names = adjustable.select(sources)
    curves = {_title(sources): tuple(names)} if together else {name: (name,) for name in names}
    changes = {
        (title, epsilon): _epsilon_change(adjustable, varied, epsilon)
        for title, varied in curves.items()
        for epsilon in epsilons
    }
    return _scan("epsilon", partial(_at_epsilon, adjustable), changes, **options)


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
    vary = partial(_at_correlation, _adjustable(subject, measurement), between)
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


def _at_correlation(subject: Adjustable, between: Any, names: tuple[str, ...], value: float) -> Adjustable:
    return subject.with_correlation(names, value, between=between)


def _scan(
    setting: Literal["epsilon", "correlation"],
    vary: Callable[..., Adjustable],
    changes: Mapping[tuple[str, float], Change],
    *,
    parameter: str | None = None,
    cl: float | None = None,
    **options: Any,
) -> SettingScan:
    """`changes` is by curve and value. Points that make the same change share one result."""
    if not changes:
        raise InputError("there is nothing to scan. Give at least one source and one value.")
    method, tasks = method_of(**options), list(dict.fromkeys(changes.values()))
    done = run_tasks(
        partial(_point, vary, parameter, cl, method.in_this_process()),
        tasks,
        executor=method.toys.executor,
        progress="scan" if method.toys.track_progress else None,
    )
    outcomes = {tasks[index]: outcome for index, outcome in done}
    points: dict[str, list[SettingPoint]] = {title: [] for title, _ in changes}
    failures = {}
    for (title, value), change in changes.items():
        if isinstance(outcome := outcomes[change], SettingPoint):
            points[title].append(replace(outcome, setting=value))
        else:
            failures[f'"{title}" has no result at {setting} {value:g}: {outcome}'] = outcome
    if not any(points.values()):
        raise next(iter(failures.values()))
    for note in failures:
        log.warning("%s", note)
    first = next(point.interval for curve in points.values() for point in curve)
    finished = {title: tuple(curve) for title, curve in points.items()}
    kinds = doubts.one_of_each_kind(
        *(p.interval.doubts + p.goodness_of_fit.doubts for curve in points.values() for p in curve)
    )
    scan = SettingScan(
        setting, first.parameter, first.cl, method.recipe, finished, tuple(failures), doubts=kinds
    )
    return reported(scan)


def _point(
    vary: Callable[..., Adjustable],
    parameter: str | None,
    cl: float | None,
    method: Method,
    task: Change,
) -> SettingPoint | GVMError:
    """A value that leaves no valid model is part of the answer, and must not lose the other points."""
    names, value = task
    try:
        model, data = vary(names, value).compiled()
        fitter, calibration, _ = method.set_up(data, model)
        interval, search = confidence_set(fitter, parameter, cl, calibration)
        return SettingPoint(value, interval, fit_test(fitter, search.best, calibration))
    except GVMError as error:
        return error


def _adjustable(subject: Adjustable | Json, measurement: str | None) -> Adjustable:
    if isinstance(subject, Mapping):
        return _Workspace(dict(subject), compile_workspace(subject, measurement)[0])
    if not hasattr(subject, "compiled"):
        raise InputError(f"a scan needs a Combination or a Workspace, not a {type(subject).__name__}.")
    return subject


class _Workspace:
    """A workspace that is compiled once, as only its terms change."""

    def __init__(self, spec: Json, model: CompiledModel) -> None:
        self.spec, self.model = spec, model

    def _correlated(self) -> dict[str, tuple[int, ...]]:
        parameters = self.model.parameters
        return {g.name: g.members for g in groups_in(self.spec, parameters) if not g.is_implicit(parameters)}

    def select(self, patterns: Patterns) -> list[str]:
        """Parameters in a joint term share its ε, so the term stands for them."""
        parameters, groups = self.model.parameters, self._correlated()
        group_of = {member: name for name, members in groups.items() for member in members}
        selected: list[str] = []
        for pattern in [patterns] if isinstance(patterns, str) else patterns:
            names, named = select(pattern, parameters, groups)
            for name in names:
                indices = parameters.indices(name)
                if group_of.keys() & indices:
                    selected += [group_of.get(index, parameters.labels[index]) for index in indices]
                elif name == pattern or not self.model.fixed[indices].all():
                    selected.append(name)
            selected += named
        return list(dict.fromkeys(selected))

    def has_epsilon(self, name: str, epsilon: float) -> bool:
        """Setting an ε can regroup the terms, so only a workspace with none is sure to stay the same."""
        return epsilon == 0 and not self.model.terms

    def with_epsilon(self, epsilons: Mapping[str, Any]) -> "_Workspace":
        return _Workspace(edits.with_epsilon(self.spec, epsilons), self.model)

    def with_correlation(self, sources: Patterns, correlation: Any, *, between: Any) -> "_Workspace":
        if between is not None:
            raise InputError(
                '"between" is for combinations. In a workspace, name the parameters to correlate.'
            )
        name, members = "scanned correlation", list(sources)
        if len(members) == 1 and members[0] in (groups := self._correlated()):
            name, members = members[0], [self.model.labels[index] for index in groups[members[0]]]
        return _Workspace(edits.with_correlation(self.spec, name, members, correlation), self.model)

    def compiled(self) -> tuple[CompiledModel, Array]:
        model = self.model.with_terms(stored_terms(self.spec))
        return model, model.data({each["name"]: each["data"] for each in self.spec["observations"]})
