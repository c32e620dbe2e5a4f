"""shapefactor: a free factor for each bin. Channels that share the name share the parameters."""

from collections.abc import Sequence

from pyhf_gvm.spec.modifiers.interface import ModifierType, Use, common_size
from pyhf_gvm.spec.parameter_sets import ParameterSet


class Shapefactor(ModifierType):
    name = "shapefactor"
    effect = "bin_factor"
    init = 1.0
    bounds = (0.0, 10.0)
    is_scalar = False
    has_independent_scales = True

    def parameters(self, name: str, start: int, uses: Sequence[Use]) -> ParameterSet:
        size = common_size(self.name, name, [len(use.nominal) for use in uses])
        return self.default_parameters(name, start, size)
