"""Which systematics would change the result, if their error had an error."""

import math
from typing import Any

import numpy as np

from pyhf_gvm._compiled import try_each_term
from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration.first_order import CONDITIONAL
from pyhf_gvm.calibration.recipes import analytic_calibration
from pyhf_gvm.errors import InputError
from pyhf_gvm.infer.estimation.intervals import confidence_set
from pyhf_gvm.infer.estimation.set_search import SetSearch
from pyhf_gvm.infer.profiling.fitter import Fitter
from pyhf_gvm.infer.profiling.setup import set_up
from pyhf_gvm.likelihood.problem import NO_K
from pyhf_gvm.results.estimates import Sensitivity, SensitivityRow, half_width
from pyhf_gvm.results.result import reported
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.modifiers import MODIFIERS
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.stored_terms import check_epsilon
from pyhf_gvm.spec.structure import stored_terms

REFITTED = 6
_FAINT_K = 1e-20
"""Like `NO_K` it changes no fit, but it is not skipped."""


def sensitivity(
    data: Any,
    model: Any,
    *,
    epsilon: float = 0.3,
    top: int | None = REFITTED,
    **options: Any,
) -> Sensitivity:
    """Give each systematic in turn this ε, and rank them by how much the result changes.

    The others keep the ε that they have. The uncertainty is half the one-sigma set's total length.
    The first `top` rows come from fits, and the rest from the linearised model; None refits them all.
    """
    if check_epsilon(epsilon) == 0:
        raise InputError("epsilon is 0, which changes nothing. Try 0.3.")
    if top is not None and top < 1:
        raise InputError(f"top is {top}, but must be 1 or more.")
    fitter, calibration, _ = set_up(data, model, **options)
    base, search = confidence_set(fitter, None, None, calibration.analytic)
    trials = _Trials(search, epsilon)
    rows = trials.estimates()
    while True:
        order = sorted(rows, key=lambda entry: -math.hypot(rows[entry].shift, rows[entry].widening))
        if not (estimated := [entry for entry in order[:top] if rows[entry].is_estimate]):
            break
        rows |= {entry: trials.refitted(entry) for entry in estimated}
    ranked = tuple(rows[entry] for entry in order)
    return reported(
        Sensitivity(base.parameter, base.value, base.half_width, epsilon, ranked, doubts=base.doubts)
    )


class _Trials:
    """A model in which every systematic has a term, which k switches on."""

    def __init__(self, search: SetSearch, epsilon: float) -> None:
        self.search, self.k = search, 2 * epsilon**2
        self.error = half_width(search.pieces)
        fitter = search.profile.fitter
        self.entries, parameters = _every_systematic(fitter.model), fitter.model.parameters
        wide = fitter.model.with_terms([{**entry, "epsilon": epsilon} for entry in self.entries])
        entry_of = {
            i: n
            for n, entry in enumerate(self.entries)
            for name in entry["parameters"]
            for i in parameters.indices(name)
        }
        terms, data = wide.likelihood.terms, fitter.problem.data
        firsts = terms.members[terms.first_member[:-1]]
        self.entry_of_term = np.array([entry_of[first] for first in firsts.tolist()], dtype=np.intp)
        present = fitter.likelihood.constraints
        data = data._replace(
            k=present.spread(data.k, NO_K)[firsts], estimates=present.spread(data.estimates)[firsts]
        )
        self.fitter = Fitter(wide, fitter.problem.with_data(data), search.best.x, fitter.optimizer)
        self.calibration = analytic_calibration(search.profile.calibration.recipe, wide.likelihood)

    def refitted(self, entry: int) -> SensitivityRow:
        problem = self.fitter.problem
        data = problem.data._replace(k=np.where(self.entry_of_term == entry, self.k, problem.data.k))
        found, _ = confidence_set(
            self.fitter.of_problem(problem.with_data(data)), None, None, self.calibration
        )
        return self._row(entry, found.value, found.half_width, is_estimate=False)

    def estimates(self) -> dict[int, SensitivityRow]:
        """An end moves by the change of w* there, over its slope."""
        search, problem = self.search, self.fitter.problem
        is_resting = search.index in self.fitter.resting(search.best)
        held = problem.holding(search.index, 0.0).fixed
        at_best, shifts = self._tried(search.best.x, held if is_resting else problem.fixed)
        growth = np.zeros(len(shifts))
        for end in {end for piece in search.pieces for end in piece} - {*search.bounds, search.centre}:
            x = search.trace.nearest_fit(end).x
            rise = self._tried(x, held)[0] - at_best
            if self.calibration.recipe != "none":
                rise -= self._extra_excess(x)
            growth -= rise / search.factor / (2 * search.curve.steepness(end))
        by_entry = [np.bincount(self.entry_of_term, each).tolist() for each in (shifts, growth / 2)]
        return {
            entry: self._row(
                entry, search.centre + by_entry[0][entry], self.error + by_entry[1][entry], is_estimate=True
            )
            for entry in dict.fromkeys(self.entry_of_term.tolist())
        }

    def _extra_excess(self, x: Array) -> Array:
        """What each term would add to the Bartlett factor. At fixed scales that is proportional to its k."""
        problem, tested = self.fitter.problem, self.search.profile.tested
        k = np.maximum(problem.data.k, _FAINT_K)
        problem = problem.with_data(problem.data._replace(k=k))
        return CONDITIONAL.ratio_excess(self.fitter.likelihood, problem, tested, x) * (self.k / k - 1)

    def _tried(self, x: Array, held: Array) -> tuple[Array, Array]:
        deviance = self.fitter.likelihood.deviance
        deviance.at(x, self.fitter.problem.data)
        return try_each_term(deviance, held, self.k, self.search.index)

    def _row(self, entry: int, value: float, error: float, *, is_estimate: bool) -> SensitivityRow:
        shift, widening = (
            (value - self.search.centre) / self.error,
            error / self.error - 1 if error != self.error else 0.0,
        )
        return SensitivityRow(self.entries[entry]["name"], value, error, shift, widening, is_estimate)


def _every_systematic(model: CompiledModel) -> list[Json]:
    """The stored terms, and one for each Gaussian-constrained set that they leave out."""
    entries = list(stored_terms(model.spec))
    covered = {
        index for entry in entries for name in entry["parameters"] for index in model.parameters.indices(name)
    }
    for owner in model.parameters.sets.values():
        rest = [model.labels[index] for index in owner.indices if index not in covered]
        if owner.constraint == "normal" and rest:
            name, members = (
                (owner.name, [owner.name]) if len(rest) == owner.size else (f"{owner.name} (the rest)", rest)
            )
            entries.append(
                {
                    "name": name,
                    "parameters": members,
                    "independent": MODIFIERS[owner.kind].has_independent_scales,
                }
            )
    return entries
