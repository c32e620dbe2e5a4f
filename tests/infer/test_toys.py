import numpy as np
import pytest
from models import average, counting, example, hard, posed
from scipy import stats

import pyhf_gvm as gvm


def test_toy_cls_of_a_counting_experiment_is_a_ratio_of_poisson_sums():
    result = gvm.infer.cls(1.0, *counting(6, 20, 18), calctype="toybased", ntoys=5000, seed=1)
    assert result.cls == pytest.approx(
        stats.poisson.cdf(18, 26) / stats.poisson.cdf(18, 20), abs=3 * result.cls_error
    )
    assert result.expected[2] == pytest.approx(
        stats.poisson.cdf(20, 26) / stats.poisson.cdf(20, 20), abs=0.03
    )
    assert (result.toys.requested, result.toys.failed, result.toys.seed) == (10000, 0, 1)


def test_toy_significance_is_a_poisson_tail():
    result = gvm.infer.significance(*counting(6, 20, 29), calctype="toybased", ntoys=5000, seed=2)
    assert result.p_value == pytest.approx(stats.poisson.sf(28, 20), abs=3 * result.p_value_error)


def test_toys_agree_with_the_corrected_asymptotics():
    data, model = example(0.3)
    toys = gvm.infer.cls(1.0, data, model, calctype="toybased", ntoys=1500, seed=3)
    assert toys.cls == pytest.approx(gvm.infer.hypotest(1.0, data, model), abs=3 * toys.cls_error)
    by_toys = gvm.infer.goodness_of_fit(data, model, calctype="toybased", ntoys=1500, seed=3)
    assert by_toys.p_value == pytest.approx(
        gvm.infer.goodness_of_fit(data, model).p_value, abs=3 * by_toys.p_value_error
    )


def test_too_few_toys_are_an_error():
    data, model = posed(hard("toy_cls_nan"))
    assert gvm.infer.hypotest(1.0, data, model) == pytest.approx(0.0037, abs=5e-5)
    with pytest.raises(gvm.FitError, match="too few toys"):
        gvm.infer.hypotest(1.0, data, model, calctype="toybased", ntoys=200, seed=0)


def test_an_unseeded_run_records_a_seed_that_repeats_it():
    first = gvm.infer.toys(1.0, *example(), ntoys=20)
    assert gvm.infer.toys(1.0, *example(), ntoys=20, seed=first.seed).tested.tolist() == first.tested.tolist()


@pytest.mark.parametrize("source", [{"independent": True}, {"correlation": 0.5}])
def test_analytic_factors_are_toy_means_at_small_epsilon(source):
    """The same seed at ε → 0 cancels most of the noise, which would otherwise hide an ε² effect."""

    def factors(epsilon, recipe):
        data, model = average([0.3, -0.5, 0.9, -0.6], 0.4, {"shifts": 1.0, "epsilon": epsilon, **source})
        options = {"bartlett": recipe, "ntoys": 6000, "seed": 4}
        tests = (
            gvm.infer.joint_test(data, model, {model.config.poi_name: 0}, **options),
            gvm.infer.goodness_of_fit(data, model, **options),
        )
        return np.array([test.bartlett_factor for test in tests])

    by_toys = factors(0.12, "toys") / factors(1e-4, "toys")
    assert by_toys - 1 == pytest.approx(factors(0.12, "conditional") - 1, rel=0.3)


def test_coverage_of_one_measurement_is_students_t():
    epsilon = 0.4
    data, model = average([0], 1e-3, {"shifts": 1.0, "epsilon": epsilon})
    result = gvm.infer.coverage(data, model, ntoys=4000, seed=5, bartlett=["none", "conditional"])
    k = 2 * epsilon**2
    for row, factor in zip(result.rows, (1, 1 + 3 * epsilon**2), strict=True):
        for rate in row.intervals:
            reach = np.sqrt(np.expm1(stats.chi2.ppf(rate.nominal, 1) * factor / (1 + 1 / k)) / k)
            assert rate.measured == pytest.approx(2 * stats.t.cdf(reach, 1 / k) - 1, abs=3 * rate.error)


def test_a_gaussian_model_excludes_and_rejects_at_the_nominal_rates():
    result = gvm.infer.coverage(*average([5, 6, 4], 1.0), exclusion=True, ntoys=4000, seed=6, bartlett="none")
    for rate in (result.rows[0].exclusion, result.rows[0].fit_test):
        assert rate.measured == pytest.approx(0.05, abs=3 * rate.error)
