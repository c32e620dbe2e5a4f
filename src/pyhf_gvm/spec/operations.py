"""Prune, rename and sort a workspace, as pyhf does, keeping terms and Gaussian channels right."""

from collections.abc import Collection, Iterable
from operator import itemgetter

from pyhf_gvm.errors import naming
from pyhf_gvm.spec.carrying import UNCHANGED, Renaming, carried
from pyhf_gvm.spec.modifiers import MODIFIERS
from pyhf_gvm.spec.parameter_sets import renamed_parameter
from pyhf_gvm.spec.parameters import Json, by_name
from pyhf_gvm.spec.structure import (
    EXTENDED_VERSION,
    Spec,
    gaussian_channels,
    modifiers_in,
    names_in,
    pois_in,
    samples_in,
    stored_terms,
    with_block,
    with_modifiers,
    written_pois,
)
from pyhf_gvm.spec.validation import require_known, validate_document


def pruned(
    spec: Json,
    *,
    modifiers: Collection[str] = (),
    modifier_types: Collection[str] = (),
    samples: Collection[str] = (),
    channels: Collection[str] = (),
    measurements: Collection[str] = (),
    terms: Collection[str] = (),
) -> Spec:
    """A term loses the parameters that go, and the others keep their correlation."""
    _require_names(spec, modifiers, samples, channels, measurements, terms)
    require_known("modifier of type", modifier_types, (m["type"] for m in modifiers_in(spec)))
    before = with_block(spec, terms=_without(stored_terms(spec), terms))
    after = with_modifiers(
        before,
        lambda _, s: [m for m in _without(s["modifiers"], modifiers) if m["type"] not in modifier_types],
    )
    after["channels"] = [
        {**channel, "samples": _without(channel["samples"], samples)}
        for channel in _without(after["channels"], channels)
    ]
    after["observations"] = _without(spec["observations"], channels)
    after["measurements"] = [
        _configured(each, each["config"]["poi"], _without(each["config"]["parameters"], modifiers))
        for each in _without(spec["measurements"], measurements)
    ]
    with naming("after pruning"):
        validate_document(after | {"version": EXTENDED_VERSION}, "workspace")
        return carried(before, after)


def renamed(
    spec: Json,
    *,
    modifiers: Renaming = UNCHANGED,
    samples: Renaming = UNCHANGED,
    channels: Renaming = UNCHANGED,
    measurements: Renaming = UNCHANGED,
    terms: Renaming = UNCHANGED,
) -> Spec:
    """Modifiers that end up with one name share their parameters."""
    # A background-only workspace has a POI, but no modifier of that name yet.
    pois = {poi for each in spec["measurements"] for poi in pois_in(spec, each["config"])}
    _require_names(
        spec, [name for name in modifiers if name not in pois], samples, channels, measurements, terms
    )
    before = with_block(spec, terms=_renamed(stored_terms(spec), terms))
    after = with_modifiers(
        before, lambda _, sample: [MODIFIERS[m["type"]].renamed(m, modifiers) for m in sample["modifiers"]]
    )
    after["channels"] = [
        {**channel, "samples": _renamed(channel["samples"], samples)}
        for channel in _renamed(after["channels"], channels)
    ]
    after["observations"] = _renamed(spec["observations"], channels)
    after["measurements"] = []
    for each in _renamed(spec["measurements"], measurements):
        own = written_pois([renamed_parameter(poi, modifiers) for poi in pois_in(spec, each["config"])])
        if isinstance(own, list) and isinstance(each["config"]["poi"], str):
            own = " ".join(own)
        configs = _renamed(each["config"]["parameters"], modifiers)
        distinct = {repr(sorted(config.items())): config for config in configs}
        after["measurements"].append(_configured(each, own, list(distinct.values())))
    with naming("after renaming"):
        validate_document(after | {"version": EXTENDED_VERSION}, "workspace")
        return carried(before, after, modifiers, channels)


def sorted_workspace(spec: Json) -> Spec:
    """Everything in order of name. A term's parameters keep their order, which its matrix follows."""
    result = with_modifiers(
        spec, lambda _, sample: sorted(sample["modifiers"], key=itemgetter("name", "type"))
    )
    result["channels"] = [
        {**each, "samples": by_name(each["samples"])} for each in by_name(result["channels"])
    ]
    result["observations"] = by_name(spec["observations"])
    result["measurements"] = [
        _configured(each, each["config"]["poi"], by_name(each["config"]["parameters"]))
        for each in by_name(spec["measurements"])
    ]
    return with_block(
        result, terms=by_name(stored_terms(spec)), gaussian_channels=by_name(gaussian_channels(spec))
    )


def _require_names(spec: Json, *wanted: Iterable[str]) -> None:
    present = {
        "modifier": ({"name": name} for name in sorted(names_in(spec))),
        "sample": samples_in(spec),
        "channel": spec["channels"],
        "measurement": spec["measurements"],
        "term": stored_terms(spec),
    }
    for (what, items), names in zip(present.items(), wanted, strict=True):
        require_known(what, names, (item["name"] for item in items))


def _without(items: Iterable[Json], names: Collection[str]) -> list[Json]:
    return [item for item in items if item["name"] not in names]


def _renamed(items: Iterable[Json], names: Renaming) -> list[Json]:
    return [{**item, "name": names[item["name"]]} if item["name"] in names else item for item in items]


def _configured(measurement: Json, poi: str | list[str], parameters: list[Json]) -> Json:
    return {**measurement, "config": {"poi": poi, "parameters": parameters}}
