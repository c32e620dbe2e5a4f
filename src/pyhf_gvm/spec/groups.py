"""Stored terms in a form that is easy to edit: by the positions of their parameters."""

from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from pyhf_gvm.spec.parameters import Json, Parameters
from pyhf_gvm.spec.stored_terms import resolve_terms
from pyhf_gvm.spec.structure import Spec, stored_terms, with_block
from pyhf_gvm.spec.validation import require_unique


class Group(NamedTuple):
    """One entry of a workspace's "terms"."""

    name: str
    members: tuple[int, ...]
    correlation: float | Sequence[Sequence[float]] = 0
    epsilon: float = 0.0
    independent: bool = False

    def keeping(self, wanted: Collection[int]) -> Group:
        """The group of those members that are wanted, with their marginal correlation."""
        kept = [place for place, member in enumerate(self.members) if member in wanted]
        correlation = self.correlation
        if len(kept) == len(self.members):
            return self
        if len(kept) < 2:
            correlation = 0
        elif isinstance(correlation, Sequence):
            correlation = [[correlation[row][column] for column in kept] for row in kept]
        return self._replace(members=tuple(self.members[place] for place in kept), correlation=correlation)

    def is_implicit(self, parameters: Parameters) -> bool:
        """Whether it only gives ε to one modifier and is named after it, as `with_epsilon` writes it."""
        owner = parameters.owners[self.members[0]]
        is_named_so = self.name in (owner.name, parameters.labels[self.members[0]])
        return is_named_so and not self.correlation and all(index in owner.indices for index in self.members)


def groups_in(spec: Json, parameters: Parameters) -> list[Group]:
    return [
        Group(
            term["name"],
            tuple(index for name in term["parameters"] for index in parameters.indices(name)),
            term.get("correlation", 0),
            term.get("epsilon", 0.0),
            term.get("independent", False),
        )
        for term in stored_terms(spec)
    ]


def with_groups(spec: Json, groups: Iterable[Group], parameters: Parameters) -> Spec:
    """The workspace with these as its terms, checked."""
    terms = [_stored(group, parameters) for group in groups if group.members]
    resolve_terms(terms, parameters)
    require_unique("terms", (term["name"] for term in terms))
    return with_block(spec, terms=terms)


def _stored(group: Group, parameters: Parameters) -> Json:
    entry: dict[str, Any] = {"name": group.name, "parameters": _names(group.members, parameters)}
    for key in ("correlation", "epsilon", "independent"):
        if value := getattr(group, key):
            entry[key] = value
    return entry


def _names(members: Sequence[int], parameters: Parameters) -> list[str]:
    """A whole set goes by its own name."""
    if len(members) == 1 and parameters.owners[members[0]].is_scalar:
        return [parameters.labels[members[0]]]
    names = []
    for name, run in groupby(members, lambda index: parameters.owners[index].name):
        indices = list(run)
        is_whole = indices == list(parameters.sets[name].indices)
        names += [name] if is_whole else [parameters.labels[index] for index in indices]
    return names
