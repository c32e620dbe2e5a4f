"""The asymptotic distributions of q, q̃ and q0 (Cowan, Cranmer, Gross and Vitells, arXiv:1007.1727)."""

import math
from typing import NamedTuple

from pyhf_gvm.calibration.distributions import log_normal_tail, normal_tail, sigmas

BAND = (2, 1, 0, -1, -2)
"""The order of pyhf's expected band, as offsets of the statistic from its median without signal."""


class TailProbabilities(NamedTuple):
    cls: float
    clsb: float
    clb: float


def observed(statistic: float, asimov: float, test_stat: str) -> TailProbabilities:
    """For data with this statistic, where the Asimov data have that one."""
    if test_stat == "qtilde" and statistic > asimov > 0:
        return _at_offset((statistic - asimov) / (2 * math.sqrt(asimov)), asimov)
    if math.isinf(asimov) and math.isfinite(statistic):
        tail = normal_tail(math.sqrt(statistic))
        return TailProbabilities(tail, tail, 1.0)
    return _at_offset(math.sqrt(statistic) - math.sqrt(asimov), asimov)


def _at_offset(offset: float, asimov: float) -> TailProbabilities:
    """For data this many σ from the Asimov data. Logarithms, as a tiny signal makes both tails underflow."""
    if math.isinf(asimov) or math.isinf(offset):
        return TailProbabilities(0.0, 0.0, normal_tail(offset) if math.isfinite(offset) else 0.5)
    shifted = offset + math.sqrt(asimov)
    cls = math.exp(log_normal_tail(shifted) - log_normal_tail(offset))
    return TailProbabilities(cls, normal_tail(shifted), normal_tail(offset))


def expected_band(asimov: float, *, clipped: bool = False) -> list[TailProbabilities]:
    """`clipped` keeps the band from implying a negative statistic, as pyhf's "clipped_normal" does."""
    return [_at_offset(max(n, -math.sqrt(asimov)) if clipped else n, asimov) for n in BAND]


def separation_to_exclude(level: float, offset: float, *, clipped: bool = False) -> float:
    """The √q_A at which data at this offset have CLs = level."""
    separation = sigmas(level * normal_tail(offset)) - offset
    return -sigmas(0.5 / level) if clipped and separation < -offset else separation


def cls_height(cls: float) -> float:
    """CLs as two-sided σ, which is nearly straight in μ."""
    return sigmas(cls / 2)
