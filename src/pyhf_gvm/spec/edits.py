"""Give a workspace's parameters errors on their errors, and correlations."""

import logging
import math
from collections.abc import Mapping, Sequence
from typing import Any

from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.spec.covariances import with_linearsys
from pyhf_gvm.spec.groups import Group, groups_in, with_groups
from pyhf_gvm.spec.modifiers import has_independent_scales
from pyhf_gvm.spec.names import as_list
from pyhf_gvm.spec.parameters import Json, Parameters
from pyhf_gvm.spec.selection import select
from pyhf_gvm.spec.stored_terms import check_epsilon
from pyhf_gvm.spec.structure import Spec, parameters_in, plain_copy
from pyhf_gvm.spec.validation import validate_document

log = logging.getLogger(__name__)

Epsilon = float | Mapping[str, Any]
"""A number, or a mapping with "epsilon" or "samples", and optionally "independent"."""


def read_epsilon(choice: Epsilon) -> tuple[float, bool | None]:
    """The value of ε, and whether the scales are independent, if that is stated."""
    if not isinstance(choice, Mapping):
        return check_epsilon(choice), None
    if ("epsilon" in choice) == ("samples" in choice):
        raise InputError('give either "epsilon" or "samples".')
    epsilon = choice["epsilon"] if "epsilon" in choice else 1 / math.sqrt(2 * (choice["samples"] - 1))
    return check_epsilon(epsilon), choice.get("independent")


def with_epsilon(spec: Json, epsilons: Mapping[str, Epsilon], *, independent: bool | None = None) -> Spec:
    """One term for each match of a name or a wildcard. Later entries override earlier ones."""
    epsilons = plain_copy(epsilons)
    validate_document({"epsilon": epsilons}, "settings")
    if not epsilons:
        return dict(spec)
    parameters = parameters_in(spec)
    groups = groups_in(spec, parameters)
    for pattern, choice in epsilons.items():
        with naming(f'"{pattern}"'):
            epsilon, stated = read_epsilon(choice)
        groups = _assigned(groups, parameters, pattern, epsilon, independent if stated is None else stated)
    return with_groups(spec, groups, parameters)


def with_correlation(
    spec: Json, name: str, parameters: Sequence[str], correlation: Any, *, epsilon: Epsilon | None = None
) -> Spec:
    """Put parameters in one term. Without `epsilon`, it takes the one that they all have."""
    entry = {"name": name, "parameters": as_list(parameters)}
    entry = plain_copy(
        entry | {"correlation": correlation} | ({} if epsilon is None else {"epsilon": epsilon})
    )
    validate_document({"correlations": [entry]}, "settings")
    known = parameters_in(spec)
    groups = groups_in(spec, known)
    with naming(f'term "{name}"'):
        if isinstance(correlation, str):
            raise InputError(f'the correlation is "{correlation}", but must be a number or a matrix.')
        names = [found for pattern in entry["parameters"] for found in select(pattern, known)[0]]
        members = tuple(index for found in names for index in known.indices(found))
        if name in known.sets and not set(known.indices(name)) & set(members):
            raise InputError("a parameter outside the group has that name. Choose another.")
        if len(members) < 2:
            raise InputError("a correlation needs two or more parameters.")
        value, independent = (
            (_common_epsilon(groups, members), None) if epsilon is None else read_epsilon(entry["epsilon"])
        )
    others = set(range(len(known.labels))).difference(members)
    kept = [
        _renamed_if(group.keeping(others), name) if group.is_implicit(known) else group
        for group in groups
        if group.name != name or group.is_implicit(known)
    ]
    return with_groups(
        spec, [*kept, Group(name, members, entry["correlation"], value, bool(independent))], known
    )


def with_covariance(
    spec: Json,
    name: str,
    covariance: Any,
    *,
    channels: Sequence[str] | None = None,
    sample: str | None = None,
    labels: Sequence[str] | None = None,
    epsilon: Epsilon | None = None,
) -> Spec:
    """Add a covariance of a sample's yields, over the bins of `channels` in that order, as a linearsys."""
    channels = None if channels is None else as_list(channels)
    given = {"channels": channels, "sample": sample, "labels": labels, "epsilon": epsilon}
    entry = {"name": name, "covariance": covariance} | {k: v for k, v in given.items() if v is not None}
    entry = plain_copy(entry)
    validate_document({"covariances": [entry]}, "settings")
    with naming(f'covariance "{name}"'):
        spec = with_linearsys(spec, entry)
    return spec if epsilon is None else with_epsilon(spec, {name: epsilon})


def _renamed_if(group: Group, taken: str) -> Group:
    return group._replace(name=f"{taken} (rest)") if group.name == taken else group


def _common_epsilon(groups: list[Group], members: tuple[int, ...]) -> float:
    epsilons = {member: group.epsilon for group in groups for member in group.members}
    found = sorted({epsilons.get(member, 0.0) for member in members})
    if len(found) > 1:
        listed = " and ".join(f"{value:g}" for value in found)
        raise InputError(f"its parameters have epsilon {listed}, but a term has only one. Say which.")
    return found[0]


def _assigned(
    groups: list[Group], parameters: Parameters, pattern: str, epsilon: float, independent: bool | None
) -> list[Group]:
    explicit = {group.name: group for group in groups if not group.is_implicit(parameters)}
    names, named = select(pattern, parameters, explicit)
    indices = list(map(parameters.indices, names))
    chosen = set().union(*indices)
    untouched = set(range(len(parameters.labels))) - chosen
    if names == [pattern] and epsilon and parameters.is_fixed[list(chosen)].all():
        log.warning('"%s" is fixed, so its epsilon has no effect.', pattern)
    result = []
    for group in groups:
        if group.name not in explicit:
            result.append(group.keeping(untouched))
            continue
        if group.name in named or chosen.issuperset(group.members):
            scales = group.independent if independent is None else independent
            group = group._replace(epsilon=epsilon, independent=scales)
        elif inside := chosen.intersection(group.members):
            raise InputError(
                f'"{pattern}" matches "{parameters.labels[min(inside)]}" but not the rest of term '
                f'"{group.name}", whose parameters share one epsilon. Name the term instead.'
            )
        chosen.difference_update(group.members)
        result.append(group)
    earlier = {group.name: group.independent for group in groups if group.name not in explicit}
    for name, own in zip(names, indices, strict=True):
        members = tuple(filter(chosen.__contains__, own))
        chosen.difference_update(members)
        if members:
            is_vector = name != parameters.labels[members[0]]
            default = is_vector and has_independent_scales(parameters.sets[name])
            scales = is_vector and (earlier.get(name, default) if independent is None else independent)
            # A term that says nothing would only stop stock pyhf from reading the file.
            if epsilon or scales != default:
                group = Group(name, members, 0, epsilon, scales)
                result.append(_renamed_if(group, name) if name in explicit else group)
    return [group for group in result if group.members]
