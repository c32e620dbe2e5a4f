"""The fits behind a hypothesis test. Those that don't depend on the tested value are done once."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyhf_gvm.errors import InputError
from pyhf_gvm.infer import doubts
from pyhf_gvm.infer.correction import Correction
from pyhf_gvm.infer.fitter import Fitter, choice
from pyhf_gvm.infer.profile import Profile, Ratios
from pyhf_gvm.numerics.bartlett import Expansion
from pyhf_gvm.numerics.dataset import Dataset
from pyhf_gvm.numerics.likelihood import Likelihood
from pyhf_gvm.numerics.minimise import Rivals
from pyhf_gvm.numerics.problem import Minimum, Problem
from pyhf_gvm.numerics.terms import Array, Indices

TEST_STATS = ("qtilde", "q", "q0")
OBSERVED, ASIMOV = 0, 1


class Hypotheses(NamedTuple):
    """A fitter whose bounds suit the statistic, and the value of the alternative to what is tested."""

    fitter: Fitter
    poi: int
    test_stat: str
    alternative: float

    @classmethod
    def of(cls, fitter: Fitter, test_stat: str) -> "Hypotheses":
        index = fitter.floating_index()
        if fitter.model.parameters.owners[index].kind == "lumi":
            raise InputError(
                f'the parameter of interest is the luminosity "{fitter.model.labels[index]}", so there is no '
                "signal to test. Was the signal patch forgotten? Apply it, or name another POI."
            )
        if choice("test_stat", test_stat, TEST_STATS) == "q0":
            return cls(fitter, index, test_stat, 1.0)
        return cls(fitter, index, test_stat, 0.0)._with_range(fitter.problem.upper[0, index])

    def _with_range(self, upper: float) -> "Hypotheses":
        lower = self.fitter.problem.lower[0, self.poi]
        # q̃ is defined for μ̂ ≥ 0.
        lower = max(lower, 0) if self.test_stat == "qtilde" and upper > 0 else lower
        return self._replace(fitter=self.fitter.with_range(self.poi, lower, upper))

    def without_upper_bound(self) -> "Hypotheses":
        """For a limit. Below the bound this changes no test, as q is 0 under the best fit."""
        self.fitter.require_within_bounds(self.poi, self.alternative)
        return self._with_range(np.inf)

    @property
    def name(self) -> str:
        return self.fitter.model.labels[self.poi]

    def checked(self, poi_test: float) -> float:
        """The value to test. For q0 it is always 0, as in pyhf."""
        poi_test = 0.0 if self.test_stat == "q0" else np.asarray(poi_test, dtype=float).item()
        if not np.isfinite(poi_test) or (self.test_stat == "qtilde" and poi_test < 0):
            raise InputError(f"poi_test is {poi_test}, but must be finite, and for qtilde not negative.")
        self.fitter.require_within_bounds(self.poi, sorted([self.alternative, poi_test]))
        return poi_test

    def first_fits(self, *values: float, margin: float = 0) -> tuple[Minimum, Rivals]:
        """In one batch: the best fit, the fit at the alternative, and those at these values."""
        fitter, held = self.fitter, [self.alternative, *values]
        items = np.zeros(1 + len(held), dtype=np.intp)
        problem = fitter.problem.select(items)
        problem.lower[1:, self.poi] = problem.upper[1:, self.poi] = held
        margins = np.array([max(margin, doubts.RIVAL_MARGIN), doubts.CLOSE_RIVAL, *[0] * len(values)])
        found, rivals = fitter.minimise(problem, fitter.start[items], margins)
        fitter.require_possible(fitter.problem, found.select(slice(1)))
        return found, rivals

    def doubts(self, first: Minimum, rivals: Rivals, others: Iterable[Array]) -> list[str]:
        """Of the first two fits, and of the fits at the tested values."""
        found = doubts.of_fits(self.fitter, first.x[0], [first.x[1], *others], [self.poi])
        # The fit at the alternative makes the Asimov data, so a rival of that changes the band.
        return found + (
            doubts.of_rivals(self.fitter, first, rivals, 0) or doubts.of_rivals(self.fitter, first, rivals, 1)
        )


def one_sided(test_stat: str, ratio: Array, bestfit: Array, tested: Array | float) -> Array:
    """The ratio, or 0 where the best fit lies on the side that doesn't count against the tested value."""
    return np.where(
        bestfit < tested if test_stat == "q0" else bestfit > tested, 0 * np.minimum(ratio, 1), ratio
    )


def asimov_data(likelihood: Likelihood, problem: Problem, x: Array) -> Dataset:
    """The expected data at each point, with the v that stands in for the missing scatter."""
    k = problem.data.k
    yields = likelihood.main.yields.evaluate(x).yields
    counts = np.where(likelihood.bins.is_poisson & (yields < 1e-20), 0.0, yields)
    data = likelihood.dataset(counts, likelihood.constraints.expected(x), np.ones(k.shape), k)
    if not likelihood.terms.count:
        return data
    return data._replace(estimates=Expansion(likelihood, x, data).asimov_estimates(problem.fixed))


class Calculator:
    """The profile likelihoods of the observed and the Asimov data, as items OBSERVED and ASIMOV."""

    def __init__(self, hypotheses: Hypotheses, correction: Correction, first: Minimum) -> None:
        self.hypotheses, fitter = hypotheses, hypotheses.fitter
        self.asimov_pars = first.x[1].copy()
        both = fitter.problem.select(np.array([0, 0]))
        for mine, asimov in zip(
            both.data, asimov_data(fitter.likelihood, fitter.problem, first.x[1:2]), strict=True
        ):
            mine[ASIMOV] = asimov[0]
        # The Asimov data's best fit needs no search: it is the point that they were made from.
        best = Minimum.at(first.x[:2].copy(), np.array([first.deviance[0], 0.0]), converged=True)
        self.profile = Profile(
            replace(fitter, problem=both, start=best.x), np.array([hypotheses.poi]), correction, best
        )
        if first.deviance[1] < first.deviance[0] - 1e-3:
            self.profile.of(np.array([OBSERVED]), first.select(slice(1, 2)))

    @property
    def bestfit(self) -> Array:
        """μ̂ for the observed and the Asimov data."""
        return self.profile.best.x[:, self.hypotheses.poi]

    def at(self, items: Indices, values: Array, start: Array) -> Ratios:
        """The one-sided ratios at these values."""
        return self._one_sided(items, values, self.profile.at(items, values[:, None], start))

    def pair(self, value: float, observed: Minimum) -> Ratios:
        """The observed and the Asimov ratio at one value, given the observed conditional fit."""
        fitter = self.profile.fitter
        problem = fitter.problem.select(slice(1, 2)).holding(self.hypotheses.poi, value)
        asimov = fitter.conditional(problem, self.asimov_pars[None])
        items = np.array([OBSERVED, ASIMOV])
        both = Minimum.join([observed, asimov])
        return self._one_sided(items, np.array([value, value]), self.profile.of(items, both))

    def _one_sided(self, items: Indices, values: Array, ratios: Ratios) -> Ratios:
        return ratios._replace(
            raw=one_sided(self.hypotheses.test_stat, ratios.raw, self.bestfit[items], values)
        )
