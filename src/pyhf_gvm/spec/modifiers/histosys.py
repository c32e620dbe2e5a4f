"""histosys: a shift of each bin, interpolated between the yields at ±1σ."""

from collections.abc import Mapping
from typing import Any

from pyhf_gvm.spec.modifiers.interface import ModifierType, require_one_per_bin


class Histosys(ModifierType):
    name = "histosys"
    effect = "shift"
    constraint = "normal"
    init = 0.0
    bounds = (-5.0, 5.0)

    def check(self, modifiers: Mapping[str, Any], bins: int) -> None:
        for name, data in modifiers.items():
            if not len(data["hi_data"]) == len(data["lo_data"]) == bins:
                for key, values in data.items():
                    require_one_per_bin(f'"{key}" of histosys "{name}"', values, bins)
