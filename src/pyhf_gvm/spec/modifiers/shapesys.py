"""shapesys: a factor for each bin of one sample, constrained by a Poisson control count."""

import math
from collections.abc import Sequence

from pyhf_gvm.errors import InputError
from pyhf_gvm.spec.modifiers.interface import BinUncertainty, Use
from pyhf_gvm.spec.parameter_sets import ParameterSet


class Shapesys(BinUncertainty):
    name = "shapesys"
    constraint = "poisson"
    has_independent_scales = True

    def parameters(self, name: str, start: int, uses: Sequence[Use]) -> ParameterSet:
        """As in pyhf, a bin with no yield or no uncertainty keeps its parameter, fixed."""
        if len(uses) > 1:
            places = " and ".join(f'"{use.channel}/{use.sample}"' for use in uses[:2])
            raise InputError(f'shapesys "{name}" is on both {places}. It cannot be shared: rename one.')
        counts = _control_counts(name, uses[0])
        factors = tuple(count or 1.0 for count in counts)
        return self.default_parameters(name, start, len(counts))._replace(
            auxdata=factors, factors=factors, fixed=tuple(not count for count in counts)
        )


def _control_counts(name: str, use: Use) -> list[float]:
    """The counts with the same relative uncertainty; 0 in a bin with no yield or no uncertainty."""
    pairs = zip(use.nominal, use.data, strict=True)
    counts = [(y / error) * (y / error) if y > 0 and error > 0 else 0.0 for y, error in pairs]
    if not all(map(math.isfinite, counts)):
        raise InputError(f'shapesys "{name}" has an uncertainty too small for its yield. Write 0 for none.')
    return counts
