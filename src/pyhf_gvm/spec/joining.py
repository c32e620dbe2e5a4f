"""Combine two workspaces. Parameters with the same name are shared, unless a correlation is given."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.spec.binning import masked_in
from pyhf_gvm.spec.carrying import carried_groups
from pyhf_gvm.spec.edits import with_correlation
from pyhf_gvm.spec.groups import Group, groups_in, with_groups
from pyhf_gvm.spec.join_warnings import warn_of_discarded, warn_of_losses, warn_of_sharing
from pyhf_gvm.spec.joined_poi import require_common_poi, with_chosen_poi
from pyhf_gvm.spec.modifiers import MODIFIERS
from pyhf_gvm.spec.operations import renamed
from pyhf_gvm.spec.parameters import Json, Parameters
from pyhf_gvm.spec.selection import select
from pyhf_gvm.spec.structure import (
    Spec,
    bins_of,
    gaussian_channels,
    is_asimov,
    names_in,
    parameters_in,
    stored_terms,
    with_block,
)
from pyhf_gvm.spec.validation import check_workspace, require_known

JOINS = ("none", "outer", "left outer", "right outer")
_SIDES = ("_1", "_2")
_CHOOSE = 'Rename one, or choose a side with join="left outer" or "right outer".'


def combined(
    left: Json,
    right: Json,
    *,
    join: str = "none",
    merge_channels: bool = False,
    correlations: Mapping[str, float] = {},
    poi: str | None = None,
) -> Spec:
    """Join as pyhf does. Each parameter in `correlations` becomes NAME_1 and NAME_2, in a term NAME.

    The two must measure one POI, unless `poi` names that of the result.
    """
    require_known("join", [join], JOINS)
    if merge_channels and join == "none":
        raise InputError("merging channels needs an outer join.")
    split = _to_split(left, right, correlations)
    if split:
        left, right = (
            renamed(spec, modifiers={name: name + side for name in split})
            for spec, side in zip((left, right), _SIDES, strict=True)
        )
    if poi is None:
        require_common_poi(left, right, join)
    first, second = (right, left) if join == "right outer" else (left, right)
    spec = _joined(first, second, join, merge_channels)
    if poi is not None:
        spec = with_chosen_poi(spec, poi, left, right)
    warn_of_losses(spec, second, join, merge_channels)
    warn_of_sharing(spec, left, right)
    for name, correlation in split.items():
        spec = _with_pair(spec, name, correlation) if correlation else spec
    return spec


def _to_split(left: Json, right: Json, correlations: Mapping[str, float]) -> dict[str, float]:
    if not correlations:
        return {}
    ours, theirs = parameters_in(left), parameters_in(right)
    split: dict[str, float] = {}
    for pattern, correlation in correlations.items():
        if not isinstance(correlation, int | float) or not -1 < correlation <= 1:
            raise InputError(
                f'the correlation of "{pattern}" is {correlation}, but must be above -1 and at most 1.'
            )
        names = [name for name in select(pattern, ours)[0] if name in theirs.sets]
        if not names:
            raise InputError(f'"{pattern}" matches no modifier that both workspaces have.')
        split |= dict.fromkeys(names, correlation)
    split = {name: correlation for name, correlation in split.items() if correlation != 1}
    if taken := {name + side for name in split for side in _SIDES} & {*ours.sets, *theirs.sets}:
        raise InputError(
            f'a correlated copy would be named "{min(taken)}", which is in use. Rename that first.'
        )
    return split


def _with_pair(spec: Spec, name: str, correlation: float) -> Spec:
    parameters = parameters_in(spec)
    require_known("parameter", (name + side for side in _SIDES), parameters.sets)
    first, second = (parameters.sets[name + side] for side in _SIDES)
    if first.size != second.size:
        raise InputError(
            f'"{name}" has {first.size} components in one workspace and {second.size} in the other.'
        )
    groups = [
        group
        for group in groups_in(spec, parameters)
        if set(group.members) & {*first.indices, *second.indices}
    ]
    has_one_scale = not any(group.independent for group in groups)
    if first.is_scalar or (MODIFIERS[first.kind].holds_a_covariance and has_one_scale):
        matrix = np.kron([[1, correlation], [correlation, 1]], np.eye(first.size))
        return with_correlation(
            spec, name, [first.name, second.name], correlation if first.size == 1 else matrix
        )
    for index, pair in enumerate(zip(first.labels, second.labels, strict=True)):
        spec = with_correlation(spec, f"{name}[{index}]", pair, correlation)
    return spec


def _joined(first: Json, second: Json, join: str, merge_channels: bool) -> Spec:
    """Where the join chooses a side, it is `first`."""

    def merged_channel(ours: Json, theirs: Json) -> Json:
        with naming(f'channel "{ours["name"]}"'):
            return {**ours, "samples": _union("sample", ours["samples"], theirs["samples"], join)}

    def merged_measurement(ours: Json, theirs: Json) -> Json:
        with naming(f'measurement "{ours["name"]}"'):
            own = ours["config"]
            other = theirs["config"]
            wanted = [c for c in other["parameters"] if join == "outer" or c["name"] in only_second]
            configs = _union("parameter", own["parameters"], wanted, join)
            return {**ours, "config": {**own, "parameters": configs}}

    names, other_names = names_in(first), names_in(second)
    only_first, only_second = names - other_names, other_names - names
    measurements = _completed(first, second, only_second), _completed(second, first, only_first)
    spec = {
        "channels": _union(
            "channel", first["channels"], second["channels"], join, merged_channel if merge_channels else None
        ),
        "measurements": _union("measurement", *measurements, join, merged_measurement),
        "observations": _union("observation", first["observations"], second["observations"], join),
    }
    if is_asimov(first) != is_asimov(second):
        raise InputError("one workspace holds Asimov data and the other does not. Combine them, then blind.")
    spec = with_block(
        spec,
        gaussian_channels=_gaussian_channels(first, second, join),
        masked=list(dict.fromkeys([*masked_in(first), *masked_in(second)])),
        asimov=is_asimov(first),
    )
    with naming("after combining"):
        check_workspace(spec)
        if not (stored_terms(first) or stored_terms(second)):
            return spec
        parameters = parameters_in(spec)
        ours, theirs = (carried_groups(side, parameters) for side in (first, second))
        return with_groups(spec, ours + _new_groups(ours, theirs, parameters, join), parameters)


def _union(
    what: str,
    ours: Sequence[Json],
    theirs: Sequence[Json],
    join: str,
    merge: Callable[[Json, Json], Json] | None = None,
) -> list[Json]:
    items = {item["name"]: item for item in ours}
    for item in theirs:
        name = item["name"]
        if name not in items:
            items[name] = item
        elif join == "none":
            raise InputError(f'both workspaces have a {what} "{name}". Rename one, or use join="outer".')
        elif merge:
            items[name] = merge(items[name], item)
        elif join == "outer" and items[name] != item:
            correlate = " To keep both, give them a correlation." if what == "parameter" else ""
            raise InputError(f'{what} "{name}" differs between the workspaces. {_CHOOSE}{correlate}')
    return list(items.values())


def _completed(spec: Json, other: Json, theirs: set[str]) -> list[Json]:
    """Each measurement needs the settings of the parameters that only the other workspace has."""
    shared_names = {each["name"] for each in other["measurements"]}
    borrowed = [c for c in other["measurements"][0]["config"]["parameters"] if c["name"] in theirs]
    completed = []
    for each in spec["measurements"]:
        if each["name"] not in shared_names:
            configs = _union("parameter", each["config"]["parameters"], borrowed, "left outer")
            each = {**each, "config": {**each["config"], "parameters": configs}}
        completed.append(each)
    return completed


def _gaussian_channels(first: Json, second: Json, join: str) -> list[Json]:
    """A channel that both have is of the kind that `first` gives it."""
    ours, theirs = ({each["name"]: each for each in gaussian_channels(spec)} for spec in (first, second))
    common = bins_of(first).keys() & bins_of(second).keys()
    for name in sorted(common):
        if join == "outer" and ours.get(name) != theirs.get(name):
            raise InputError(
                f'channel "{name}" is not Gaussian in the same way in both workspaces. {_CHOOSE}'
            )
    return [*ours.values(), *(each for name, each in theirs.items() if name not in common)]


def _new_groups(ours: list[Group], theirs: list[Group], parameters: Parameters, join: str) -> list[Group]:
    holder = {member: group for group in ours for member in group.members}
    taken = {group.name for group in ours}
    new, overruled = [], []
    for group in theirs:
        shared = [member for member in group.members if member in holder]
        if shared and group != holder[shared[0]]:
            if join in ("none", "outer"):
                raise InputError(
                    f'"{parameters.labels[shared[0]]}" is in term "{holder[shared[0]].name}" on the left '
                    f'and in a different term "{group.name}" on the right. {_CHOOSE}'
                )
            overruled.append(group.name)
        rest = group.keeping(set(group.members).difference(shared))
        new.append(rest._replace(name=rest.name + _SIDES[1]) if rest.name in taken else rest)
    warn_of_discarded("terms", overruled, join)
    return new
