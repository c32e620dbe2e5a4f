"""The modifier types, one to a file. Other code asks `MODIFIERS` what a type is like.

A new type needs a subclass of `ModifierType`, a place in the list below, and its data in schemas/defs.json.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from pyhf_gvm.spec.modifiers.histosys import Histosys
from pyhf_gvm.spec.modifiers.interface import Correlation, ModifierType, Use
from pyhf_gvm.spec.modifiers.linearsys import Linearsys
from pyhf_gvm.spec.modifiers.lumi import Lumi
from pyhf_gvm.spec.modifiers.normfactor import Normfactor
from pyhf_gvm.spec.modifiers.normsys import Normsys
from pyhf_gvm.spec.modifiers.shapefactor import Shapefactor
from pyhf_gvm.spec.modifiers.shapesys import Shapesys
from pyhf_gvm.spec.modifiers.staterror import Staterror
from pyhf_gvm.spec.parameter_sets import Json

__all__ = ["MODIFIERS", "Correlation", "ModifierType", "Use", "by_type"]

MODIFIERS: dict[str, ModifierType] = {
    each.name: each()
    for each in (Histosys, Lumi, Normfactor, Normsys, Shapefactor, Shapesys, Staterror, Linearsys)
}
"""By name, in the order of a model's parameters: pyhf's, then ours."""


def by_type(modifiers: Iterable[Json]) -> dict[str, dict[str, Any]]:
    """The data of one sample's modifiers, by type and name. Types that it lacks are absent."""
    grouped: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for modifier in modifiers:
        grouped[modifier["type"]][modifier["name"]] = modifier["data"]
    return dict(grouped)
