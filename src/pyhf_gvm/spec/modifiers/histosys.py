"""histosys: a shift of each bin, interpolated between the yields at ±1σ."""

from collections.abc import Mapping, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.spec.modifiers.interface import ModifierType, require_one_per_bin


class Histosys(ModifierType):
    name = "histosys"
    effect = "shift"
    constraint = "normal"
    init = 0.0
    bounds = (-5.0, 5.0)
    interpolation_codes = ("code4p", "code0")

    def check(self, modifiers: Mapping[str, Any], bins: int) -> None:
        for name, data in modifiers.items():
            if not len(data["hi_data"]) == len(data["lo_data"]) == bins:
                for key in ("hi_data", "lo_data"):
                    require_one_per_bin(f'"{key}" of histosys "{name}"', data[key], bins)

    def shifts(self, modifiers: Sequence[Any], nominal: Array) -> tuple[Array, Array]:
        variations = chain.from_iterable(map(itemgetter("hi_data", "lo_data"), modifiers))
        yields = np.fromiter(chain.from_iterable(variations), float).reshape(len(modifiers), 2, -1)
        high, low = yields[:, 0], yields[:, 1]
        return (high - low) / 2, (high + low) / 2 - nominal
