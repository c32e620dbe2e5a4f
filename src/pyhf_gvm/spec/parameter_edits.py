"""Fix, set and bound a workspace's parameters, and mask its channels, by name or wildcard."""

import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.spec.binning import bins_matching, channel_sizes, masked_in, masked_poi, names_of_bins
from pyhf_gvm.spec.bounds import NO_BOUND, model_bounds
from pyhf_gvm.spec.names import Patterns, as_list, matching
from pyhf_gvm.spec.parameters import Json, parameters_of
from pyhf_gvm.spec.selection import indices_matching
from pyhf_gvm.spec.structure import Spec, first_poi, plain_copy, with_block
from pyhf_gvm.spec.validation import check_channels, validate_document

Fixings = Patterns | Mapping[str, float | None]
"""Parameters to hold: where they start, or at a value."""
Ranges = Mapping[str, Sequence[float | None]]
"""A low and a high end for each; None is no bound."""

_NONE: Json = MappingProxyType({})


def with_mask(spec: Json, channels: Patterns) -> Spec:
    """Leave these channels or bins out of the likelihood, as well as those that are masked already."""
    sizes = channel_sizes(spec)
    with naming("mask"):
        is_masked = bins_matching(masked_in(spec), sizes) | bins_matching(channels, sizes)
    masked = with_block(spec, masked=names_of_bins(is_masked, sizes))
    check_channels(masked)
    return masked


def with_parameters(
    spec: Json,
    *,
    fix: Fixings = (),
    set: Mapping[str, float] = _NONE,
    bounds: Ranges = _NONE,
    free: Patterns = (),
) -> Spec:
    """Edit every measurement: `free`, then `bounds`, `set` and `fix`. Later entries win."""
    edits = plain_copy(
        {"free": as_list(free), "bounds": bounds, "set": set}
        | {"fix": fix if isinstance(fix, Mapping) else dict.fromkeys(as_list(fix))}
    )
    for ends in edits["bounds"].values():
        if isinstance(ends, list):
            ends[:] = [None if end in (math.inf, -math.inf) else end for end in ends]
    if not (edits := {key: edit for key, edit in edits.items() if edit}):
        return dict(spec)
    validate_document(edits, "settings")
    measurements = []
    for each in spec["measurements"]:
        settings = _Settings(spec["channels"], each["config"]["parameters"])
        settings.apply(edits)
        measurements.append({**each, "config": {**each["config"], "parameters": settings.configs()}})
    return with_block({**spec, "measurements": measurements}, masked_poi=_wish_for_masked_poi(spec, edits))


def _wish_for_masked_poi(spec: Json, edits: Json) -> str | None:
    """A measurement cannot tell these edits from what its file always said, so a mask keeps note of them."""
    poi = first_poi(spec)
    wishes = [key for key in ("free", "set") if any(matching(name, [poi]) for name in edits.get(key, ()))]
    return wishes[0] if wishes and masked_in(spec) else masked_poi(spec)


class _Settings:
    """One measurement's, as lists over all parameters."""

    def __init__(self, channels: Sequence[Json], configs: Sequence[Json]) -> None:
        self._written = {config["name"]: config for config in configs}
        self._parameters = parameters = parameters_of(channels, configs)
        unflagged = [{key: each[key] for key in each if key != "fixed"} for each in configs]
        self._is_dead = parameters_of(channels, unflagged).is_fixed.tolist()
        """Such as the staterror of an empty bin, which stays fixed."""
        self._now = {
            "inits": [value for each in parameters.sets.values() for value in each.inits],
            "bounds": model_bounds(parameters).clip(-NO_BOUND, NO_BOUND).tolist(),
            "fixed": parameters.is_fixed.tolist(),
        }
        self._changed: dict[tuple[str, str], None] = {}

    def apply(self, edits: Json) -> None:
        for index, _ in self._matches("free", dict.fromkeys(edits.get("free", ()))):
            self._change("fixed", index, self._is_dead[index])
        for index, (low, high) in self._matches("bounds", edits.get("bounds", {})):
            self._bound(index, -NO_BOUND if low is None else low, NO_BOUND if high is None else high)
        for index, value in self._matches("set", edits.get("set", {})):
            self._set(index, value)
        for index, value in self._matches("fix", edits.get("fix", {})):
            self._change("fixed", index, True)
            if value is not None:
                self._set(index, value)

    def _matches(self, edit: str, by_pattern: Json) -> list[tuple[int, Any]]:
        with naming(edit):
            return [
                (index, value)
                for pattern, value in by_pattern.items()
                for index in indices_matching(pattern, self._parameters)
            ]

    def _bound(self, index: int, low: float, high: float) -> None:
        if not low < high:
            raise InputError(
                f'the bounds of "{self._parameters.labels[index]}" are {low:g} and {high:g}, but must run '
                "from low to high. To hold it, fix it."
            )
        self._change("bounds", index, [low, high])
        if not low <= (start := self._now["inits"][index]) <= high:
            self._change("inits", index, min(max(start, low), high))

    def _set(self, index: int, value: float) -> None:
        low, high = (end * math.inf if abs(end) == NO_BOUND else end for end in self._now["bounds"][index])
        if not low <= value <= high:
            raise InputError(
                f'"{self._parameters.labels[index]}" cannot be {value:g}, outside its bounds '
                f"[{low:g}, {high:g}]. Widen them too."
            )
        self._change("inits", index, value)

    def _change(self, key: str, index: int, value: Any) -> None:
        self._now[key][index] = value
        self._changed[self._parameters.owners[index].name, key] = None

    def configs(self) -> list[Json]:
        configs = dict(self._written)
        for name, key in self._changed:
            values: Any = [self._now[key][index] for index in self._parameters.indices(name)]
            if key == "fixed" and len(set(values)) == 1:
                values = values[0]
            configs[name] = {**configs.get(name, {"name": name}), key: values}
        return list(configs.values())
