"""The modifier types, one to a file. Other code asks `MODIFIERS` what a type is like.

A new type needs a subclass of `ModifierType`, a place in the list below, and its data in schemas/defs.json.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from pyhf_gvm.spec.modifiers.formula import FormulaFactor
from pyhf_gvm.spec.modifiers.histosys import Histosys
from pyhf_gvm.spec.modifiers.interface import Correlation, ModifierType, Use
from pyhf_gvm.spec.modifiers.linearsys import Linearsys
from pyhf_gvm.spec.modifiers.lumi import Lumi
from pyhf_gvm.spec.modifiers.normfactor import Normfactor
from pyhf_gvm.spec.modifiers.normsys import Normsys
from pyhf_gvm.spec.modifiers.shapefactor import Shapefactor
from pyhf_gvm.spec.modifiers.shapesys import Shapesys
from pyhf_gvm.spec.modifiers.staterror import Staterror
from pyhf_gvm.spec.parameter_sets import Json, ParameterSet

__all__ = [
    "MODIFIERS",
    "Correlation",
    "ModifierType",
    "Use",
    "by_type",
    "has_independent_scales",
    "parameter_names",
]

MODIFIERS: dict[str, ModifierType] = {
    each.name: each()
    for each in (
        Histosys,
        Lumi,
        Normfactor,
        Normsys,
        Shapefactor,
        Shapesys,
        Staterror,
        Linearsys,
        FormulaFactor,
    )
}
"""By name, in the order of a model's parameters: pyhf's, then ours."""


def has_independent_scales(parameters: ParameterSet) -> bool:
    """Whether an ε gives it several variance scales, unless the user says otherwise."""
    return parameters.blocks is not None or MODIFIERS[parameters.kind].has_independent_scales


def parameter_names(modifier: Json) -> list[str]:
    return MODIFIERS[modifier["type"]].parameter_names(modifier)


def by_type(modifiers: Iterable[Json]) -> dict[str, dict[str, Any]]:
    """The data of one sample's modifiers, by type and name. Types that it lacks are absent."""
    grouped: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for modifier in modifiers:
        grouped[modifier["type"]][modifier["name"]] = modifier["data"]
    return dict(grouped)
