"""normsys: a factor on a whole sample, interpolated between its values at ±1σ."""

import sys
from collections.abc import Iterable, Mapping
from operator import itemgetter
from typing import Any

from pyhf_gvm.errors import InputError
from pyhf_gvm.spec.modifiers.interface import ModifierType
from pyhf_gvm.spec.parameter_sets import Json

ZERO_FACTOR = sys.float_info.epsilon
"""Takes the place of a factor of 0, which has no logarithm. ROOT does the same."""


class Normsys(ModifierType):
    name = "normsys"
    effect = "norm"
    constraint = "normal"
    init = 0.0
    bounds = (-5.0, 5.0)
    interpolation_codes = ("code4", "code1")
    shares_parameter_with = "histosys"

    def check(self, modifiers: Mapping[str, Any], bins: int) -> None:
        for name, data in modifiers.items():
            if data["hi"] < 0 or data["lo"] < 0:
                raise InputError(
                    f'normsys "{name}" has hi = {data["hi"]:g} and lo = {data["lo"]:g}. They are factors, '
                    "interpolated by their logarithm, so neither can be negative. Use a histosys."
                )

    def variations(self, modifiers: Iterable[Any]) -> Iterable[tuple[float, float]]:
        return map(itemgetter("hi", "lo"), modifiers)

    def for_pyhf(self, modifier: Json) -> Json:
        data = modifier["data"]
        return {
            **modifier,
            "data": {**data, "hi": data["hi"] or ZERO_FACTOR, "lo": data["lo"] or ZERO_FACTOR},
        }
