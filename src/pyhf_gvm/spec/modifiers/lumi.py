"""lumi: a factor on a whole sample, whose Gaussian constraint the measurement gives."""

from types import MappingProxyType

from pyhf_gvm.spec.modifiers.interface import ModifierType


class Lumi(ModifierType):
    name = "lumi"
    can_be_signal = False
    effect = "factor"
    constraint = "normal"
    init = 1.0
    bounds = (0.0, 10.0)
    takes_sigmas = True
    required_settings = MappingProxyType(
        {"auxdata": [1], "sigmas": [0.02], "bounds": [[0.8, 1.2]], "inits": [1]}
    )

    def pyhf_reads(self, name: str) -> bool:
        return name == "lumi"

    def export_loss(self, name: str) -> str | None:
        return None if self.pyhf_reads(name) else 'the lumi parameter, which pyhf allows only as "lumi",'
