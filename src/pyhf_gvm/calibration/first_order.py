"""The recipes `conditional` and `published`: Bartlett's factor at order ε², at two choices of the scales."""

from functools import partial

from pyhf_gvm._compiled import Bartlett, Functions
from pyhf_gvm.arrays import Array, Indices, Mask
from pyhf_gvm.calibration.interface import Calibrated, Calibration, RatioCalibration
from pyhf_gvm.likelihood.likelihood import Likelihood
from pyhf_gvm.likelihood.problem import Dataset, Minimum, Problem


class FirstOrder(Calibration):
    def of_ratios(
        self, likelihood: Likelihood, problem: Problem, tested: Indices, best: Array
    ) -> RatioCalibration:
        if self.recipe == "published":
            return partial(_divided, self._ratio_factor(likelihood, problem, tested, best))
        return partial(self._at_conditional_fit, likelihood, problem, tested)

    def _at_conditional_fit(
        self, likelihood: Likelihood, problem: Problem, tested: Indices, conditional: Array, ratio: float
    ) -> Calibrated:
        return _divided(self._ratio_factor(likelihood, problem, tested, conditional), conditional, ratio)

    def _ratio_factor(self, likelihood: Likelihood, problem: Problem, tested: Indices, x: Array) -> float:
        """E[w]/M = 1 + (F_free − F_fixed)/M."""
        return 1 + float(self.ratio_excess(likelihood, problem, tested, x).sum()) / len(tested)

    def ratio_excess(self, likelihood: Likelihood, problem: Problem, tested: Indices, x: Array) -> Array:
        """What each term adds to E[w]."""
        floating, held = problem.fixed, problem.fixed
        floating[tested], held[tested] = False, True
        expansion = self._expansion(likelihood, problem.data, x, held)
        if len(tested) == 1:
            return expansion.parts_of_factor(floating, tested[0])
        return expansion.terms_of_sum(floating) - expansion.terms_of_sum(held)

    def of_fit(self, likelihood: Likelihood, problem: Problem, best: Minimum, ndof: int) -> Calibrated:
        """E[q]/ndof = 1 + (Σ ε² (2N + N²) − F_free)/ndof."""
        held, size = problem.fixed, likelihood.terms.size
        free = self._expansion(likelihood, problem.data, best.x, held).terms_of_sum(held).sum()
        factor = 1 + float(problem.data.k / 2 @ (2 * size + size**2) - free) / ndof
        return Calibrated(max(best.deviance, 0) / factor, factor)

    def each_function(
        self,
        likelihood: Likelihood,
        problem: Problem,
        best: Array,
        functions: Functions,
        offsets: Array | None = None,
    ) -> Array:
        """The scales of the best fit serve them all."""
        expansion = self._expansion(likelihood, problem.data, best, problem.fixed)
        return expansion.factors_for_each(problem.fixed, functions)

    def largest_factor(self, likelihood: Likelihood, problem: Problem) -> float:
        return 1 + float((problem.data.k * (likelihood.terms.size + 1)).max())

    def _expansion(self, likelihood: Likelihood, data: Dataset, x: Array, held: Mask) -> Bartlett:
        expansion = likelihood.tool(Bartlett)
        expansion.expand_at(x, data)
        if self.recipe == "conditional":
            expansion.use_unbiased_scales(held)
        return expansion


CONDITIONAL = FirstOrder("conditional")


def _divided(factor: float, conditional: Array, ratio: float) -> Calibrated:
    return Calibrated(ratio / factor, factor)
