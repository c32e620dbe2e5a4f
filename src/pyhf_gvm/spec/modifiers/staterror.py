"""staterror: a factor for each bin, common to a channel's samples, for their summed statistical error."""

import math
from collections.abc import Sequence
from itertools import accumulate

from pyhf_gvm.errors import InputError
from pyhf_gvm.spec.modifiers.interface import BinUncertainty, Use
from pyhf_gvm.spec.parameter_sets import ParameterSet


class Staterror(BinUncertainty):
    name = "staterror"
    constraint = "normal"
    is_ordered_by_name = True
    has_independent_scales = True
    takes_sigmas = True

    def parameters(self, name: str, start: int, uses: Sequence[Use]) -> ParameterSet:
        """As in pyhf, a bin with no yield or no uncertainty keeps its parameter, fixed, with width 1."""
        by_channel: dict[str, list[Use]] = {}
        for use in uses:
            by_channel.setdefault(use.channel, []).append(use)
        widths = _relative_widths(name, by_channel)
        firsts = accumulate((len(each[0].nominal) for each in by_channel.values()), initial=0)
        return self.default_parameters(name, start, len(widths))._replace(
            sigmas=tuple(width or 1.0 for width in widths),
            fixed=tuple(not width for width in widths),
            first_in_channel=dict(zip(by_channel, firsts, strict=False)),
        )


def _relative_widths(name: str, by_channel: dict[str, list[Use]]) -> list[float]:
    """The relative uncertainty of the summed samples, channel after channel."""
    if len({tuple(use.sample for use in each) for each in by_channel.values()}) > 1:
        raise InputError(
            f'staterror "{name}" is on different samples in different channels. '
            "Give each channel a staterror name of its own."
        )
    return [
        width
        for each in by_channel.values()
        for width in summed_widths([use.nominal for use in each], [use.data for use in each])
    ]


def summed_widths(nominals: Sequence[Sequence[float]], errors: Sequence[Sequence[float]]) -> list[float]:
    """Each bin's relative uncertainty, for the sum of some samples. It is 0 where they have no yield."""
    pairs = zip(map(math.hypot, *errors, strict=True), map(sum, zip(*nominals, strict=True)), strict=True)
    return [error / total if total > 0 else 0.0 for error, total in pairs]
