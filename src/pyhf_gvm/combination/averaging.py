"""Run the fits behind an average, and set them beside BLUE."""

from collections.abc import Sequence

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration.distributions import ONE_SIGMA
from pyhf_gvm.calibration.interface import Calibrated
from pyhf_gvm.calibration.recipes import analytic_calibration
from pyhf_gvm.combination import cautions, summaries
from pyhf_gvm.combination.confidence_sets import LinearFunctions, needs_full_search
from pyhf_gvm.combination.leave_one_out import leave_each_out
from pyhf_gvm.combination.predictions import tape_of
from pyhf_gvm.combination.state import State
from pyhf_gvm.combination.summaries import Weighting
from pyhf_gvm.errors import InputError
from pyhf_gvm.infer.estimation.intervals import confidence_sets
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.arguments import probability
from pyhf_gvm.infer.profiling.fit_quality import chi_square_test, fit_test
from pyhf_gvm.infer.profiling.fitted_terms import fitted_terms
from pyhf_gvm.infer.profiling.setup import Method, Setup
from pyhf_gvm.results.average_parts import ConfidenceSet, LinearEstimate, ObservableAverage
from pyhf_gvm.results.averages import Average
from pyhf_gvm.results.estimates import Interval
from pyhf_gvm.results.method import paragraph_on_average

_MOST_PAIRS = 1000


def average(state: State, method: Method, cl: float | None, leave_one_out: bool | None) -> Average:
    cl = ONE_SIGMA if cl is None else probability("cl", cl)
    spec, blue = state.spec, state.quoted.blue
    model, data = state.compiled()
    fit = _Fit(state, method.set_up(data, model), cl)
    fit_quality = fit_test(fit.fitter, fit.best, fit.calibration)
    at_scales = fit.fitted.inputs
    sources = summaries.source_summaries(state.quoted, fit.terms)
    notes = cautions.of_shared_scales(state, fit.terms)
    if fit.terms and not fit.searched:
        notes.append("At this size, each interval is from the terms that matter to it. `interval` uses all.")
    if summaries.is_abridged(state.quoted):
        notes.append(
            f"At this size, an observable lists its {summaries.KEPT_WEIGHTS} largest weights, and "
            "leave-one-out gives the observable that moves most."
        )
    left_out = leave_each_out(state, fit.fitter, leave_one_out, notes)
    measurements = summaries.measurement_summaries(spec, state.quoted, at_scales, fit.values, left_out)
    pairs, pair_count = summaries.least_compatible_pairs(state.quoted, at_scales.blue, _MOST_PAIRS)
    if pair_count > len(pairs):
        notes.append(f"Of {pair_count} pairs, the {len(pairs)} least compatible are kept.")
    sides = {source.two_sides.rule for source in state.inputs.written.values() if source.two_sides}
    return Average(
        name=spec.get("name"),
        unit=spec.get("unit"),
        cl=cl,
        bartlett=fit.calibration.recipe,
        observables=fit.observables(),
        derived=fit.derived(),
        goodness_of_fit=fit_quality,
        blue_goodness_of_fit=chi_square_test(
            blue.chi_square, Calibrated(blue.chi_square), blue.ndof, "none", []
        ),
        correlation=at_scales.blue.correlation,
        blue_correlation=blue.correlation,
        measurements=measurements,
        sources=sources,
        pairs=pairs,
        experiments=summaries.experiments(state.quoted, measurements),
        x_label=spec.get("x_label"),
        notes=(*spec.get("notes", ()), *state.quoted.notes(), *notes),
        is_asymmetric=state.inputs.is_curved,
        method=paragraph_on_average(len(measurements), sources, sides, fit.calibration.recipe, cl),
        doubts=doubts.merged(
            *(each.doubts for each in fit.searched.values()),
            fit_quality.doubts,
            state.doubts,
            cautions.of_short_sides(state, model.parameters, fit.best.x),
        ),
    )


class _Fit:
    """The best fit, with the weights that explain it."""

    def __init__(self, state: State, setup: Setup, cl: float) -> None:
        self._state, self._cl, self._names = state, cl, state.quoted.observables
        self.fitter, self.calibration, _ = setup
        parameters = self.fitter.model.parameters
        self.searched: dict[str, Interval] = {}
        if needs_full_search(state, len(parameters.labels)):
            self.searched, self.best = confidence_sets(self.fitter, self._names, cl, self.calibration)
        else:
            self.best = self.fitter.best()
        found = fitted_terms(self.fitter, self.fitter.problem, self.best.x)
        self.terms = summaries.terms_by_source(found, parameters)
        self.values = state.quoted.blue.estimate
        self.quoted = self.fitted = Weighting(state.quoted)
        if not state.is_blue:
            self.values = self.best.x[list(map(parameters.index, self._names))]
            symmetric = state.quoted.at(self.values) if state.inputs.is_curved else state.inputs
            self.fitted = Weighting(summaries.at_fitted_scales(symmetric, self.terms, self.values))
        self._functions = LinearFunctions(state, self.quoted, self.fitted, self.fitter, self.best, cl)
        self._published = analytic_calibration("published", self.fitter.likelihood)

    def observables(self) -> dict[str, ObservableAverage]:
        if self.searched:
            sets = published = _as_sets(self.searched)
            if self.terms and self.calibration != self._published:
                found, _ = confidence_sets(self.fitter, self._names, self._cl, self._published, self.best)
                published = _as_sets(found)
        else:
            sets, published = self._linear_sets(self.values, None)
        spec = self._state.spec
        units = {each.get("observable"): each["unit"] for each in spec["measurements"] if "unit" in each}
        by_blue = self.quoted.observables()
        fitted = by_blue if self.fitted is self.quoted else self.fitted.observables()
        own_units = [units.get(name, spec.get("unit")) for name in self._names]
        return _results(self._names, self.values, sets, published, by_blue, fitted, own_units)

    def derived(self) -> dict[str, ObservableAverage]:
        if not (formulas := self._state.spec.get("derived")):
            return {}
        tape = tape_of(list(formulas.values()), self._names)
        by_blue = tape.linearised(self._state.quoted.blue.estimate)
        at_best = tape.linearised(self.values)
        is_sound = np.isfinite(np.column_stack([*by_blue, *at_best])).all(axis=1) & at_best[1].any(axis=1)
        if not is_sound.all():
            raise InputError(
                f'derived "{list(formulas)[is_sound.argmin()]}" has no finite value and slope at the fit.'
            )
        estimates = self.quoted.functions(*by_blue), self.fitted.functions(*at_best)
        sets = self._linear_sets(*at_best)
        return _results(list(formulas), at_best[0], *sets, *estimates, [None] * len(formulas))

    def _linear_sets(
        self, values: Array, gradients: Array | None
    ) -> tuple[list[ConfidenceSet], list[ConfidenceSet]]:
        """By the chosen recipe, and by the published one."""
        sets = self._functions.sets(values, gradients, self.calibration.analytic)
        if not self.terms or self.calibration == self._published:
            return sets, sets
        return sets, self._functions.sets(values, gradients, self._published)


def _as_sets(searched: dict[str, Interval]) -> list[ConfidenceSet]:
    return [ConfidenceSet(each.pieces, each.bartlett_factor) for each in searched.values()]


def _results(
    names: Sequence[str],
    values: Array,
    sets: Sequence[ConfidenceSet],
    published: Sequence[ConfidenceSet],
    blue: Sequence[LinearEstimate],
    fitted: Sequence[LinearEstimate],
    units: Sequence[str | None],
) -> dict[str, ObservableAverage]:
    return {
        name: ObservableAverage(
            float(values[i]),
            sets[i].intervals,
            sets[i].bartlett_factor,
            blue[i],
            fitted[i],
            units[i],
            published[i],
        )
        for i, name in enumerate(names)
    }
