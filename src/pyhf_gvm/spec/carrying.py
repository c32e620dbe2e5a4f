"""Carry terms and Gaussian channels over to a workspace whose channels or modifiers have changed."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from types import MappingProxyType

from pyhf_gvm.spec.groups import Group, groups_in, with_groups
from pyhf_gvm.spec.modifiers import MODIFIERS
from pyhf_gvm.spec.parameters import Json, Parameters, by_name
from pyhf_gvm.spec.structure import Spec, bins_of, gaussian_channels, parameters_in, stored_terms, with_block
from pyhf_gvm.spec.validation import check_workspace

Renaming = Mapping[str, str]
UNCHANGED: Renaming = MappingProxyType({})


def carried(
    before: Json, after: Json, modifiers: Renaming = UNCHANGED, channels: Renaming = UNCHANGED
) -> Spec:
    """`after`, checked, with the "gvm" block of `before` less whatever no longer exists."""
    renamed = [
        {**each, "name": channels.get(each["name"], each["name"])} for each in gaussian_channels(before)
    ]
    present = bins_of(after)
    after = with_block(
        after, terms=[], gaussian_channels=[each for each in renamed if each["name"] in present]
    )
    check_workspace(after)
    if not stored_terms(before):
        return after
    parameters = parameters_in(after)
    groups = carried_groups(before, after, parameters, modifiers, channels)
    # Two parameters that now share a name may bring the same term twice.
    return with_groups(after, {repr(group): group for group in groups}.values(), parameters)


def carried_groups(
    before: Json,
    after: Json,
    parameters: Parameters,
    modifiers: Renaming = UNCHANGED,
    channels: Renaming = UNCHANGED,
) -> list[Group]:
    """The terms of `before`, over the `parameters` of `after`."""
    old = parameters_in(before)
    positions = {key: index for index, key in enumerate(_identities(after, parameters, {}, {}))}
    identities = enumerate(_identities(before, old, modifiers, channels))
    moved = {index: positions[key] for index, key in identities if key in positions}
    groups = []
    for whole in groups_in(before, old):
        if members := (group := whole.keeping(moved)).members:
            first, name = members[0], group.name
            if name == old.labels[first]:
                name = parameters.labels[moved[first]]
            elif name == old.owners[first].name:
                name = parameters.owners[moved[first]].name
            groups.append(replace(group, name=name, members=tuple(moved[index] for index in members)))
    return groups


def _identities(
    spec: Json, parameters: Parameters, modifiers: Renaming, channels: Renaming
) -> list[Hashable]:
    """What each parameter is, whatever its position: a staterror's are numbered channel after channel."""
    bins: dict[str, list[Hashable]] = {}
    for channel in by_name(spec["channels"]):
        name, samples = channels.get(channel["name"], channel["name"]), channel["samples"]
        used = (modifier for sample in samples for modifier in sample["modifiers"])
        for per_channel in {m["name"] for m in used if MODIFIERS[m["type"]].has_parameters_per_channel}:
            bins.setdefault(per_channel, []).extend((name, i) for i in range(len(samples[0]["data"])))
    return [
        (modifiers.get(name, name), place)
        for name, each in parameters.sets.items()
        for place in bins.get(name, range(each.size))
    ]
