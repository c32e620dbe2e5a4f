"""Which errors on errors a poor fit needs: a forward selection of sources."""

from __future__ import annotations

from pyhf_gvm.calibration.recipes import DEFAULT_RECIPE
from pyhf_gvm.errors import FitError, InputError
from pyhf_gvm.infer.estimation.intervals import confidence_set
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.arguments import (
    Workers,
    probability,
    with_shared_docs,
)
from pyhf_gvm.infer.profiling.fit_quality import fit_test
from pyhf_gvm.infer.profiling.setup import Method
from pyhf_gvm.infer.studies.adjustables import Adjustable, agreement, as_adjustable, without_predictions
from pyhf_gvm.results.result import reported
from pyhf_gvm.results.tensions import EpsilonSelection, SelectionStep
from pyhf_gvm.spec.names import Patterns
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.stored_terms import check_epsilon

_LEAST_GAIN = 0.05
"""In σ. A source that does less for the fit is not taken."""


@with_shared_docs
def select_epsilon(
    subject: Adjustable | Json,
    sources: Patterns = "*",
    epsilon: float = 0.3,
    *,
    level: float = 0.05,
    against: Patterns = (),
    parameter: str | None = None,
    measurement: str | None = None,
    bartlett: str = DEFAULT_RECIPE,
    optimizer: str = "newton",
    ntoys: int | None = None,
    seed: int | None = None,
    executor: Workers | None = None,
    track_progress: bool = False,
) -> EpsilonSelection:
    """Find the sources whose error on the error would mend a poor fit.

    It gives ε to the source that improves the goodness of fit most, and then to the next, until the fit is
    good or no source helps. The outcome shows where a tension lies. It is not a result to quote, because its
    p-values do not allow for the choice among sources.

    Parameters
    ----------
    $subject
    sources : str or list of str, default "*"
        The names or wildcards of the sources to try.
    epsilon : float, default 0.3
        What a chosen source is given.
    level : float, default 0.05
        The p-value of the fit at which to stop.
    against : str or list of str, optional
        For a combination: measurements that are predictions. The test is then the tension with them.
    $parameter
    $measurement
    $bartlett
    $optimizer
    $toy_options

    Returns
    -------
    EpsilonSelection
        The sources in the order that they were taken, with the fit after each.

    Raises
    ------
    InputError
        If an argument is wrong, or the fit has no degrees of freedom.
    FitError
        If the fit as it stands does not converge.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> combination = gvm.examples.combination()
    >>> gvm.infer.select_epsilon(combination, epsilon=0.6).sources
    ['syst']
    """
    adjustable = as_adjustable(subject, measurement)
    method = Method.of(bartlett, optimizer, ntoys, seed, executor, track_progress)
    level = probability("level", level)
    epsilon = check_epsilon(epsilon)
    remaining = adjustable.select(sources)
    steps = [_step(None, adjustable, method, parameter, against, {})]
    failures = []
    if not steps[0].goodness_of_fit.ndof:
        raise InputError(doubts.NO_DEGREES_OF_FREEDOM)
    while (test := steps[-1].goodness_of_fit).p_value < level:
        tensions = {}
        for name in remaining:
            try:
                tensions[name] = agreement(adjustable.with_epsilon({name: epsilon}), against, method).sigma
            except (FitError, InputError) as error:
                failures.append(f'"{name}" could not be tried: {error}')
        remaining = sorted(tensions, key=lambda name: tensions[name])
        if not remaining or tensions[remaining[0]] > test.sigma - _LEAST_GAIN:
            break
        ranked = {name: tensions[name] for name in remaining}
        adjustable = adjustable.with_epsilon({remaining[0]: epsilon})
        steps.append(_step(remaining.pop(0), adjustable, method, parameter, against, ranked))
    found = doubts.one_of_each_kind(*(step.goodness_of_fit.doubts + step.interval.doubts for step in steps))
    return reported(EpsilonSelection(epsilon, level, tuple(steps), doubts=found + failures))


def _step(
    source: str | None,
    subject: Adjustable,
    method: Method,
    parameter: str | None,
    against: Patterns,
    candidates: dict[str, float],
) -> SelectionStep:
    model, data = without_predictions(subject, against).compiled()
    fitter, calibration, _ = method.set_up(data, model)
    interval, search = confidence_set(fitter, parameter, None, calibration)
    test = agreement(subject, against, method) if against else fit_test(fitter, search.best, calibration)
    return SelectionStep(source, test, interval, candidates)
