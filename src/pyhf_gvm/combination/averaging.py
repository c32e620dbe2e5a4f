"""Run the fits behind an average, and set them beside BLUE."""

from pyhf_gvm.calibration.distributions import chi_square_tail
from pyhf_gvm.combination import summaries
from pyhf_gvm.combination.conversion import Terms
from pyhf_gvm.combination.inputs import Inputs
from pyhf_gvm.combination.leave_one_out import LeaveOneOut
from pyhf_gvm.errors import GVMError
from pyhf_gvm.infer.estimation.intervals import confidence_set
from pyhf_gvm.infer.estimation.uncertainties import FitDetails
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.fit_quality import fit_test
from pyhf_gvm.infer.profiling.setup import Setup
from pyhf_gvm.results.average_parts import ObservableAverage
from pyhf_gvm.results.averages import Average
from pyhf_gvm.results.hypotheses import ChiSquareTest
from pyhf_gvm.spec.parameters import Json

_MOST_PAIRS = 1000
# Measurements² × (measurements + parameters with ε): about a second of refits.
_REFIT_BUDGET = 200_000


def average(
    inputs: Inputs,
    terms_by_source: Terms,
    spec: Json,
    setup: Setup,
    cl: float | None,
    leave_one_out: bool | None,
) -> Average:
    """`setup` is for the model that the combination's `inputs` and terms give."""
    fitter, calibration, _ = setup
    intervals, best = {}, None
    for name in inputs.observables:
        intervals[name], search = confidence_set(fitter, name, cl, calibration, best)
        best = search.best
    fit_quality = fit_test(fitter, search.best, calibration)
    terms = {term.name: term for term in FitDetails(fitter, search.best, calibration.analytic).terms()}
    quoted = summaries.as_quoted(inputs)
    fitted = summaries.at_fitted_scales(inputs, terms) if terms else quoted
    notes = list(inputs.notes())

    count = len(inputs.names)
    if leave_one_out is None:
        leave_one_out = count**2 * (count + sum(term.size for term in terms.values())) <= _REFIT_BUDGET
        if terms and not leave_one_out:
            notes.append(
                "At this size, leave-one-out is for BLUE only. Ask for it to refit with ε each time."
            )
    refits: list[dict[str, float] | None] = [None] * count
    if terms and leave_one_out and count > 1:
        refitter = LeaveOneOut(inputs, terms_by_source, fitter)
        for index, name in enumerate(inputs.names):
            try:
                refits[index] = refitter.values_without(index)
            except GVMError as error:
                notes.append(f'There is no refit without "{name}": {error}')
    pairs, pair_count = summaries.least_compatible_pairs(inputs, fitted.blue, _MOST_PAIRS)
    if pair_count > len(pairs):
        notes.append(f"Of {pair_count} pairs, the {len(pairs)} least compatible are kept.")

    blue_estimates, fitted_estimates = quoted.estimates(inputs), fitted.estimates(inputs)
    observables = [
        None if "design" in spec else each.get("observable", inputs.observables[0])
        for each in spec["measurements"]
    ]
    first = intervals[inputs.observables[0]]
    chi_square, ndof = inputs.blue.chi_square, inputs.blue.ndof
    return Average(
        name=spec.get("name"),
        unit=spec.get("unit"),
        cl=first.cl,
        bartlett=first.bartlett,
        observables={
            name: ObservableAverage(
                each.value, each.pieces, each.bartlett_factor, blue_estimates[name], fitted_estimates[name]
            )
            for name, each in intervals.items()
        },
        goodness_of_fit=fit_quality,
        blue_goodness_of_fit=ChiSquareTest(
            chi_square, ndof, chi_square_tail(chi_square, ndof), chi_square, "none", 1.0
        ),
        correlation=fitted.blue.correlation,
        blue_correlation=inputs.blue.correlation,
        measurements=summaries.measurement_summaries(inputs, fitted.blue, observables, refits),
        sources=summaries.source_summaries(inputs, terms),
        pairs=pairs,
        notes=tuple(notes),
        doubts=doubts.merged(*(each.doubts for each in intervals.values()), fit_quality.doubts),
    )
