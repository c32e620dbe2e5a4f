"""The default recipe is what docs/calibration.md says, and has no artefacts where the data are symmetric."""

import numpy as np
import pytest
from linear_calibration import LinearModel
from models import average
from scipy import stats

import pyhf_gvm as gvm


def invented(seed):
    """The same average for the package and for the manual's formulae: own, shared and one-scale sources."""
    rng = np.random.default_rng(seed)
    count, observables = rng.integers(3, 9), 1 + seed % 2
    stat, own, shared, joint = rng.uniform(0.3, 1.2, (4, count))
    epsilons, values = rng.uniform(0.2, 0.6, 3), rng.normal(0, 1.3, count)
    spec = {
        "measurements": [
            {"name": f"m{i}", "value": value, "observable": f"x{i % observables}"}
            for i, value in enumerate(values)
        ],
        "sources": [
            {"name": "stat", "shifts": stat},
            {"name": "own", "shifts": own, "epsilon": epsilons[0]},
            {"name": "shared", "shifts": shared, "correlation": 1, "epsilon": epsilons[1]},
            {"name": "joint", "shifts": joint, "correlation": 0.4, "epsilon": epsilons[2]},
        ],
    }
    responses = [*np.diag(own)[:, :, None], shared[:, None]]
    responses.append(joint[:, None] * np.linalg.cholesky(0.4 + 0.6 * np.eye(count)))
    design = np.eye(observables)[np.arange(count) % observables]
    by_term = np.r_[[epsilons[0]] * count, epsilons[1:]]
    return gvm.Combination(spec), LinearModel(values, design, np.diag(stat**2), responses, by_term)


@pytest.mark.parametrize("seed", range(8))
def test_the_manual_gives_the_same_numbers(seed):
    combination, documented = invented(seed)
    model, data = combination.compiled()
    ((low, high),) = gvm.infer.interval(data, model).pieces
    for ends in (-2, -1, 0.2, 1):
        value = (low + high) / 2 + ends * (high - low) / 2
        found = gvm.infer.joint_test(data, model, {"x0": value}).statistic
        assert found**0.5 == pytest.approx(documented.corrected_ratio(value) ** 0.5, abs=0.01)
    assert gvm.infer.goodness_of_fit(data, model).p_value == pytest.approx(
        documented.p_value_of_fit(), abs=0.003
    )


@pytest.mark.parametrize("count", [2, 5])
def test_the_p_value_of_the_fit_is_uniform(count):
    epsilon, rng = 0.4, np.random.default_rng(0)
    observed, model = average([0] * count, 0.3, {"shifts": 1.0, "independent": True, "epsilon": epsilon})
    trials = np.tile(np.array(observed, dtype=float), (2000, 1))
    trials[:, :count] = rng.normal(0, np.hypot(1, 0.3), (2000, count))
    trials[:, -count:] = rng.gamma(1 / (4 * epsilon**2), 4 * epsilon**2, (2000, count))
    p_values = [gvm.infer.goodness_of_fit(data, model).p_value for data in trials]
    assert stats.kstest(p_values, "uniform").statistic < 0.035
    assert max(p_values) < 1
