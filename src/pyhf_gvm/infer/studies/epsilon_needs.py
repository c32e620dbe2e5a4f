"""Which errors on errors a poor fit needs: a forward selection of sources."""

from typing import Any

from pyhf_gvm.errors import FitError, InputError
from pyhf_gvm.infer.estimation.intervals import confidence_set
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.fit_quality import fit_test
from pyhf_gvm.infer.profiling.fitter import probability
from pyhf_gvm.infer.profiling.setup import Method, Setup, method_of
from pyhf_gvm.infer.studies.adjustables import Adjustable, Patterns, as_adjustable
from pyhf_gvm.results.result import reported
from pyhf_gvm.results.tensions import EpsilonSelection, SelectionStep
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.stored_terms import check_epsilon

_LEAST_GAIN = 0.05
"""In σ. A source that does less for the fit is not taken."""


def select_epsilon(
    subject: Adjustable | Json,
    sources: Patterns = "*",
    epsilon: float = 0.3,
    *,
    level: float = 0.05,
    parameter: str | None = None,
    measurement: str | None = None,
    **options: Any,
) -> EpsilonSelection:
    """Give `epsilon` to the source that improves the corrected goodness of fit most, then to the next.

    It stops once the p-value reaches `level`, or no source helps. `subject` is a combination or a workspace,
    and `options` are `bartlett` with its `ntoys` and `seed`. The outcome shows where a tension lies. It is no
    result to quote: its p-values do not allow for the choice among sources.
    """
    adjustable = as_adjustable(subject, measurement)
    method = method_of(**options)
    level = probability("level", level)
    epsilon = check_epsilon(epsilon)
    remaining = adjustable.select(sources)
    steps = [_step(None, adjustable, method, parameter, {})]
    failures = []
    if not steps[0].goodness_of_fit.ndof:
        raise InputError(doubts.NO_DEGREES_OF_FREEDOM)
    while (test := steps[-1].goodness_of_fit).p_value < level:
        tensions = {}
        for name in remaining:
            try:
                fitter, calibration, _ = _set_up(adjustable.with_epsilon({name: epsilon}), method)
                tensions[name] = fit_test(fitter, fitter.best(), calibration).sigma
            except (FitError, InputError) as error:
                failures.append(f'"{name}" could not be tried: {error}')
        remaining = sorted(tensions, key=tensions.__getitem__)
        if not remaining or tensions[remaining[0]] > test.sigma - _LEAST_GAIN:
            break
        ranked = {name: tensions[name] for name in remaining}
        adjustable = adjustable.with_epsilon({remaining[0]: epsilon})
        steps.append(_step(remaining.pop(0), adjustable, method, parameter, ranked))
    found = doubts.one_of_each_kind(*(step.goodness_of_fit.doubts + step.interval.doubts for step in steps))
    return reported(EpsilonSelection(epsilon, level, tuple(steps), doubts=found + failures))


def _set_up(subject: Adjustable, method: Method) -> Setup:
    model, data = subject.compiled()
    return method.set_up(data, model)


def _step(
    source: str | None,
    subject: Adjustable,
    method: Method,
    parameter: str | None,
    candidates: dict[str, float],
) -> SelectionStep:
    fitter, calibration, _ = _set_up(subject, method)
    interval, search = confidence_set(fitter, parameter, None, calibration)
    return SelectionStep(source, fit_test(fitter, search.best, calibration), interval, candidates)
