"""normfactor: a free factor on a whole sample."""

from pyhf_gvm.spec.modifiers.interface import ModifierType


class Normfactor(ModifierType):
    name = "normfactor"
    effect = "factor"
    init = 1.0
    bounds = (0.0, 10.0)
