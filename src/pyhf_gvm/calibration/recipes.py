"""The recipes for the Bartlett factor. They differ in the variance scales that they take to be true."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyhf_gvm._compiled import Bartlett
from pyhf_gvm.arrays import Array, Indices, Mask
from pyhf_gvm.likelihood.likelihood import Likelihood
from pyhf_gvm.likelihood.problem import Dataset, Problem

ANALYTIC_RECIPES = ("conditional", "marginal", "published", "none")
RECIPES = ("conditional", "marginal", "published", "toys", "none")


class Factor(NamedTuple):
    """A statistic's expectation per degree of freedom, and its Monte Carlo error."""

    value: float = 1.0
    error: float | None = None


@dataclass(frozen=True)
class Correction:
    """One of the analytic recipes."""

    recipe: str

    @property
    def analytic(self) -> "Correction":
        """What to use inside toys, where more toys would cost too much."""
        return self

    def applies_to(self, likelihood: Likelihood) -> bool:
        return self.recipe != "none" and likelihood.terms.count > 0

    def ratio(
        self, likelihood: Likelihood, problem: Problem, tested: Indices, conditional: Array, best: Array
    ) -> Factor:
        """E[w]/M = 1 + (F_free − F_fixed)/M, for the ratio between the `conditional` fit and the `best`."""
        if not self.applies_to(likelihood):
            return Factor()
        x = best if self.recipe == "published" else conditional
        return Factor(1 + float(self.ratio_excess(likelihood, problem, tested, x).sum()) / len(tested))

    def ratio_excess(self, likelihood: Likelihood, problem: Problem, tested: Indices, x: Array) -> Array:
        """What each term adds to E[w]."""
        floating, held = problem.fixed, problem.fixed
        floating[tested], held[tested] = False, True
        expansion = self._expansion(likelihood, problem.data, x, held)
        return expansion.terms_of_sum(floating) - expansion.terms_of_sum(held)

    def fit(self, likelihood: Likelihood, problem: Problem, best: Array, ndof: int) -> Factor:
        """E[q]/ndof = 1 + (Σ ε² (2N + N²) − F_free)/ndof, for the goodness of fit."""
        if not self.applies_to(likelihood) or ndof < 1:
            return Factor()
        # Marginal scales make the fit test too lenient, so that recipe changes only the ratio.
        recipe = Correction("conditional") if self.recipe == "marginal" else self
        held, size = problem.fixed, likelihood.terms.size
        free = recipe._expansion(likelihood, problem.data, best, held).terms_of_sum(held).sum()
        return Factor(1 + float(problem.data.k / 2 @ (2 * size + size**2) - free) / ndof)

    def each_parameter(self, likelihood: Likelihood, problem: Problem, best: Array) -> Array:
        """E[w] for every parameter in turn, at one best fit. One set of scales serves them all."""
        if not self.applies_to(likelihood):
            return np.ones(likelihood.size)
        return self._expansion(likelihood, problem.data, best, problem.fixed).parameter_factors(problem.fixed)

    def largest_factor(self, likelihood: Likelihood, problem: Problem) -> float:
        """No factor for one parameter exceeds this, wherever it is taken."""
        if not self.applies_to(likelihood):
            return 1.0
        return 1 + float((problem.data.k / 2 * (2 * likelihood.terms.size + 2)).max())

    def scales(self, likelihood: Likelihood, data: Dataset, x: Array, held: Mask) -> Array:
        return (
            self._expansion(likelihood, data, x, held).scales() if likelihood.terms.count else data.estimates
        )

    def _expansion(self, likelihood: Likelihood, data: Dataset, x: Array, held: Mask) -> Bartlett:
        expansion = likelihood.tool(Bartlett)
        expansion.expand_at(x, data)
        if self.recipe == "marginal":
            expansion.use_marginal_scales(held)
        elif self.recipe != "published":
            expansion.use_unbiased_scales(held)
        return expansion


def asimov_data(likelihood: Likelihood, problem: Problem, x: Array) -> Dataset:
    """The expected data at a point, with the v that stands in for the missing scatter."""
    k, counts = problem.data.k, likelihood.deviance.expected(x)
    counts[likelihood.bins.is_poisson & (counts < 1e-20)] = 0
    data = Dataset(counts, likelihood.constraints.expected(x), np.ones(len(k)), k)
    if not likelihood.terms.count:
        return data
    expansion = likelihood.tool(Bartlett)
    expansion.expand_at(x, data)
    return data._replace(estimates=expansion.asimov_estimates(problem.fixed))
