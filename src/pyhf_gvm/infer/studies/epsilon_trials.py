"""A model in which each systematic in turn can be given an ε: for a refit, or for a linearised estimate."""

import numpy as np

from pyhf_gvm._compiled import try_each_term
from pyhf_gvm.arrays import Array, Indices
from pyhf_gvm.calibration.asimov import asimov_data
from pyhf_gvm.calibration.first_order import CONDITIONAL
from pyhf_gvm.calibration.recipes import analytic_calibration
from pyhf_gvm.infer.profiling.fitter import Fitter
from pyhf_gvm.infer.profiling.statistic import Profile, Ratio
from pyhf_gvm.likelihood.problem import NO_K, Problem
from pyhf_gvm.search.minimum import local_minimum
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.modifiers import has_independent_scales
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.structure import statistical_modifiers, stored_terms

_FAINT_K = 1e-20
"""Like `NO_K` it changes no fit, but it is not skipped."""
_TAIL_PAYS = 2.0
"""In units of 1 + 1/k, the price of an e-fold of a scale. A smaller ratio sends no term into its tail."""
_MOST_TAILS, _LOOSE = 50, 300.0


class EpsilonTrials:
    """Every systematic has a term, which its k switches on. Estimates have a number for each systematic."""

    def __init__(self, fitter: Fitter, best: Array, recipe: str, epsilon: float, *, is_asimov: bool) -> None:
        self._narrow = fitter
        self._best = best
        self.is_asimov = is_asimov
        self._k = 2 * epsilon**2
        entries = _every_systematic(fitter.model)
        parameters = fitter.model.parameters
        self._model = fitter.model.with_terms([{**entry, "epsilon": epsilon} for entry in entries])
        self._likelihood, terms = self._model.likelihood, self._model.likelihood.terms
        entry_of = {
            i: n
            for n, entry in enumerate(entries)
            for name in entry["parameters"]
            for i in parameters.indices(name)
        }
        self._firsts = terms.members[terms.first_member[:-1]]
        with_terms, self._entry_of_term = np.unique(
            [entry_of[i] for i in self._firsts.tolist()], return_inverse=True
        )
        self.names = [entries[entry]["name"] for entry in with_terms.tolist()]
        self.calibration = analytic_calibration(recipe, self._likelihood)

    def terms_of(self, systematic: int) -> Indices:
        return np.flatnonzero(self._entry_of_term == systematic)

    def present_epsilon(self, systematic: int) -> float:
        return float(np.sqrt(self._widened(self._narrow.problem).data.k[self.terms_of(systematic)[0]] / 2))

    def fitter(self, systematic: int, epsilon: float) -> Fitter:
        problem = self._widened(self._narrow.problem)
        k = np.where(self._entry_of_term == systematic, 2 * epsilon**2, problem.data.k)
        problem = problem.with_data(problem.data._replace(k=k))
        if self.is_asimov:
            estimates = asimov_data(self._likelihood, problem, self._best).estimates
            problem = problem.with_data(problem.data._replace(estimates=estimates))
        return Fitter(self._model, problem, self._best, self._narrow.optimizer)

    def _widened(self, problem: Problem) -> Problem:
        """One of the narrow model's problems."""
        present, data = self._narrow.likelihood.constraints, problem.data
        k = present.spread(data.k, NO_K)[self._firsts]
        estimates = present.spread(data.estimates)[self._firsts]
        return problem.with_data(data._replace(k=k, estimates=estimates))

    def around(self, profile: Profile, *, is_asimov: bool) -> Linearised:
        """For one of the narrow model's profiles."""
        problem = self._widened(profile.fitter.problem)
        estimates = problem.data.estimates
        if is_asimov:
            with_all = problem.with_data(problem.data._replace(k=np.full(len(estimates), self._k)))
            estimates = asimov_data(self._likelihood, with_all, profile.best.x).estimates
        return Linearised(self, Fitter(self._model, problem, profile.best.x), profile, self._k, estimates)

    def summed(self, by_term: Array) -> Array:
        return np.bincount(self._entry_of_term, by_term, len(self.names))


class Linearised:
    """What the trial ε does to one profile's best fit, and to its ratios."""

    def __init__(
        self, trials: EpsilonTrials, fitter: Fitter, profile: Profile, k: float, estimates: Array
    ) -> None:
        self._trials, self._fitter, self._tested, self._k = trials, fitter, profile.tested, k
        self._estimates, self._held = estimates, fitter.problem.holding(profile.tested, 0.0).fixed
        is_resting = profile.tested[0] in fitter.resting(profile.best)
        self._at_best, shifts = self._tried(
            profile.best.x, self._held if is_resting else fitter.problem.fixed
        )
        self.shifts = trials.summed(shifts)

    def corrected(self, ratio: Ratio) -> Array:
        if not 0 < ratio.raw < np.inf:
            return np.full(len(self.shifts), ratio.corrected)
        rise = self._trials.summed(self._tried(ratio.fit.x, self._held)[0] - self._at_best)
        extra = 0 if self._trials.calibration.recipe == "none" else self._extra_excess(ratio.fit.x)
        estimates = np.asarray((ratio.raw + rise).clip(0) / np.maximum(ratio.factor + extra, 0.5))
        if ratio.raw > _TAIL_PAYS * (1 + 1 / self._k) and not self._fitter.likelihood.cells.is_linear:
            for systematic in np.argsort(rise)[:_MOST_TAILS].tolist():
                estimates[systematic] = min(estimates[systematic], self._in_tail(systematic, ratio))
        return estimates

    def _in_tail(self, systematic: int, ratio: Ratio) -> float:
        """From one descent with its constraint loosened. Far out, a normsys is nothing like linear."""
        likelihood, data, x = self._fitter.likelihood, self._fitter.problem.data, ratio.fit.x
        terms = self._trials.terms_of(systematic)
        k = data.k.copy()
        estimates = data.estimates.copy()
        loose = data.estimates.copy()
        problem = self._fitter.problem.holding(self._tested, x[self._tested])
        k[terms] = self._k
        estimates[terms] = self._estimates[terms]
        loose[terms] = _LOOSE
        x = local_minimum(likelihood, problem.with_data(data._replace(estimates=loose)), x).x
        tried = data._replace(k=k, estimates=estimates)
        if not likelihood.deviance.at(x, tried) < ratio.fit.deviance + _TAIL_PAYS / self._k:
            return np.inf
        fit = local_minimum(likelihood, problem.with_data(tried), x)
        fitter = self._fitter
        if not (fit.converged and fit.deviance < ratio.fit.deviance - 1):
            return np.inf
        fitter = fitter.of_problem(fitter.problem.with_data(tried))
        best = local_minimum(likelihood, fitter.problem, fitter.start)
        return Profile(fitter, self._tested, self._trials.calibration, best).of(fit).corrected

    def _extra_excess(self, x: Array) -> Array:
        """What each would add to the Bartlett factor. At fixed scales that is proportional to its k."""
        problem = self._fitter.problem
        k = np.maximum(problem.data.k, _FAINT_K)
        problem = problem.with_data(problem.data._replace(k=k))
        excess = CONDITIONAL.ratio_excess(self._fitter.likelihood, problem, self._tested, x)
        return self._trials.summed(excess * (self._k / k - 1))

    def _tried(self, x: Array, held: Array) -> tuple[Array, Array]:
        deviance = self._fitter.likelihood.deviance
        deviance.at(x, self._fitter.problem.data)
        return try_each_term(deviance, held, self._k, self._estimates, self._tested[0])


def _every_systematic(model: CompiledModel) -> list[Json]:
    """The stored terms, and one for each Gaussian-constrained set that they leave out."""
    entries = list(stored_terms(model.spec))
    statistical = statistical_modifiers(model.spec)
    covered = {
        index for entry in entries for name in entry["parameters"] for index in model.parameters.indices(name)
    }
    for owner in model.parameters.sets.values():
        rest = [model.labels[index] for index in owner.indices if index not in covered]
        if owner.constraint == "normal" and rest and owner.name not in statistical:
            name, members = (
                (owner.name, [owner.name]) if len(rest) == owner.size else (f"{owner.name} (the rest)", rest)
            )
            entries.append(
                {
                    "name": name,
                    "parameters": members,
                    "independent": has_independent_scales(owner),
                }
            )
    return entries
