"""What a scan varies: a combination, or a workspace."""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

from pyhf_gvm.arrays import Array
from pyhf_gvm.errors import InputError
from pyhf_gvm.infer.profiling.fit_quality import fit_test
from pyhf_gvm.infer.profiling.setup import Method
from pyhf_gvm.results.hypotheses import ChiSquareTest
from pyhf_gvm.results.tensions import Tension
from pyhf_gvm.spec import edits
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.data_vectors import data_of
from pyhf_gvm.spec.groups import groups_in
from pyhf_gvm.spec.names import Patterns, as_list
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.selection import select
from pyhf_gvm.spec.structure import stored_terms, with_block
from pyhf_gvm.spec.workspaces import compile_workspace


class Adjustable(Protocol):
    """A `Combination` is one."""

    def select(self, patterns: Patterns) -> list[str]: ...

    def has_epsilon(self, name: str, epsilon: float) -> bool: ...

    def with_epsilon(self, epsilons: Mapping[str, Any]) -> Adjustable: ...

    def with_epsilon_factor(self, factor: float) -> Adjustable: ...

    def with_correlation(
        self, sources: Patterns, correlation: Any, *, between: Any, keep_scales: bool
    ) -> Adjustable: ...

    def compiled(self) -> tuple[CompiledModel, Array]: ...


@runtime_checkable
class Comparable(Protocol):
    """A `Combination`, whose measurements can be set against each other."""

    def without(self, measurements: Patterns) -> Adjustable: ...

    def tension(self, against: Patterns, *, bartlett: str, ntoys: int, seed: int) -> Tension: ...


def as_adjustable(subject: Adjustable | Json, measurement: str | None) -> Adjustable:
    if isinstance(subject, Mapping):
        return _Workspace(dict(subject), compile_workspace(subject, measurement).model)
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
        parameters = self.model.parameters
        groups = self._correlated()
        group_of = {member: name for name, members in groups.items() for member in members}
        selected: list[str] = []
        for pattern in as_list(patterns):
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

    def with_epsilon(self, epsilons: Mapping[str, Any]) -> _Workspace:
        return _Workspace(edits.with_epsilon(self.spec, epsilons), self.model)

    def with_epsilon_factor(self, factor: float) -> _Workspace:
        if not self.model.likelihood.terms.count:
            raise InputError("no term has an epsilon to multiply. Set some first.")
        terms = [{**term, "epsilon": factor * term.get("epsilon", 0)} for term in stored_terms(self.spec)]
        return _Workspace(with_block(self.spec, terms=terms), self.model)

    def with_correlation(
        self, sources: Patterns, correlation: Any, *, between: Any, keep_scales: bool
    ) -> _Workspace:
        """A term has one scale whatever its correlation."""
        if between is not None:
            raise InputError(
                '"between" is for combinations. In a workspace, name the parameters to correlate.'
            )
        name = "scanned correlation"
        members = list(sources)
        if len(members) == 1 and members[0] in (groups := self._correlated()):
            name = members[0]
            members = [self.model.labels[index] for index in groups[members[0]]]
        return _Workspace(edits.with_correlation(self.spec, name, members, correlation), self.model)

    def compiled(self) -> tuple[CompiledModel, Array]:
        model = self.model.with_terms(stored_terms(self.spec))
        return model, data_of(self.spec, model)


def without_predictions(subject: Adjustable, against: Patterns) -> Adjustable:
    return _comparable(subject).without(against) if against else subject


def agreement(subject: Adjustable, against: Patterns, method: Method) -> Tension | ChiSquareTest:
    """The tension with these predictions, or else the goodness of fit."""
    if against:
        toys = method.toys
        return _comparable(subject).tension(against, bartlett=method.recipe, ntoys=toys.ntoys, seed=toys.seed)
    model, data = subject.compiled()
    fitter, calibration, _ = method.set_up(data, model)
    return fit_test(fitter, fitter.best(), calibration)


def _comparable(subject: Adjustable) -> Comparable:
    if not isinstance(subject, Comparable):
        raise InputError('"against" is for the measurements of a combination. For a workspace, leave it out.')
    return subject
