"""Bartlett's correction at order ε²: the expected likelihood ratio and goodness of fit. Compiled."""

from typing import Any

import cython
import numpy as np

if not cython.compiled:
    from pyhf_gvm.calibration.term_shares import TermShares
    from pyhf_gvm.likelihood.constraints import Constraints, profiled_scale
    from pyhf_gvm.likelihood.densities import LEAST_YIELD
    from pyhf_gvm.likelihood.deviance import Deviance
    from pyhf_gvm.linalg.functions import Functions
    from pyhf_gvm.linalg.memory import (
        Bool,
        Index,
        Memory,
        Nothing,
        Vector,
        as_array,
        as_flags,
        as_vector,
        copy,
        exp,
        fabs,
        fill,
        log,
    )

_MOST_SCALE_STEPS = cython.declare(Index, 50)
_SCALE_TOLERANCE = cython.declare(cython.double, 2e-3)


@cython.final
@cython.cclass
class Bartlett(Memory):
    """Call `expand_at`, choose the scales, and then ask for factors. `held` marks the fixed parameters."""

    _deviance: Deviance
    _constraints: Constraints
    _shares: TermShares
    _answer: Vector

    def __init__(self, deviance: Deviance) -> None:
        self._deviance, self._constraints = deviance, deviance.constraints
        self._shares = TermShares(deviance)
        self._answer = self.zeros(deviance.size)

    def expand_at(self, x: Any, data: Any) -> None:
        """The scales start as ŝ there."""
        self._deviance.at(x, data)
        self._deviance.differentiate()
        copy(self._shares.count, self._constraints.scales, self._shares.scales)
        copy(self._shares.count, self._constraints.k, self._shares.k)

    def use_unbiased_scales(self, held: Any) -> None:
        """Solve s = (v + kQ)/(1 + k(N − tr A(s))), which counts only the scatter that the data can see."""
        constraints, shares = self._constraints, self._shares
        for g in range(shares.count):
            shares.scales[g] = profiled_scale(
                constraints.pull_squared[g], constraints.estimates[g], constraints.k[g], 0
            )
        for _ in range(_MOST_SCALE_STEPS):
            self._find_shares(held, False)
            largest_step = 0.0
            for g in range(shares.count):
                size = constraints.term_size[g]
                k = constraints.k[g]
                measured = min(max(shares.measured[g], 0), size)
                mismatch = log(
                    profiled_scale(constraints.pull_squared[g], constraints.estimates[g], k, measured)
                    / shares.scales[g]
                )
                # Newton's step in ln s, taking the term's directions to be alike.
                step = mismatch / (1 + k * measured * (1 - measured / size) / (1 + k * measured))
                shares.scales[g] *= exp(step)
                largest_step = max(largest_step, fabs(step))
            if not largest_step > _SCALE_TOLERANCE:
                break

    def terms_of_sum(self, held: Any) -> Any:
        """Each term's part of F = Σ ε² [4 tr A − 2 tr A² + (tr A)²]."""
        shares = self._shares
        self._find_shares(held, True)
        for g in range(shares.count):
            trace = shares.size[g] - shares.measured[g]
            trace_of_square = trace - shares.measured[g] + shares.measured_square[g]
            self._answer[g] = shares.k[g] / 2 * (4 * trace - 2 * trace_of_square + trace * trace)
        return as_array(self._answer, shares.count)

    def parts_of_factor(self, held: Any, tested: Index) -> Any:
        """Each term's part of F_free − F_fixed, for one parameter that is not held."""
        self._find_shares(held, True)
        column = self._deviance.information.column(tested)
        for g in range(self._shares.count):
            self._answer[g] = self._fall_on_holding(g, column, fabs(column[tested])) if column[tested] else 0
        return as_array(self._answer, self._shares.count)

    def asimov_estimates(self, held: Any) -> Any:
        """v = 1 + k(N − tr A_free) at s = 1, which puts back the scatter that real data add to Q."""
        shares = self._shares
        fill(shares.count, shares.scales, 1)
        self._find_shares(held, False)
        for g in range(shares.count):
            self._answer[g] = 1 + shares.k[g] * max(shares.measured[g], 0)
        return as_array(self._answer, shares.count)

    def factors_for_each(self, held: Any, functions: Functions) -> Any:
        """E[w] for each function in turn, without a new inverse for each."""
        shares = self._shares
        factors = np.ones(functions.count)
        factor = as_vector(factors, functions.count)
        self._find_shares(held, True)
        for i in range(functions.count):
            column = functions.column(i, self._deviance.information)
            variance = fabs(functions.value(i, column))
            if not variance:
                continue
            for g in range(shares.count):
                factor[i] += self._fall_on_holding(g, column, variance)
        return factors

    @cython.cfunc
    @cython.exceptval(check=False)
    def _fall_on_holding(self, term: Index, column: Vector, variance: float) -> float:
        """Holding a function lowers A by aaᵀ. With δ = |a|², F falls by ε² [2δ tr A + 4aᵀ(1 − A)a + δ²]."""
        shares = self._shares
        delta, inner = shares.overlaps(term, column, column)
        delta = delta / variance
        trace = shares.size[term] - shares.measured[term]
        return shares.k[term] / 2 * (2 * delta * trace + 4 * inner / variance + delta * delta)

    @cython.cfunc
    def _find_shares(self, held: Any, with_blocks: Bool) -> Nothing:
        self._deviance.factorise_fisher(self._shares.scales, as_flags(held, self._deviance.size), LEAST_YIELD)
        self._shares.find(with_blocks)
