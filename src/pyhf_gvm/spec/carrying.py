"""Carry terms, Gaussian channels and masks over to a workspace whose channels or modifiers have changed."""

from collections.abc import Hashable, Mapping
from itertools import pairwise
from types import MappingProxyType

from pyhf_gvm.spec.binning import masked_in, masked_poi
from pyhf_gvm.spec.groups import Group, groups_in, with_groups
from pyhf_gvm.spec.parameters import Json, Parameters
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
    masked = _carried_mask(before, present, channels)
    after = with_block(
        after,
        terms=[],
        gaussian_channels=[each for each in renamed if each["name"] in present],
        masked=masked,
        masked_poi=masked_poi(before) if masked else None,
    )
    check_workspace(after)
    if not stored_terms(before):
        return after
    parameters = parameters_in(after)
    groups = carried_groups(before, parameters, modifiers, channels)
    # Two parameters that now share a name may bring the same term twice.
    return with_groups(after, {repr(group): group for group in groups}.values(), parameters)


def carried_groups(
    before: Json,
    parameters: Parameters,
    modifiers: Renaming = UNCHANGED,
    channels: Renaming = UNCHANGED,
) -> list[Group]:
    """The terms of `before`, over the `parameters` of another workspace."""
    old = parameters_in(before)
    positions = {key: index for index, key in enumerate(_identities(parameters, {}, {}))}
    identities = enumerate(_identities(old, modifiers, channels))
    moved = {index: positions[key] for index, key in identities if key in positions}
    groups = []
    for whole in groups_in(before, old):
        if members := (group := whole.keeping(moved)).members:
            first = members[0]
            name = group.name
            if name == old.labels[first]:
                name = parameters.labels[moved[first]]
            elif name == old.owners[first].name:
                name = parameters.owners[moved[first]].name
            groups.append(group._replace(name=name, members=tuple(moved[index] for index in members)))
    return groups


def _identities(parameters: Parameters, modifiers: Renaming, channels: Renaming) -> list[Hashable]:
    """What each parameter is, whatever its position: a staterror's are numbered channel after channel."""
    identities: list[Hashable] = []
    for name, each in parameters.sets.items():
        firsts = each.first_in_channel or {"": 0}
        for channel, (first, end) in zip(firsts, pairwise([*firsts.values(), each.size]), strict=True):
            place = modifiers.get(name, name), channels.get(channel, channel)
            identities += [(*place, i) for i in range(end - first)]
    return identities


def _carried_mask(before: Json, present: Mapping[str, int], channels: Renaming) -> list[str]:
    masked = []
    for name in masked_in(before):
        channel = name if name in bins_of(before) else name.rpartition("[")[0]
        if (renamed := channels.get(channel, channel)) in present:
            masked.append(renamed + name.removeprefix(channel))
    return masked
