"""Every inference function, asked about the same random workspace, tells the same story."""

import numpy as np
import pytest
from models import posed
from random_workspaces import random_workspace
from scipy import stats

import pyhf_gvm as gvm

infer = gvm.infer


def workspace_with_large_factors(seed):
    """The signal strength, and the free factor on the top background, can be far above pyhf's bound of 10."""
    rng = np.random.default_rng(seed)
    types = ("histosys", "lumi", "normfactor", "normsys", "shapesys", "staterror")
    spec = random_workspace(rng, extended=seed % 2 == 1, channels=3, types=types, gaussian=False)
    config = spec["measurements"][0]["config"]
    config["parameters"] = [each for each in config["parameters"] if each["name"] != "mu"]
    factors = {"mu": rng.choice([0, 1, 4, 30]), "k_top": rng.choice([1, 15])}

    def scaled(sample):
        return np.multiply(sample["data"], np.prod([factors.get(m["name"], 1) for m in sample["modifiers"]]))

    for channel, observation in zip(spec["channels"], spec["observations"], strict=True):
        observation["data"] = rng.poisson(sum(map(scaled, channel["samples"]))).tolist()
    return gvm.Workspace(spec)


@pytest.mark.parametrize(
    "seed",
    range(40),
)
def test_all_functions_agree(seed):
    data, model = posed(workspace_with_large_factors(seed))
    fit = infer.fit(data, model)
    value, error = fit.bestfit[model.config.poi_index], fit.uncertainty[model.config.poi_index]
    assert fit.twice_nll == pytest.approx(-2 * model.logpdf(fit.bestfit, data)[0])

    interval, limit = infer.interval(data, model, 0.9), infer.upper_limit(data, model)
    ends = [end for piece in interval.pieces for end in piece if end > 0]
    scan = infer.likelihood_scan(data, model, {"mu": [*ends, 0]})
    at_limit, impacts = infer.cls(limit.observed, data, model), infer.impacts(data, model, top=1)
    values = [interval.value, scan.bestfit[0], at_limit.poi_bestfit, impacts.value]
    assert values == pytest.approx([value] * 4, abs=0.01 * error)
    assert impacts.uncertainty == pytest.approx(error, rel=1e-3)

    assert scan.corrected[:-1] == pytest.approx(stats.chi2.ppf(0.9, 1), rel=2e-3)
    assert infer.joint_test(data, model, {"mu": ends[-1]}).p_value == pytest.approx(0.1, rel=3e-3)
    assert infer.significance(data, model).observed ** 2 == pytest.approx(
        scan.corrected[-1], rel=2e-3, abs=1e-4
    )
    assert infer.joint_test(data, model, {"mu": value}).raw_statistic == pytest.approx(0, abs=1e-4)

    assert at_limit.cls == pytest.approx(0.05, rel=5e-3)
    assert (infer.cls_scan(limit.observed * np.array([1.05, 1.5, 3]), data, model).observed < 0.05).all()
    for place, expected in enumerate(limit.expected):
        if np.isfinite(expected):
            assert infer.cls(expected, data, model).expected[place] == pytest.approx(0.05, rel=5e-3)
