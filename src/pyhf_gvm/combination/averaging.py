"""Run the fits behind an average, and set them beside BLUE."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration.distributions import ONE_SIGMA, sigmas
from pyhf_gvm.calibration.interface import Calibrated
from pyhf_gvm.combination import summaries
from pyhf_gvm.combination.leave_one_out import leave_each_out
from pyhf_gvm.combination.predictions import tape_of
from pyhf_gvm.combination.reduced_models import ReducedModels
from pyhf_gvm.combination.state import State
from pyhf_gvm.combination.summaries import Weighting
from pyhf_gvm.errors import InputError
from pyhf_gvm.infer.estimation.intervals import confidence_sets
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.arguments import probability
from pyhf_gvm.infer.profiling.fit_quality import chi_square_test, fit_test
from pyhf_gvm.infer.profiling.fitted_terms import fitted_terms
from pyhf_gvm.infer.profiling.setup import Method, Setup
from pyhf_gvm.likelihood.problem import Minimum
from pyhf_gvm.results.average_parts import LinearEstimate, ObservableAverage
from pyhf_gvm.results.averages import Average
from pyhf_gvm.results.estimates import Interval
from pyhf_gvm.results.pieces import Piece

_MOST_PAIRS = 1000
_FEW_OBSERVABLES, _SEARCH_BUDGET = 10, 2e9
"""More observables than that get a full search each only while observables × parameters³ is within this."""


class _Set(NamedTuple):
    value: float
    pieces: list[Piece]
    bartlett_factor: float


def average(state: State, method: Method, cl: float | None, leave_one_out: bool | None) -> Average:
    cl = ONE_SIGMA if cl is None else probability("cl", cl)
    spec = state.spec
    model, data = state.compiled()
    setup = method.set_up(data, model)
    names = state.quoted.observables
    notes: list[str] = []
    fitter, calibration, _ = setup
    is_large = len(names) > _FEW_OBSERVABLES and len(names) * len(model.init) ** 3 > _SEARCH_BUDGET
    searched: dict[str, Interval] = {}
    best = None
    if (state.has_epsilon and not is_large) or state.quoted.predictions.formulas:
        searched, best = confidence_sets(fitter, names, cl, calibration)
    best = best or fitter.best()
    fit_quality = fit_test(fitter, best, calibration)
    terms = summaries.terms_by_source(fitted_terms(fitter, fitter.problem, best.x), model.parameters)
    values = best.x[list(map(model.parameters.index, names))] if terms else state.quoted.blue.estimate
    quoted = Weighting(state.quoted)
    fitted = Weighting(summaries.at_fitted_scales(state.inputs, terms, values)) if terms else quoted
    linear = _LinearSets(quoted, fitted, setup, best, sigmas((1 - cl) / 2))
    sets = [_Set(each.value, each.pieces, each.bartlett_factor) for each in searched.values()]
    if terms and not searched:
        notes.append("At this size, each interval is from the terms that matter to it. `interval` uses all.")
    if summaries.is_abridged(state.quoted):
        notes.append(
            f"At this size, an observable lists its {summaries.KEPT_WEIGHTS} largest weights, and "
            "leave-one-out gives the observable that moves most."
        )
    left_out = leave_each_out(state, fitter, leave_one_out, notes)
    measurements = summaries.measurement_summaries(spec, state.quoted, fitted.inputs, left_out)
    pairs, pair_count = summaries.least_compatible_pairs(state.quoted, fitted.inputs.blue, _MOST_PAIRS)
    if pair_count > len(pairs):
        notes.append(f"Of {pair_count} pairs, the {len(pairs)} least compatible are kept.")
    blue = state.quoted.blue
    by_blue = quoted.observables()
    units = {each.get("observable"): each["unit"] for each in spec["measurements"] if "unit" in each}
    return Average(
        name=spec.get("name"),
        unit=spec.get("unit"),
        cl=cl,
        bartlett=calibration.recipe,
        observables=_results(
            names,
            sets or linear.around(values, None),
            by_blue,
            fitted.observables() if terms else by_blue,
            [units.get(name, spec.get("unit")) for name in names],
        ),
        derived=_derived(state, linear, values),
        goodness_of_fit=fit_quality,
        blue_goodness_of_fit=chi_square_test(
            blue.chi_square, Calibrated(blue.chi_square), blue.ndof, "none", []
        ),
        correlation=fitted.inputs.blue.correlation,
        blue_correlation=blue.correlation,
        measurements=measurements,
        sources=summaries.source_summaries(state.quoted, terms),
        pairs=pairs,
        experiments=summaries.experiments(state.quoted, measurements),
        x_label=spec.get("x_label"),
        notes=(*spec.get("notes", ()), *state.quoted.notes(), *notes),
        doubts=doubts.merged(*(each.doubts for each in searched.values()), fit_quality.doubts, state.doubts),
    )


class _LinearSets(NamedTuple):
    """Confidence sets for linear functions of the observables, without a search in the whole model."""

    quoted: Weighting
    fitted: Weighting
    setup: Setup
    best: Minimum
    level: float

    def around(self, values: Array, gradients: Array | None) -> list[_Set]:
        if self.fitted is self.quoted:
            half_widths = self.level * self.quoted.inputs.blue.errors_of(gradients)
            found = [([(-each, each)], 1.0) for each in half_widths.tolist()]
        else:
            fitter, calibration, _ = self.setup
            models = ReducedModels(self.quoted, self.fitted, fitter, self.best, calibration.analytic)
            found = models.sets(gradients, self.level)
        return [
            _Set(value, [(float(value + low), float(value + high)) for low, high in pieces], factor)
            for value, (pieces, factor) in zip(values.tolist(), found, strict=True)
        ]


def _derived(state: State, linear: _LinearSets, best: Array) -> dict[str, ObservableAverage]:
    if not (formulas := state.spec.get("derived")):
        return {}
    tape = tape_of(list(formulas.values()), state.quoted.observables)
    by_blue = tape.linearised(state.quoted.blue.estimate)
    at_best = tape.linearised(best)
    is_sound = np.isfinite(np.column_stack([*by_blue, *at_best])).all(axis=1) & at_best[1].any(axis=1)
    if not is_sound.all():
        raise InputError(
            f'derived "{list(formulas)[is_sound.argmin()]}" has no finite value and slope at the fit.'
        )
    estimates = linear.quoted.functions(*by_blue), linear.fitted.functions(*at_best)
    return _results(list(formulas), linear.around(*at_best), *estimates, [None] * len(formulas))


def _results(
    names: Sequence[str],
    sets: Sequence[_Set],
    blue: Sequence[LinearEstimate],
    fitted: Sequence[LinearEstimate],
    units: Sequence[str | None],
) -> dict[str, ObservableAverage]:
    return {name: ObservableAverage(*sets[i], blue[i], fitted[i], units[i]) for i, name in enumerate(names)}
