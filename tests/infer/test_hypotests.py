import json

import numpy as np
import pyhf
import pytest
from models import EXAMPLE, average, example, hard, hard_spec, posed
from scipy import optimize, stats

import pyhf_gvm as gvm


@pytest.fixture
def careful_pyhf():
    pyhf.set_backend("numpy", pyhf.optimize.scipy_optimizer(tolerance=1e-11))
    yield
    pyhf.set_backend("numpy", "scipy")


def flat(returned):
    return np.hstack([np.ravel(part) for part in returned])


@pytest.mark.usefixtures("careful_pyhf")
@pytest.mark.parametrize(
    ("test_stat", "value", "base"),
    [
        ("qtilde", 1.0, "normal"),
        ("qtilde", 0.05, "clipped_normal"),
        ("q", 1.5, "normal"),
        ("q0", 0.0, "normal"),
    ],
)
def test_without_epsilon_it_is_pyhf(test_stat, value, base):
    data, model = example()
    bounds = model.config.suggested_bounds()
    bounds[model.config.poi_index] = (-1 if test_stat == "q" else 0, 10)
    options = {"par_bounds": bounds, "test_stat": test_stat, "calc_base_dist": base}
    options |= {"return_tail_probs": True, "return_expected": True, "return_expected_set": True}
    stock = pyhf.Workspace(json.loads(EXAMPLE.read_text())).model()
    expected = pyhf.infer.hypotest(value, data, stock, **options)
    ours = gvm.infer.hypotest(value, data, model, **options)
    assert flat(ours) == pytest.approx(flat(expected), rel=1e-3)
    assert [type(each) for each in (ours[0], *ours[3])] == [
        type(each) for each in (expected[0], *expected[3])
    ]


@pytest.mark.usefixtures("careful_pyhf")
@pytest.mark.parametrize("level", [0.05, 0.32])
def test_limits_are_where_pyhfs_cls_meets_the_level(level):
    data, model = example()
    observed, expected = gvm.infer.upper_limit(data, model, level=level)
    assert pyhf.infer.hypotest(observed, data, model) == pytest.approx(level, rel=1e-3)
    for place in (0, 2, 4):
        band = pyhf.infer.hypotest(expected[place], data, model, return_expected_set=True)[1]
        assert band[place] == pytest.approx(level, rel=1e-3)


@pytest.mark.usefixtures("careful_pyhf")
def test_limits_of_a_published_workspace_are_where_pyhfs_cls_meets_the_level(shared_data):
    path = shared_data / "workspaces" / "atlas_displaced_leptons.json"
    observed, expected = gvm.infer.upper_limit(*posed(gvm.Workspace.load(path)))
    data, stock = posed(pyhf.Workspace(json.loads(path.read_text())))
    assert pyhf.infer.hypotest(observed, data, stock) == pytest.approx(0.05, rel=2e-3)
    median = pyhf.infer.hypotest(expected[2], data, stock, return_expected=True)[1]
    assert median == pytest.approx(0.05, rel=2e-3)


@pytest.mark.parametrize("bartlett", ["conditional", "published"])
def test_limits_agree_with_the_corrected_test(bartlett):
    data, model = example(0.4)
    limit = gvm.infer.upper_limit(data, model, bartlett=bartlett)
    root = optimize.brentq(lambda mu: gvm.infer.hypotest(mu, data, model, bartlett=bartlett) - 0.05, 0.1, 5)
    assert limit.observed == pytest.approx(root, rel=2e-4)
    *scanned, (values, results) = gvm.infer.upper_limit(
        data, model, np.linspace(0, 5, 101), 0.05, True, bartlett=bartlett
    )
    assert flat(scanned) == pytest.approx(flat(limit), rel=1e-2)
    assert results[20][0] == pytest.approx(
        gvm.infer.hypotest(values[20], data, model, bartlett=bartlett), rel=1e-3
    )


def test_significance_of_a_counting_experiment():
    spec = hard_spec("empty_bin_with_data")
    spec["observations"][0]["data"] = [33, 0]
    result = gvm.infer.significance(*posed(gvm.Workspace(spec)))
    assert result.observed == pytest.approx(np.sqrt(2 * (33 * np.log(33 / 20) - 13)))
    assert result.expected == pytest.approx(np.sqrt(2 * (26 * np.log(26 / 20) - 6)))
    assert result.p_value == pytest.approx(stats.norm.sf(result.observed))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("bartlett", "edges"), [("conditional", 5), ("adjusted", 4)])
def test_epsilon_never_improves_the_expected_sensitivity(seed, bartlett, edges):
    """Measurements of exactly 0 (or 1) put the Asimov parameters in the same place for every ε.

    The default's +2σ edge is the limit on data with an excess, which ε can lower a little.
    """
    rng = np.random.default_rng(seed)
    count, stat = int(rng.integers(1, 7)), rng.uniform(0.1, 1)
    kinds = [{"correlation": rng.choice([0, 0.5, 1])}, {"independent": True}]
    sources = [
        {"shifts": rng.uniform(0.2, 1, count).tolist(), **kinds[rng.integers(2)]}
        for _ in range(rng.integers(1, 3))
    ]
    limits, significances = [], []
    for epsilon in (0, 0.05, 0.2, 0.4, 0.6):
        listed = [{**source, "epsilon": epsilon} for source in sources]
        limits.append(
            gvm.infer.upper_limit(*average([0] * count, stat, *listed), bartlett=bartlett).expected[:edges]
        )
        significances.append(
            gvm.infer.significance(*average([1] * count, stat, *listed), bartlett=bartlett).expected
        )
    assert (np.diff(limits, axis=0) > -1e-6).all()
    assert (np.diff(significances) < 1e-6).all()


def test_qtilde_ignores_a_negative_lower_bound():
    spec = hard_spec("toy_cls_nan")
    bounded = gvm.infer.hypotest(1.0, *posed(gvm.Workspace(spec)))
    spec["measurements"][0]["config"]["parameters"] = [{"name": "k_sig", "bounds": [[-5, 5]]}]
    assert gvm.infer.hypotest(1.0, *posed(gvm.Workspace(spec))) == pytest.approx(bounded)


def test_a_tiny_signal_has_a_cls():
    assert gvm.infer.hypotest(1.0, *posed(hard("tiny_signal_nan_cls"))) == pytest.approx(0.99977, abs=1e-5)


def test_a_limit_goes_past_the_default_bound():
    assert gvm.infer.upper_limit(*posed(hard("limit_beyond_poi_bound"))).observed == pytest.approx(
        26.38, abs=0.005
    )


def test_an_empty_signal_has_no_limit():
    spec = hard_spec("toy_cls_nan")
    spec["channels"][0]["samples"][0]["data"] = [0.0]
    data, model = posed(gvm.Workspace(spec))
    assert gvm.infer.hypotest(1.0, data, model) == pytest.approx(1)
    with pytest.raises(gvm.FitError, match="no limit"):
        gvm.infer.upper_limit(data, model)


def test_an_endless_band_keeps_the_observed_limit():
    data, model = example(1.0)
    observed, expected = gvm.infer.upper_limit(data, model, bartlett="conditional")
    assert gvm.infer.hypotest(observed, data, model, bartlett="conditional") == pytest.approx(0.05, rel=1e-2)
    assert np.isfinite(expected[2])
    assert expected[4] == np.inf
