"""The sums over terms that decide how the marginal likelihood ratio is distributed. Compiled.

For each term, δ is its share of the tested parameter's variance. With that parameter held, b is the measured
share of the direction in which the term moves it, and I = ν + tr B² counts the degrees of freedom of its
scale. `ratio_distribution` turns the sums into a distribution.
"""

from typing import Any

import cython
import numpy as np

if not cython.compiled:
    from pyhf_gvm.calibration.marginal_fit import MarginalFit
    from pyhf_gvm.calibration.term_shares import NEGLIGIBLE_K, TermShares
    from pyhf_gvm.linalg.functions import Functions
    from pyhf_gvm.linalg.memory import Index, Nothing, Vector, as_vector, fabs, log

_SUMS = cython.declare(Index, 4)


def sums_for_tested(fit: MarginalFit, columns: Any, best_scales: Any) -> tuple[Any, float, Any]:
    """For a fit that held the tested parameters: the sums, the `_hidden_rise`, and each term's δ.

    The `columns` of the covariance are whitened among the tested parameters.
    """
    shares = fit.shares
    count = cython.cast(Index, len(columns))
    size = fit.deviance.size
    rows = as_vector(columns, count * size)
    best = as_vector(best_scales, shares.count)
    sums = np.zeros(_SUMS)
    hidden = 0.0
    by_term = np.zeros(shares.count)
    variance_shares = as_vector(by_term, shares.count)
    for g in range(shares.count):
        if shares.k[g] > NEGLIGIBLE_K:
            share, measured_share, square = 0.0, 0.0, 0.0
            for i in range(count):
                for j in range(count):
                    overlap, measured_overlap = shares.overlaps(g, rows + i * size, rows + j * size)
                    square += overlap * overlap / count
                    if i == j:
                        share += overlap / count
                        measured_share += measured_overlap / count
            mixing = 2 * measured_share - square - share * share
            _add_term(shares, g, share, measured_share, mixing, 0, as_vector(sums, _SUMS))
            hidden += _hidden_rise(share, measured_share, shares.scales[g] / best[g])
            variance_shares[g] = share
    return sums, hidden, by_term


def sums_for_each(fit: MarginalFit, functions: Functions) -> tuple[Any, Any]:
    """For a fit in which all floated: a row of sums for each function, and its variance.

    Holding one adds aaᵀ to a term's B.
    """
    shares = fit.shares
    sums = np.zeros((functions.count, _SUMS))
    variances = np.zeros(functions.count)
    rows = as_vector(sums, functions.count * _SUMS)
    for i in range(functions.count):
        column = functions.column(i, fit.deviance.information)
        # Rounding can make the variance of an undetermined parameter negative.
        variance = fabs(functions.value(i, column))
        variances[i] = variance
        if not variance:
            continue
        for g in range(shares.count):
            if shares.k[g] > NEGLIGIBLE_K:
                share, inner = shares.overlaps(g, column, column)
                share, inner = share / variance, inner / variance
                _add_term(shares, g, share, inner + share * share, 2 * inner, share, rows + i * _SUMS)
    return sums, variances


@cython.cfunc
@cython.exceptval(check=False)
def _add_term(
    shares: TermShares,
    g: Index,
    share: float,
    measured_share: float,
    mixing: float,
    gain: float,
    sums: Vector,
) -> Nothing:
    """`measured_share` is δb, and `mixing` is 2δ(b − δ). `gain` is δ if B is not yet that of a held fit."""
    measured = shares.measured[g] + gain
    square = shares.measured_square[g] + (2 * measured_share - gain * gain if gain else 0)
    if not (share > 0 and measured > 0):
        return
    unmeasured = min(max(1 - measured_share / share, 0), 1)
    typical = min(square / measured, 1)
    freedom = 1 / shares.k[g] + square
    # Where the data say nothing, δ² comes from v alone, and is too large on average by (ν + 2)/ν.
    unbiased_freedom = freedom + 2 * unmeasured
    reweighting = max(mixing, 0) / unbiased_freedom
    sums[0] += share * share / unbiased_freedom
    sums[1] += reweighting
    sums[2] += reweighting * typical / freedom
    sums[3] += share * share * unmeasured * max(square - typical * typical, 0) / (freedom * freedom)


@cython.cfunc
@cython.exceptval(check=False)
def _hidden_rise(share: float, measured_share: float, growth: float) -> float:
    """What the ratio lacks for Student's law, where a scale has grown by this factor since the best fit.

    That law counts b ln s for Laplace's part. But while a term is smaller than the other errors, they hide
    its growth.
    """
    if not (growth > 1 and share > 0 and measured_share > 0):
        return 0
    b = min(measured_share / share, 1)
    return min(share / b, 1) * (b * log(growth) + log(1 - b + b / growth))
