"""The normal and χ² tails that asymptotic tests need. SciPy is slow to import, so it comes last."""

import math
from statistics import NormalDist

ONE_SIGMA = math.erf(1 / math.sqrt(2))
MOST_FREEDOM = 1e7
"""With more degrees of freedom, a scale is as good as known, and the Beta functions lose digits."""
_FARTHEST = 1000.0
"""In −2 ln p."""


def normal_tail(z: float) -> float:
    """P(Z > z)."""
    return math.erfc(z / math.sqrt(2)) / 2


def log_normal_tail(z: float) -> float:
    """Its logarithm, also where the tail underflows."""
    if z < 30:
        return math.log(normal_tail(z))
    return -z * z / 2 - math.log(z * math.sqrt(2 * math.pi)) + math.log1p(-(z**-2) + 3 * z**-4 - 15 * z**-6)


def sigmas(tail: float) -> float:
    """The z with this one-sided tail."""
    return -NormalDist().inv_cdf(tail) if 0 < tail < 1 else math.copysign(math.inf, 0.5 - tail)


def chi_square_tail(statistic: float, ndof: int) -> float:
    """P(χ² > statistic); 1 without degrees of freedom, where nothing is tested."""
    from scipy.special import chdtrc

    return float(chdtrc(ndof, statistic)) if ndof else 1.0


def two_sided_sigmas(statistic: float, ndof: int) -> float:
    """The z that a normal deviate exceeds, up or down, as often as a χ² exceeds this statistic."""
    if ndof <= 1 or math.isinf(statistic):
        return math.sqrt(statistic) if ndof else 0.0
    if (tail := chi_square_tail(statistic, ndof)) > 1e-300:
        return abs(sigmas(tail / 2))
    from scipy.special import ndtri_exp

    # The first terms of the continued fraction, where the tail underflows.
    half, x = ndof / 2, statistic / 2
    return -float(ndtri_exp(half * math.log(x) - x - math.lgamma(half) - math.log(2 * (x + 1 - half))))


def log_beta_as_chi_square(value: float, rest: float, tested: float, ndof: int) -> float:
    """The χ² of `ndof` with the tail that −ln Beta(rest/2, tested/2) has above this value."""
    from scipy.special import betainc, betaincc, chdtri, gammaincinv

    # Before the tail underflows. Beyond, both fall as exponentials.
    reached = min(value, min(_FARTHEST / rest, _FARTHEST / 2) + math.log1p(tested / rest))
    tail = betainc(rest / 2, tested / 2, math.exp(-reached))
    if tail > 0.999:
        return 2 * float(gammaincinv(ndof / 2, betaincc(rest / 2, tested / 2, math.exp(-reached))))
    return float(chdtri(ndof, tail) + rest * (value - reached))
