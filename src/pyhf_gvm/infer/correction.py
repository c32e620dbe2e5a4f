"""The recipes for the Bartlett factor. They differ in the variance scales that they take to be true."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from pyhf_gvm.infer.fitter import choice
from pyhf_gvm.infer.toy_runs import (
    ToyOptions,
    ToySource,
    best_deviance,
    mean_with_error,
    ratio_at_truth,
    run_toys,
)
from pyhf_gvm.numerics.bartlett import Expansion
from pyhf_gvm.numerics.likelihood import Likelihood
from pyhf_gvm.numerics.problem import Problem
from pyhf_gvm.numerics.terms import Array, Indices, Mask

RECIPES = ("conditional", "marginal", "published", "toys", "none")


class Factor(NamedTuple):
    """A statistic's expectation per degree of freedom, for each item, and its Monte Carlo error."""

    value: Array
    error: Array | None = None

    def error_of(self, item: int) -> float | None:
        return None if self.error is None else float(self.error[item])


@dataclass(frozen=True)
class Correction:
    """One recipe. `toys` is read only by the recipe of that name."""

    recipe: str
    toys: ToyOptions | None = None

    def __post_init__(self) -> None:
        choice("bartlett", self.recipe, RECIPES)

    @classmethod
    def of(cls, recipe: str, toys: ToyOptions) -> "Correction":
        return cls(recipe, toys if recipe == "toys" else None)

    @property
    def analytic(self) -> "Correction":
        """What to use inside toys, where more toys would cost too much."""
        return Correction("conditional") if self.recipe == "toys" else self

    def ratio(
        self, likelihood: Likelihood, problem: Problem, tested: Indices, conditional: Array, best: Array
    ) -> Factor:
        """For the likelihood ratio between the `conditional` fits and the `best` ones."""
        if self.recipe == "none" or not likelihood.terms.count:
            return Factor(np.ones(len(best)))
        is_tested = np.zeros(likelihood.size, dtype=bool)
        is_tested[tested] = True
        if self.toys is not None:
            # E[w] is that of a parameter free to go either way: the asymptotic formulae see to its bounds.
            unbounded = problem.bounding(tested, -np.inf, np.inf)
            sources = ToySource.each(likelihood, unbounded, conditional, is_tested)
            means = [
                mean_with_error(run_toys(s, partial(ratio_at_truth, tested), self.toys)) for s in sources
            ]
            return Factor(*np.transpose(means) / len(tested))
        factor = np.empty(len(best))
        for part in likelihood.batches(len(best)):
            held = problem.fixed[part]
            x = best if self.recipe == "published" else conditional
            expansion = Expansion(likelihood, x[part], problem.data.select(part))
            factor[part] = expansion.ratio_factor(self._scales(expansion, held | is_tested), held, is_tested)
        return Factor(factor)

    def fit(self, likelihood: Likelihood, problem: Problem, best: Array, ndof: int) -> Factor:
        """For the goodness of fit."""
        if self.recipe == "none" or not likelihood.terms.count or ndof < 1:
            return Factor(np.ones(len(best)))
        if self.toys is not None:
            sources = ToySource.each(likelihood, problem, best)
            means = [mean_with_error(run_toys(source, best_deviance, self.toys)) for source in sources]
            return Factor(*np.transpose(means) / ndof)
        factor = np.empty(len(best))
        for part in likelihood.batches(len(best)):
            held = problem.fixed[part]
            expansion = Expansion(likelihood, best[part], problem.data.select(part))
            # Marginal scales make the fit test too lenient, so that recipe changes only the ratio.
            scales = (Correction("conditional") if self.recipe == "marginal" else self)._scales(
                expansion, held
            )
            factor[part] = expansion.fit_factor(scales, held, ndof)
        return Factor(factor)

    def each_parameter(self, likelihood: Likelihood, problem: Problem, best: Array) -> Array:
        """E[w] for every parameter in turn, at one best fit. One set of scales serves them all."""
        if self.recipe == "none" or not likelihood.terms.count:
            return np.ones(likelihood.size)
        held, expansion = problem.fixed, Expansion(likelihood, best, problem.data)
        return expansion.parameter_factors(self._scales(expansion, held), held)

    def excess_shares(self, likelihood: Likelihood, problem: Problem, best: Array, index: int) -> Array:
        """Each term's share of E[w] − 1 for one parameter, at one best fit."""
        is_tested, expansion = np.arange(likelihood.size) == index, Expansion(likelihood, best, problem.data)
        scales = self._scales(expansion, problem.fixed | is_tested)
        excess = expansion.ratio_excess(scales, problem.fixed, is_tested)[0].clip(0)
        return excess / (excess.sum() or 1.0)

    def largest_factor(self, likelihood: Likelihood, problem: Problem) -> Array:
        """No factor for one parameter exceeds this, wherever it is taken: (batch,)."""
        return 1 + (problem.data.k / 2 * (2 * likelihood.terms.size + 3)).max(axis=1, initial=0)

    def _scales(self, expansion: Expansion, held: Mask) -> Array:
        if self.recipe == "published":
            return expansion.point.pulls.scales
        return (
            expansion.marginal_scales(held) if self.recipe == "marginal" else expansion.unbiased_scales(held)
        )
