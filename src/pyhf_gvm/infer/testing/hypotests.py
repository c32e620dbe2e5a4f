"""Hypothesis tests of the parameter of interest: CLs and the discovery significance."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from pyhf_gvm.calibration import asymptotics
from pyhf_gvm.calibration.distributions import sigmas
from pyhf_gvm.calibration.recipes import DEFAULT_RECIPE
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.arguments import (
    AnyModel,
    Flags,
    Numbers,
    ParBounds,
    Workers,
    with_shared_docs,
)
from pyhf_gvm.infer.profiling.fitted_terms import strains
from pyhf_gvm.infer.profiling.fitter import Fitter
from pyhf_gvm.infer.profiling.setup import Method, Procedure, Setup
from pyhf_gvm.infer.testing.band import Band
from pyhf_gvm.infer.testing.calculator import Calculator, Hypotheses
from pyhf_gvm.infer.testing.toy_discovery import toy_discovery
from pyhf_gvm.infer.testing.toy_tests import draw_toy_set, result_of
from pyhf_gvm.likelihood.problem import Minimum
from pyhf_gvm.results.estimates import Strain
from pyhf_gvm.results.hypotheses import HypotestResult, Significance
from pyhf_gvm.results.result import reported


@with_shared_docs
def cls(
    poi_test: float,
    data: Numbers,
    model: AnyModel,
    init_pars: Numbers | None = None,
    par_bounds: ParBounds | None = None,
    fixed_params: Flags | None = None,
    *,
    test_stat: str = "qtilde",
    calctype: str = "asymptotics",
    calc_base_dist: str = "normal",
    bartlett: str = DEFAULT_RECIPE,
    optimizer: str = "newton",
    ntoys: int | None = None,
    seed: int | None = None,
    executor: Workers | None = None,
    track_progress: bool = False,
) -> HypotestResult:
    """Test one signal strength with CLs, and give the expected band.

    A signal is excluded at 95% CL if its CLs is below 0.05. This is the test of `hypotest`, with one result
    that holds all its numbers and its doubts.

    Parameters
    ----------
    poi_test : float
        The signal strength to test. It and 0 must lie within the bounds of the parameter of interest.
    $data_and_model
    $fit_settings
    $test_stat
    $calctype
    $calc_base_dist
    $bartlett
    $optimizer
    $toy_options

    Returns
    -------
    HypotestResult
        The observed CLs and the five expected ones.

    Raises
    ------
    $errors

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> print(gvm.infer.cls(1.0, data, model))
    CLs at mu = 1
    observed  expected −2σ  expected −1σ  expected  expected +1σ  expected +2σ
    --------  ------------  ------------  --------  ------------  ------------
      0.2103      0.001806       0.01041   0.05263         0.207        0.5369
    Factor 1 from pyhf-gvm's own calibration (adjusted).
    """
    procedure = Procedure.of(test_stat, calctype, calc_base_dist)
    method = Method.of(bartlett, optimizer, ntoys, seed, executor, track_progress)
    setup = method.set_up(data, model, init_pars, par_bounds, fixed_params)
    return reported(hypothesis_test(poi_test, setup, procedure).result)


class Test(NamedTuple):
    result: HypotestResult
    conditional: Minimum | None = None
    """The fit at the tested value, for an asymptotic test."""

    def strained(self, fitter: Fitter) -> tuple[Strain, ...]:
        tested = np.array([fitter.floating_index()])
        return strains(fitter, tested, self.conditional.x) if self.conditional else ()


def hypothesis_test(poi_test: float, setup: Setup, procedure: Procedure, *, needs_band: bool = True) -> Test:
    """If the band is not needed, it is left to the formula, which costs no fits."""
    fitter, calibration, toy_options = setup
    test_stat, calctype, clipped = procedure
    hypotheses = Hypotheses.of(fitter, test_stat)
    poi_test = hypotheses.checked(poi_test)
    if calctype == "toybased" and test_stat == "q0":
        return Test(toy_discovery(hypotheses, calibration, toy_options))
    if calctype == "toybased":
        return Test(result_of(draw_toy_set(hypotheses, poi_test, calibration, toy_options)))
    calculator = Calculator(hypotheses, calibration)
    observed, expected = calculator.pair(poi_test)
    statistic, asimov = observed.corrected, expected.corrected
    tails = asymptotics.observed(statistic, asimov, test_stat)
    edges = Band(calculator.asimov, test_stat, clipped)
    band = edges.at(poi_test, expected) if needs_band else edges.from_statistics(poi_test, expected, asimov)
    fitter = hypotheses.fitter
    is_discovery = test_stat == "q0"
    compared = calculator.observed.best if is_discovery and statistic > 0 else calculator.at_alternative
    result = HypotestResult(
        poi=fitter.model.labels[hypotheses.poi],
        poi_test=poi_test,
        test_stat=test_stat,
        calctype=calctype,
        cls=tails.clsb if is_discovery else tails.cls,
        clsb=tails.clsb,
        clb=tails.clb,
        expected=tuple(each.clsb if is_discovery else each.cls for each in band),
        statistic=observed.raw,
        bartlett=calibration.recipe,
        bartlett_factor=observed.factor,
        poi_bestfit=calculator.observed.bestfit,
        at_bound=fitter.at_bound(observed.fit, [hypotheses.poi]),
        asimov_statistic=expected.raw,
        asimov_bartlett_factor=expected.factor,
        bartlett_factor_error=observed.calibrated.factor_error,
        doubts=calculator.doubts([observed.fit, expected.fit])
        + doubts.of_counts(fitter, compared.x, observed.fit.x),
    )
    return Test(result, observed.fit)


@with_shared_docs
def hypotest(
    poi_test: float,
    data: Numbers,
    pdf: AnyModel,
    init_pars: Numbers | None = None,
    par_bounds: ParBounds | None = None,
    fixed_params: Flags | None = None,
    calctype: str = "asymptotics",
    return_tail_probs: bool = False,
    return_expected: bool = False,
    return_expected_set: bool = False,
    return_calculator: bool = False,
    *,
    test_stat: str = "qtilde",
    calc_base_dist: str = "normal",
    bartlett: str = DEFAULT_RECIPE,
    optimizer: str = "newton",
    ntoys: int | None = None,
    seed: int | None = None,
    executor: Workers | None = None,
    track_progress: bool | None = None,
) -> Any:
    """Do what ``pyhf.infer.hypotest`` does, with the calibration for errors on errors.

    It takes pyhf's arguments and returns pyhf's values, so it can stand in for it. In new code `cls` is
    simpler. As in pyhf, toys show a progress bar unless it is turned off.

    Parameters
    ----------
    poi_test : float
        The signal strength to test.
    data : array_like
        The whole data vector, as ``workspace.data(model)`` gives it.
    pdf : pyhf.Model
        The model.
    $fit_settings
    $calctype
    return_tail_probs : bool, default False
        Whether to add the list of CLs+b and CLb. For "q0" it holds CLb alone.
    return_expected : bool, default False
        Whether to add the median expected CLs.
    return_expected_set : bool, default False
        Whether to add the list of five expected CLs, from −2σ to +2σ.
    return_calculator : bool, default False
        Whether to add the `HypotestResult`, which takes the place of pyhf's calculator.
    $test_stat
    $calc_base_dist
    $bartlett
    $optimizer
    $toy_options

    Returns
    -------
    numpy.ndarray or tuple
        CLs as a 0-d array, or the p-value for "q0". With any of the flags it is a tuple, in their order.

    Raises
    ------
    $errors

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> observed, expected = gvm.infer.hypotest(1.0, data, model, return_expected=True)
    >>> print(f"{observed:.3f}, with {expected:.3f} expected")
    0.210, with 0.053 expected
    """
    if track_progress is None:
        track_progress = calctype == "toybased"
    procedure = Procedure.of(test_stat, calctype, calc_base_dist)
    method = Method.of(bartlett, optimizer, ntoys, seed, executor, track_progress)
    setup = method.set_up(data, pdf, init_pars, par_bounds, fixed_params)
    needs_band = return_expected or return_expected_set or return_calculator
    result = reported(hypothesis_test(poi_test, setup, procedure, needs_band=needs_band).result)
    tails = [result.clb] if result.test_stat == "q0" else [result.clsb, result.clb]
    extras = [
        (return_tail_probs, [np.asarray(tail) for tail in tails]),
        (return_expected, np.asarray(result.expected[2])),
        (return_expected_set, [np.asarray(value) for value in result.expected]),
        (return_calculator, result),
    ]
    returned = (np.asarray(result.cls), *(value for wanted, value in extras if wanted))
    return returned if len(returned) > 1 else returned[0]


@with_shared_docs
def significance(
    data: Numbers,
    model: AnyModel,
    *,
    calctype: str = "asymptotics",
    calc_base_dist: str = "normal",
    init_pars: Numbers | None = None,
    par_bounds: ParBounds | None = None,
    fixed_params: Flags | None = None,
    bartlett: str = DEFAULT_RECIPE,
    optimizer: str = "newton",
    ntoys: int | None = None,
    seed: int | None = None,
    executor: Workers | None = None,
    track_progress: bool = False,
) -> Significance:
    """Find how strongly the data reject the hypothesis of no signal.

    The statistic is q0, so a deficit has a significance of 0. An error on an error can lower a significance a
    lot while it leaves the interval as it was, because the fit without signal can then stretch a background
    instead. For the tension between measurements, use `Combination.tension`.

    Parameters
    ----------
    $data_and_model
    $calctype
    $calc_base_dist
    $fit_settings
    $bartlett
    $optimizer
    $toy_options

    Returns
    -------
    Significance
        The observed significance, and the one expected for a signal strength of 1.

    Raises
    ------
    $errors

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> result = gvm.infer.significance(data, model)
    >>> print(f"{result.observed:.2f}σ, with {result.expected:.2f}σ expected")
    3.35σ, with 3.19σ expected
    """
    procedure = Procedure.of("q0", calctype, calc_base_dist)
    method = Method.of(bartlett, optimizer, ntoys, seed, executor, track_progress)
    setup = method.set_up(data, model, init_pars, par_bounds, fixed_params)
    return reported(discovery(setup, procedure))


def discovery(setup: Setup, procedure: Procedure) -> Significance:
    test = hypothesis_test(0.0, setup, procedure, needs_band=False)
    result = test.result
    if result.toys is None:
        observed = math.sqrt(result.statistic / result.bartlett_factor)
        expected = math.sqrt((result.asimov_statistic or 0.0) / (result.asimov_bartlett_factor or 1.0))
    else:
        observed, expected = (max(sigmas(p), 0.0) for p in (result.cls, result.expected[2]))
    observed_is_bound = result.is_upper_bound[0]
    expected_is_bound = result.is_upper_bound[3]
    # The rest of the band is not shown here.
    irrelevant = None if observed_is_bound or expected_is_bound else doubts.OUT_OF_TOYS
    found = [doubt for doubt in result.doubts if doubt != irrelevant]
    return Significance(
        observed=observed,
        expected=expected,
        p_value=result.cls,
        expected_p_value=result.expected[2],
        bartlett=result.bartlett,
        bartlett_factor=result.bartlett_factor,
        p_value_error=result.cls_error,
        toys=result.toys,
        observed_is_bound=observed_is_bound,
        expected_is_bound=expected_is_bound,
        strained=test.strained(setup.fitter),
        doubts=found + doubts.of_zero(setup.fitter) + doubts.of_deficit(setup.fitter, observed, expected),
    )
