"""Say what a join of two workspaces shares by name, and what it leaves out."""

import logging
from collections.abc import Iterable

from pyhf_gvm.spec.modifiers import MODIFIERS
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.structure import bins_of, gaussian_channels, modifiers_in, parameters_in, pois_in

log = logging.getLogger(__name__)


def warn_of_sharing(joined: Json, left: Json, right: Json) -> None:
    """Two analyses often give one name to unrelated factors. The POI is meant to be shared."""
    in_both = _modifier_names(left) & _modifier_names(right)
    pois = pois_in(joined, joined["measurements"][0]["config"])
    shared = [
        each for name, each in parameters_in(joined).sets.items() if name in in_both and name not in pois
    ]
    if free := [each.name for each in shared if each.constraint is None and not all(each.fixed)]:
        log.warning(
            "Free parameters that both workspaces now share by name: %s. To keep one apart, rename it first.",
            _quoted(free),
        )
    for each in shared:
        if MODIFIERS[each.kind].holds_a_covariance:
            log.warning('Both workspaces have a %s "%s", so they share its parameters.', each.kind, each.name)


def warn_of_losses(joined: Json, second: Json, join: str, merge_channels: bool) -> None:
    """`second` is the workspace that gives way where the two differ."""
    channels = _by_name(joined["channels"])
    if merge_channels:
        for channel in second["channels"]:
            samples = _differing(channel["samples"], channels[channel["name"]]["samples"])
            warn_of_discarded(f'samples in channel "{channel["name"]}"', samples, join)
    else:
        warn_of_discarded("channels", _differing(second["channels"], joined["channels"]), join)
    warn_of_discarded("observations", _differing(second["observations"], joined["observations"]), join)
    kept = _by_name(gaussian_channels(joined))
    given = _by_name(gaussian_channels(second))
    changed = [name for name in bins_of(second) if kept.get(name) != given.get(name)]
    warn_of_discarded("distributions (Poisson, or Gaussian with a covariance) of channels", changed, join)
    _warn_of_lost_settings(joined, second, join)


def warn_of_discarded(what: str, names: list[str], join: str) -> None:
    """Say which things of one kind the join took from one side only."""
    if names:
        side = "left" if join == "right outer" else "right"
        log.warning("The join discards the %s workspace's differing %s: %s.", side, what, _quoted(names))


def _warn_of_lost_settings(joined: Json, second: Json, join: str) -> None:
    theirs = _by_name(second["measurements"])
    used = _modifier_names(second)
    for position, measurement in enumerate(joined["measurements"]):
        # The first is the default, so it stands in for the other side's whatever their names.
        counterpart = theirs.get(measurement["name"], second["measurements"][0] if position == 0 else None)
        if counterpart:
            settings = [each for each in counterpart["config"]["parameters"] if each["name"] in used]
            lost = _differing(settings, measurement["config"]["parameters"])
            warn_of_discarded(f'parameter settings in measurement "{measurement["name"]}"', lost, join)


def _differing(given: Iterable[Json], kept: Iterable[Json]) -> list[str]:
    kept_by_name = _by_name(kept)
    return [each["name"] for each in given if kept_by_name.get(each["name"]) != each]


def _by_name(items: Iterable[Json]) -> dict[str, Json]:
    return {each["name"]: each for each in items}


def _modifier_names(spec: Json) -> set[str]:
    return {each["name"] for each in modifiers_in(spec)}


def _quoted(names: list[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
