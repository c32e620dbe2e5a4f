"""formula: a factor that is a formula of parameters, for a whole sample or one for each bin."""

import math
from collections.abc import Mapping
from typing import Any

from pyhf_gvm.errors import naming
from pyhf_gvm.spec.formulas import parse, quoted, substituted
from pyhf_gvm.spec.modifiers.interface import ModifierType, require_one_per_bin
from pyhf_gvm.spec.parameter_sets import Json, renamed_parameter


class FormulaFactor(ModifierType):
    """Its own name is only a label. A name in it that no modifier has is a parameter of this type."""

    name = "formula"
    effect = "formula"
    init = 0.0
    bounds = (-math.inf, math.inf)
    is_in_pyhf = False

    def check(self, modifiers: Mapping[str, Any], bins: int) -> None:
        for name, data in modifiers.items():
            with naming(f'formula "{name}"'):
                if isinstance(data["expression"], list):
                    require_one_per_bin('"expression"', data["expression"], bins)
                parameters_used(data)

    def parameter_names(self, modifier: Json) -> list[str]:
        return parameters_used(modifier["data"])

    def renamed(self, modifier: Json, names: Mapping[str, str]) -> Json:
        used = {old: renamed_parameter(old, names) for old in parameters_used(modifier["data"])}
        texts = {old: quoted(new) for old, new in used.items() if new != old}
        written = modifier["data"]["expression"]
        changed = [substituted(text, texts) for text in expressions(modifier["data"], 1)]
        data = {"expression": changed if isinstance(written, list) else changed[0]}
        return {**super().renamed(modifier, names), "data": data}


def expressions(data: Json, bins: int) -> list[str]:
    """One for each bin."""
    written = data["expression"]
    return written if isinstance(written, list) else [written] * bins


def parameters_used(data: Json) -> list[str]:
    texts = dict.fromkeys(expressions(data, 1))
    return list(dict.fromkeys(name for text in texts for name in parse(text).parameters))
