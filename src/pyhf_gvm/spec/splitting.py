"""Give each channel, or each group of channels, a parameter of interest of its own."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.spec.binning import channel_sizes, places_matching
from pyhf_gvm.spec.modifiers import parameter_names
from pyhf_gvm.spec.modifiers.formula import FormulaFactor
from pyhf_gvm.spec.modifiers.normfactor import Normfactor
from pyhf_gvm.spec.names import Groups, as_list
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.structure import Spec, modifiers_in, names_in, pois_in, with_modifiers, written_pois

REST = "rest"
_NEGLIGIBLE = 0.01
"""Of the best channel's S²/B. A control region with a trace of signal could not measure a part of its own."""


def split_names(spec: Json, poi: str, groups: Groups | None, fitted: Collection[str]) -> dict[str, str]:
    """The new name of the POI in each fitted channel where it has an effect.

    Channels in no group are the rest. If they have next to no signal, they join the most sensitive channel.
    """
    kinds = {each["type"] for each in modifiers_in(spec) if poi in parameter_names(each)}
    if FormulaFactor.name in kinds:
        raise InputError(f'a formula uses "{poi}", so it cannot be split. Give each part its own formula.')
    if kinds != {Normfactor.name}:
        raise InputError(f'only a normfactor can be split, and the parameter of interest "{poi}" is none.')
    weights = {each["name"]: _sensitivity(each, poi) for each in spec["channels"] if each["name"] in fitted}
    weights = {name: weight for name, weight in weights.items() if weight}
    sensitive = [name for name, weight in weights.items() if weight > _NEGLIGIBLE * max(weights.values())]
    group_of = (
        _group_of_channels(spec, poi, groups, weights) if groups else {name: name for name in sensitive}
    )
    most_sensitive = max(weights, key=lambda name: weights[name], default="")
    rest = REST if set(sensitive) - group_of.keys() else group_of.get(most_sensitive)
    names = {name: f"{poi}_{group_of.get(name, rest)}" for name in [*group_of, *weights] if name in weights}
    if len(set(names.values())) < 2:
        raise InputError(f'only one channel or group measures "{poi}", so there is nothing to split.')
    if taken := names_in(spec).intersection(names.values()):
        raise InputError(f'the model has a parameter "{min(taken)}" already. Give that group another name.')
    return names


def _sensitivity(channel: Json, poi: str) -> float:
    nominal = np.array([sample["data"] for sample in channel["samples"]], dtype=float)
    is_signal = [any(each["name"] == poi for each in sample["modifiers"]) for sample in channel["samples"]]
    return float((nominal[is_signal].sum(axis=0) ** 2 / np.abs(nominal).sum(axis=0).clip(1e-9)).sum())


def _group_of_channels(spec: Json, poi: str, groups: Groups, with_signal: Collection[str]) -> dict[str, str]:
    sizes = channel_sizes(spec)
    group_of: dict[str, str] = {}
    for group, patterns in groups.items():
        with naming(f'group "{group}"'):
            channels = [name for pattern in as_list(patterns) for name in places_matching(pattern, sizes)]
            if set(channels).isdisjoint(with_signal):
                raise InputError(
                    f'"{poi}" has no effect on any of its channels. Name whole ones with signal.'
                )
            for name in channels:
                if group_of.setdefault(name, group) != group:
                    raise InputError(f'channel "{name}" is in group "{group_of[name]}" too. Choose one.')
    return group_of


def with_factors(spec: Json, poi: str, factors: Mapping[str, Sequence[str]]) -> Spec:
    """In each channel the POI gives way to these factors. Where it has no effect, to the first channel's."""

    def replaced(channel: Json, sample: Json) -> list[Json]:
        others = [each for each in sample["modifiers"] if each["name"] != poi]
        names = factors.get(channel["name"], next(iter(factors.values())))
        new = [{"name": name, "type": Normfactor.name, "data": None} for name in names]
        return others if len(others) == len(sample["modifiers"]) else others + new

    return with_modifiers(spec, replaced)


def with_split_poi(spec: Json, poi: str, groups: Groups | None) -> Spec:
    """The new parameters take the POI's settings, and the first takes its place."""
    names = split_names(spec, poi, groups, channel_sizes(spec))
    split = with_factors(spec, poi, {c: [name] for c, name in names.items()})
    parts = [*dict.fromkeys(names.values())]
    split["measurements"] = []
    for each in spec["measurements"]:
        config = each["config"]
        settings = [
            {**entry, "name": name}
            for entry in config["parameters"]
            for name in (parts if entry["name"] == poi else [entry["name"]])
        ]
        own = written_pois([parts[0] if name == poi else name for name in pois_in(spec, config)])
        split["measurements"].append({**each, "config": {"poi": own, "parameters": settings}})
    return split
