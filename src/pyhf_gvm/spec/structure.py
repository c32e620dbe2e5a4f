"""Where things are in a workspace's JSON, and which version that makes it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from pyhf_gvm.errors import InputError
from pyhf_gvm.files.documents import MAX_DEPTH
from pyhf_gvm.spec.modifiers import MODIFIERS, parameter_names
from pyhf_gvm.spec.parameters import Json, Parameters, parameters_of

Spec = dict[str, Any]

PLAIN_VERSION = "1.0.0"
EXTENDED_VERSION = "pyhf-gvm-1"
_LISTS, _MAPPINGS = (list, tuple), (dict, Mapping)
_LEAVES = frozenset({int, float, str, bool, type(None)})


def stored_terms(spec: Json) -> list[Json]:
    return spec.get("gvm", {}).get("terms", [])


def gaussian_channels(spec: Json) -> list[Json]:
    return spec.get("gvm", {}).get("gaussian_channels", [])


def statistical_modifiers(spec: Json) -> list[str]:
    """Those that stand for the statistical error of a Gaussian channel's data."""
    named = {name for channel in gaussian_channels(spec) for name in channel.get("statistical", ())}
    return sorted(named.intersection(each["name"] for each in modifiers_in(spec))) if named else []


def is_asimov(spec: Json) -> bool:
    """Whether the observations are expected values, without any scatter."""
    return spec.get("gvm", {}).get("asimov", False)


def observations_in(spec: Json) -> dict[str, Sequence[float]]:
    return {each["name"]: each["data"] for each in spec["observations"]}


def bins_of(spec: Json) -> dict[str, int]:
    """The number of bins in each channel, in the file's order."""
    return {channel["name"]: len(channel["samples"][0]["data"]) for channel in spec["channels"]}


def samples_in(spec: Json) -> Iterator[Spec]:
    return (sample for channel in spec["channels"] for sample in channel["samples"])


def modifiers_in(spec: Json) -> Iterator[Json]:
    return (modifier for sample in samples_in(spec) for modifier in sample["modifiers"])


def names_in(spec: Json) -> set[str]:
    """Of the modifiers, and of the parameters that formulae use."""
    return {name for each in modifiers_in(spec) for name in (each["name"], *parameter_names(each))}


def distinct_modifiers(spec: Json) -> list[tuple[str, str]]:
    """Each name and type, sorted, as pyhf lists them."""
    return sorted({(modifier["name"], modifier["type"]) for modifier in modifiers_in(spec)})


def parameters_in(spec: Json) -> Parameters:
    """A workspace's parameters. Every measurement has the same ones; the settings are the first's."""
    return parameters_of(spec["channels"], spec["measurements"][0]["config"]["parameters"])


def _settings_in(spec: Json) -> Iterator[Json]:
    """Of every parameter set, in a workspace or a model's spec."""
    configs = [each["config"] for each in spec["measurements"]] if "measurements" in spec else [spec]
    return (each for config in configs for each in config.get("parameters", []))


def partly_fixed(spec: Json) -> list[str]:
    """The parameter sets with a flag for each component."""
    return [each["name"] for each in _settings_in(spec) if isinstance(each.get("fixed"), list)]


def with_own_constraint(spec: Json) -> list[str]:
    """The parameter sets whose kind of constraint is stated, and not that of their modifier."""
    return [each["name"] for each in _settings_in(spec) if "constraint" in each]


def has_own_interpolation(modifier: Json) -> bool:
    return type(modifier["data"]) is dict and "interpcode" in modifier["data"]


def pois_in(spec: Json, config: Json) -> list[str]:
    """A measurement's POIs. Published files list several in one string, with spaces or commas."""
    written = config["poi"]
    if isinstance(written, list):
        return written
    parts = written.replace(",", " ").split()
    if len(parts) < 2 or written in (known := names_in(spec)) or known.isdisjoint(parts):
        return [written]
    return parts


def first_poi(spec: Json, measurement: int = 0) -> str:
    return pois_in(spec, spec["measurements"][measurement]["config"])[0]


def written_pois(pois: Sequence[str]) -> str | list[str]:
    """As a measurement holds them."""
    if len(pois) > 1:
        return list(pois)
    return pois[0] if pois else ""


def extension_in(spec: Json) -> str | None:
    """Names the first thing that stock pyhf could not read, if there is one."""
    if "gvm" in spec:
        return 'a "gvm" block'
    if partly := partly_fixed(spec):
        return f'"{partly[0]}" fixed only in part'
    if stated := with_own_constraint(spec):
        return f'a "constraint" for "{stated[0]}"'
    if any(isinstance(each["config"]["poi"], list) for each in spec.get("measurements", ())):
        return "a list of POIs"
    for modifier in modifiers_in(spec):
        if has_own_interpolation(modifier):
            return f'an "interpcode" for "{modifier["name"]}"'
        if not MODIFIERS[modifier["type"]].pyhf_reads(modifier["name"]):
            return f'a {modifier["type"]} named "{modifier["name"]}"'
    return None


def with_block(spec: Json, **entries: Sequence[Any] | bool | None) -> Spec:
    """The workspace with these entries in its "gvm" block, and the version that its content needs."""
    block = {key: entry for key, entry in {**spec.get("gvm", {}), **entries}.items() if entry}
    changed = {key: value for key, value in spec.items() if key != "gvm"} | ({"gvm": block} if block else {})
    return changed | {"version": EXTENDED_VERSION if extension_in(changed) else PLAIN_VERSION}


def with_modifiers(spec: Json, modifiers_for: Callable[[Json, Json], list[Json]]) -> Spec:
    """The spec with each sample's modifiers replaced by `modifiers_for(channel, sample)`."""
    channels = [
        {**channel, "samples": [{**s, "modifiers": modifiers_for(channel, s)} for s in channel["samples"]]}
        for channel in spec["channels"]
    ]
    return {**spec, "channels": channels}


def without_modifiers(spec: Json) -> Spec:
    return with_modifiers(spec, lambda _channel, _sample: [])


def plain_copy(value: Any, depth: int = 0) -> Any:
    """A deep copy in JSON's own types, from data that may hold tuples, arrays and decimals."""
    if depth > MAX_DEPTH:
        raise InputError(f"values are nested more than {MAX_DEPTH} deep, which is the limit.")
    if isinstance(value, _LISTS):
        if _LEAVES.issuperset(map(type, value)):
            return list(value)
        return [plain_copy(item, depth + 1) for item in value]
    if isinstance(value, _MAPPINGS):
        copy = dict(value)
        for key, item in value.items():
            if type(item) not in _LEAVES:
                copy[key] = plain_copy(item, depth + 1)
        return copy
    if isinstance(value, Decimal):
        return float(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    return np.asarray(value).tolist() if hasattr(value, "__array__") else value
