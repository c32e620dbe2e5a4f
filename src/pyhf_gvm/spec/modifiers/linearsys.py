"""linearsys: adds `responses[i]` times the unit-normal parameter `name[i]` to a sample's yields."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.errors import InputError
from pyhf_gvm.spec.modifiers.interface import Correlation, ModifierType, Use, common_size, require_one_per_bin
from pyhf_gvm.spec.parameter_sets import Json, Parameters, ParameterSet

# pyhf would stop a histosys at ±5, and JSON cannot hold infinity.
EXPORTED_BOUNDS = (-100.0, 100.0)


class Linearsys(ModifierType):
    name = "linearsys"
    effect = "shift"
    constraint = "normal"
    init = 0.0
    bounds = (-math.inf, math.inf)
    is_scalar = False
    holds_a_covariance = True
    is_in_pyhf = False

    def parameters(self, name: str, start: int, uses: Sequence[Use]) -> ParameterSet:
        size = common_size(self.name, name, [len(use.data["responses"]) for use in uses])
        blocks = next((tuple(use.data["blocks"]) for use in uses if "blocks" in use.data), None)
        return self.default_parameters(name, start, size)._replace(blocks=blocks)

    def check(self, modifiers: Mapping[str, Any], bins: int) -> None:
        for name, data in modifiers.items():
            for response in data["responses"]:
                require_one_per_bin(f'a response of linearsys "{name}"', response, bins)
            count = len(data["responses"])
            for key in ("labels", "blocks"):
                if len(data.get(key, range(count))) != count:
                    raise InputError(f'linearsys "{name}" has {len(data[key])} {key} for {count} responses.')

    def shifts(self, modifiers: Sequence[Any], nominal: Array) -> tuple[Array, Array]:
        responses = np.array([response for data in modifiers for response in data["responses"]], dtype=float)
        return responses, np.zeros(responses.shape)

    def check_shared(self, name: str, data: Any, first: Any) -> None:
        here, elsewhere = len(data["responses"]), len(first["responses"])
        if here != elsewhere:
            raise InputError(
                f'linearsys "{name}" has {here} responses here and {elsewhere} elsewhere. '
                "Give it the same number everywhere, with zeros where a parameter has no effect."
            )

    def exported(
        self, sample: Json, parameters: Parameters, correlations: Sequence[Correlation]
    ) -> list[Json]:
        """Each component becomes a symmetric histosys, which pyhf interpolates linearly."""
        nominal = np.array(sample["data"], dtype=float)
        responses = {
            index: np.array(row, dtype=float)
            for modifier in sample["modifiers"]
            if modifier["type"] == self.name
            for index, row in zip(
                parameters.indices(modifier["name"]), modifier["data"]["responses"], strict=True
            )
        }
        for indices, matrix in correlations:
            if not responses.keys().isdisjoint(indices):
                # θ = L z with independent z, so the responses to z are Lᵀ times those to θ.
                own = np.array([responses.get(index, np.zeros_like(nominal)) for index in indices])
                responses.update(zip(indices, np.linalg.cholesky(matrix).T @ own, strict=True))
        return [
            {
                "name": parameters.labels[index],
                "type": "histosys",
                "data": {"hi_data": (nominal + row).tolist(), "lo_data": (nominal - row).tolist()},
            }
            for index, row in responses.items()
        ]

    def exported_settings(self, parameter_set: ParameterSet, written: Json) -> list[Json]:
        entries: list[Json] = []
        for place, label in enumerate(parameter_set.labels):
            own = {
                key: [value[place]] if isinstance(value, list) else value for key, value in written.items()
            }
            entries.append({"bounds": [list(EXPORTED_BOUNDS)], **own, "name": label})
        return entries
