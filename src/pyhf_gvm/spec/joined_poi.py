"""The parameter of interest of two joined workspaces, which both must measure."""

import logging

from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.spec.modifiers import MODIFIERS
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.structure import Spec, first_poi, modifiers_in, parameters_in

log = logging.getLogger(__name__)


def require_common_poi(left: Json, right: Json, join: str) -> None:
    """Refuse a join whose POI would leave one workspace out of every limit."""
    ours, theirs = _pois(left), _pois(right)
    common_factors = _free_factors(left) & _free_factors(right)
    for left_poi, right_poi in _rival_pois(ours, theirs, join):
        kept = right_poi if join == "right outer" else left_poi
        # A plain outer join never chooses a side. Otherwise a factor that both have is measured by both.
        if kept not in common_factors or (join == "outer" and ours.keys() & theirs.keys()):
            raise _differing_pois(left_poi, right_poi)
        log.warning('The POIs are "%s" and "%s". The result has "%s".', left_poi, right_poi, kept)


def _differing_pois(left: str, right: str) -> InputError:
    return InputError(
        f'the POI is "{left}" on the left and "{right}" on the right, so a result would be about only one '
        f"of them. If they are one quantity, give them one name first: `pyhf-gvm rename -m {right} {left}`, "
        f'or rename(modifiers={{"{right}": "{left}"}}). If they are two, say which is the POI: '
        f'--poi {left}, or poi="{left}".'
    )


def with_chosen_poi(spec: Spec, poi: str, left: Json, right: Json) -> Spec:
    """The joined workspace with this POI in every measurement."""
    declared = dict.fromkeys([*_pois(left).values(), *_pois(right).values()])
    # A background-only workspace declares a POI that only its signal will bring.
    if poi not in declared:
        with naming("the POI"):
            parameters_in(spec).index(poi)
    if others := [f'"{name}"' for name in declared if name and name != poi]:
        log.warning('The POI is "%s". It is not tied to %s.', poi, " or ".join(others))
    measurements = [{**each, "config": {**each["config"], "poi": poi}} for each in spec["measurements"]]
    return {**spec, "measurements": measurements}


def _rival_pois(left: dict[str, str], right: dict[str, str], join: str) -> list[tuple[str, str]]:
    """Those of measurements with one name, and that of the result's default if the other side lacks it."""
    pairs = [(poi, right[name]) for name, poi in left.items() if name in right]
    leading, other = (right, left) if join == "right outer" else (left, right)
    name, poi = next(iter(leading.items()))
    if name not in other and poi not in other.values():
        pairs.append((next(iter(left.values())), next(iter(right.values()))))
    # pyhf writes "" for a measurement that has no POI.
    return [pair for pair in dict.fromkeys(pairs) if all(pair) and pair[0] != pair[1]]


def _pois(spec: Json) -> dict[str, str]:
    return {each["name"]: first_poi(spec, place) for place, each in enumerate(spec["measurements"])}


def _free_factors(spec: Json) -> set[str]:
    kinds = {kind for kind, each in MODIFIERS.items() if each.effect == "factor" and not each.constraint}
    return {each["name"] for each in modifiers_in(spec) if each["type"] in kinds}
