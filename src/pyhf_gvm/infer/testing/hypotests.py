"""Hypothesis tests of the parameter of interest: CLs and the discovery significance."""

import math
from typing import Any, NamedTuple

import numpy as np

from pyhf_gvm.calibration import asymptotics
from pyhf_gvm.calibration.distributions import sigmas
from pyhf_gvm.errors import InputError
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.fitted_terms import strains
from pyhf_gvm.infer.profiling.fitter import Fitter
from pyhf_gvm.infer.profiling.setup import Procedure, Setup, set_up
from pyhf_gvm.infer.testing.band import Band
from pyhf_gvm.infer.testing.calculator import Calculator, Hypotheses
from pyhf_gvm.infer.testing.toy_discovery import toy_discovery
from pyhf_gvm.infer.testing.toy_tests import draw_toy_set, result_of
from pyhf_gvm.likelihood.problem import Minimum
from pyhf_gvm.results.estimates import Strain
from pyhf_gvm.results.hypotheses import HypotestResult, Significance
from pyhf_gvm.results.result import reported


def cls(
    poi_test: float,
    data: Any,
    model: Any,
    init_pars: Any = None,
    par_bounds: Any = None,
    fixed_params: Any = None,
    *,
    test_stat: str = "qtilde",
    calctype: str = "asymptotics",
    calc_base_dist: str = "normal",
    **options: Any,
) -> HypotestResult:
    """Test one value, and return everything that `hypotest` can, with diagnostics.

    The correction is for ε alone. With only a few events, use `calctype="toybased"`.
    """
    method = Procedure.of(test_stat, calctype, calc_base_dist)
    setup = set_up(data, model, init_pars, par_bounds, fixed_params, **options)
    return reported(hypothesis_test(poi_test, setup, method).result)


class Test(NamedTuple):
    result: HypotestResult
    conditional: Minimum | None = None
    """The fit at the tested value, for an asymptotic test."""

    def strained(self, fitter: Fitter) -> tuple[Strain, ...]:
        tested = np.array([fitter.floating_index()])
        return strains(fitter, tested, self.conditional.x) if self.conditional else ()


def hypothesis_test(poi_test: float, setup: Setup, method: Procedure, *, needs_band: bool = True) -> Test:
    """If the band is not needed, it is left to the formula, which costs no fits."""
    fitter, calibration, toy_options = setup
    test_stat, calctype, clipped = method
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


def hypotest(
    poi_test: float,
    data: Any,
    pdf: Any,
    init_pars: Any = None,
    par_bounds: Any = None,
    fixed_params: Any = None,
    calctype: str = "asymptotics",
    return_tail_probs: bool = False,
    return_expected: bool = False,
    return_expected_set: bool = False,
    return_calculator: bool = False,
    **options: Any,
) -> Any:
    """`pyhf.infer.hypotest`, corrected: the same arguments and return values, and the options of `cls`.

    In the place of pyhf's calculator comes the `HypotestResult`.
    """
    options.setdefault("track_progress", calctype == "toybased")
    chosen = {key: options.pop(key) for key in ("test_stat", "calc_base_dist") if key in options}
    method = Procedure.of(calctype=calctype, **chosen)
    setup = set_up(data, pdf, init_pars, par_bounds, fixed_params, **options)
    needs_band = return_expected or return_expected_set or return_calculator
    result = reported(hypothesis_test(poi_test, setup, method, needs_band=needs_band).result)
    tails = [result.clb] if result.test_stat == "q0" else [result.clsb, result.clb]
    extras = [
        (return_tail_probs, [np.asarray(tail) for tail in tails]),
        (return_expected, np.asarray(result.expected[2])),
        (return_expected_set, [np.asarray(value) for value in result.expected]),
        (return_calculator, result),
    ]
    returned = (np.asarray(result.cls), *(value for wanted, value in extras if wanted))
    return returned if len(returned) > 1 else returned[0]


def significance(data: Any, model: Any, **options: Any) -> Significance:
    """How strongly the data reject a signal strength of 0. It takes the options of `cls`.

    A deficit has significance 0 and p-value 0.5.
    """
    if "test_stat" in options:
        raise InputError("significance always uses q0. Leave out test_stat.")
    chosen = {key: options.pop(key) for key in ("calctype", "calc_base_dist") if key in options}
    method = Procedure.of("q0", **chosen)
    return reported(discovery(set_up(data, model, **options), method))


def discovery(setup: Setup, method: Procedure) -> Significance:
    test = hypothesis_test(0.0, setup, method, needs_band=False)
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
    return Significance(
        observed,
        expected,
        result.cls,
        result.expected[2],
        result.bartlett,
        result.bartlett_factor,
        result.cls_error,
        result.toys,
        observed_is_bound,
        expected_is_bound,
        test.strained(setup.fitter),
        doubts=[doubt for doubt in result.doubts if doubt != irrelevant] + doubts.of_zero(setup.fitter),
    )
