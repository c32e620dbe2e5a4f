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
    if math.isinf(asimov) and math.isfinite(statistic):
        tail = normal_tail(math.sqrt(statistic))
        return TailProbabilities(tail, tail, 1.0)
    return _at_offset(offset_of(math.sqrt(statistic), asimov, test_stat), asimov)


def offset_of(root: float, asimov: float, test_stat: str) -> float:
    """How many σ lie between the Asimov data, and data whose statistic has this root."""
    if test_stat == "qtilde" and root > math.sqrt(asimov) > 0:
        return (root**2 - asimov) / (2 * math.sqrt(asimov))
    return root - math.sqrt(asimov)


def _at_offset(offset: float, asimov: float) -> TailProbabilities:
    """For data this many σ from the Asimov data. Logarithms, as a tiny signal makes both tails underflow."""
    if math.isinf(asimov) or math.isinf(offset):
        return TailProbabilities(0.0, 0.0, normal_tail(offset) if math.isfinite(offset) else 0.5)
    shifted = offset + math.sqrt(asimov)
    cls = math.exp(log_normal_tail(shifted) - log_normal_tail(offset))
    return TailProbabilities(cls, normal_tail(shifted), normal_tail(offset))


def expected(offset: float, asimov: float, *, clipped: bool = False) -> TailProbabilities:
    """One edge of the band. `clipped` keeps it from implying a negative statistic, as in pyhf."""
    return _at_offset(max(offset, -math.sqrt(asimov)) if clipped else offset, asimov)


def separation_to_exclude(level: float, offset: float, *, clipped: bool = False) -> float:
    """The √q_A at which data at this offset have CLs = level."""
    separation = sigmas(level * normal_tail(offset)) - offset
    return -sigmas(0.5 / level) if clipped and separation < -offset else separation


def cls_height(cls: float) -> float:
    """CLs as two-sided σ, which is nearly straight in μ."""
    return sigmas(cls / 2)
