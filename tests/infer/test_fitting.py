import json
import pickle

import numpy as np
import pyhf
import pytest
from iminuit import Minuit
from models import ATLAS, EXAMPLE, average, example, hard, hard_spec, posed
from random_workspaces import random_workspace
from reference_fitter import lowest_twice_nll
from scipy import stats

import pyhf_gvm as gvm


def minuit_on_logpdf(data, model):
    minuit = Minuit(lambda x: -2 * model.logpdf(x, data)[0], model.config.suggested_init())
    minuit.limits, minuit.fixed = model.config.suggested_bounds(), model.config.suggested_fixed()
    minuit.errors, minuit.tol = 0.01, 1e-3
    return minuit.migrad()


@pytest.mark.parametrize("name", ATLAS)
def test_published_workspaces(name, shared_data):
    expected = json.loads((shared_data / "expected" / "workspaces.json").read_text())[name]
    workspace = gvm.Workspace.load(shared_data / "workspaces" / f"{name}.json")
    data, model = posed(workspace)
    result = gvm.infer.fit(data, model)
    assert result.twice_nll < expected["twice_nll"] + 2e-3
    assert result.bestfit[model.config.poi_index] == pytest.approx(expected["poi"], abs=2e-3)
    if "CLs_obs" in expected:
        found = gvm.infer.hypotest(1.0, data, model, return_expected=True)
        assert found == pytest.approx((expected["CLs_obs"], expected["CLs_exp_median"]), rel=5e-3)
    data, model = posed(workspace.with_epsilon({"*": 0.3}))
    assert gvm.infer.fit(data, model).twice_nll == pytest.approx(
        gvm.infer.fit(data, model, optimizer="minuit").twice_nll, abs=1e-3
    )


def test_atlas_stau_has_a_lower_minimum_than_pyhf_finds(shared_data):
    """A normsys of 40 on a tiny sample makes a second valley. Stock pyhf confirms it, and the CLs from it."""
    path = shared_data / "workspaces" / "atlas_stau.json"
    data, model = posed(gvm.Workspace.load(path))
    stock = pyhf.Model(model.spec, poi_name=model.config.poi_name, validate=False)
    is_poi = np.arange(model.config.npars) == model.config.poi_index

    def lowest(data, poi):
        start = np.where(is_poi, poi, model.config.suggested_init())
        x = gvm.infer.fit(data, model, start, fixed_params=is_poi | model.config.suggested_fixed()).bestfit
        return x, -2 * stock.logpdf(x, data)[0]

    null, best = lowest(data, 0)
    assert best == pytest.approx(216.7333 - 0.134, abs=1e-3)
    asimov = stock.expected_data(null)
    q, q_asimov = lowest(data, 1)[1] - best, lowest(asimov, 1)[1] + 2 * stock.logpdf(null, asimov)[0]
    offset = (q - q_asimov) / (2 * np.sqrt(q_asimov))
    assert q > q_asimov
    expected = stats.norm.sf(offset + np.sqrt(q_asimov)) / stats.norm.sf(offset)
    assert gvm.infer.hypotest(1.0, data, model) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_no_higher_than_a_general_minimiser_on_logpdf(seed):
    rng = np.random.default_rng(seed)
    spec = random_workspace(rng, channels=2, bins=2)
    for observation in spec["observations"]:
        observation["data"] = [round(n * rng.uniform(0.6, 1.5)) for n in observation["data"]]
    options = [{}, {"modifier_settings": {}}, {"clip_sample_data": 15.0}][seed % 3]
    data, model = posed(gvm.Workspace(spec), **options)
    result = gvm.infer.fit(data, model)
    assert result.twice_nll == pytest.approx(-2 * model.logpdf(result.bestfit, data)[0], rel=1e-9)
    assert result.twice_nll < lowest_twice_nll(data, model) + 1e-3


def test_uncorrected_uncertainties_are_hesses():
    data, model = example(0.3)
    reference = minuit_on_logpdf(data, model).hesse()
    result = gvm.infer.fit(data, model, bartlett="none")
    assert result.bestfit == pytest.approx(np.array(reference.values), abs=2e-3)
    assert result.uncertainty == pytest.approx(np.sqrt(np.diag(reference.covariance)), rel=5e-3)
    assert result.corr_mat == pytest.approx(np.array(reference.covariance.correlation()), abs=5e-3)


def test_each_uncertainty_has_the_factor_of_its_own_interval():
    workspace = gvm.Workspace.load(EXAMPLE).with_correlation("btag", ["btag_16", "btag_17"], 0.6, epsilon=0.4)
    data, model = posed(workspace.with_epsilon({"JET_*": 0.3, "staterror_SR": 0.2}))
    raw, corrected = (gvm.infer.fit(data, model, bartlett=recipe) for recipe in ("none", "published"))
    factors = [
        gvm.infer.interval(data, model, parameter=name, bartlett="published").bartlett_factor
        for name in raw.labels
    ]
    assert (corrected.uncertainty / raw.uncertainty) ** 2 == pytest.approx(factors, rel=1e-4)


@pytest.mark.parametrize("epsilon", [0.1, 0.6])
def test_one_fully_correlated_source_has_a_closed_form(epsilon):
    data, model = average([9.0, 10.0, 14.0], 0.5, {"shifts": 2.0, "correlation": 1, "epsilon": epsilon})
    result, poi = gvm.infer.fit(data, model, bartlett="none"), model.config.poi_index
    scale = 1 / (1 + 2 * epsilon**2)
    assert result.bestfit[poi] == pytest.approx(11.0)
    assert result.scales == pytest.approx({"syst0": scale})
    assert result.uncertainty[poi] == pytest.approx(np.sqrt(0.25 / 3 + 4 * scale))


def test_a_one_sided_systematic_leaves_its_saddle():
    """At α = 0 its gradient vanishes, so a descent alone never moves it."""
    spec = hard_spec("np_bound_clips_pull")
    spec["channels"][0]["samples"][1]["modifiers"][0]["data"] = {"hi_data": [50, 1200], "lo_data": [50, 1200]}
    spec["observations"][0]["data"] = [55, 1150]
    data, model = posed(gvm.Workspace(spec))
    lowest = min(-2 * model.logpdf([alpha, 1.0], data)[0] for alpha in np.linspace(0, 1, 201))
    assert gvm.infer.fit(data, model).twice_nll == pytest.approx(lowest, abs=2e-3)


def test_a_start_with_a_negative_yield_is_left():
    spec = hard_spec("negative_poi_negative_yield")
    spec["observations"][0]["data"] = [14, 2]
    data, model = posed(gvm.Workspace(spec))
    assert gvm.infer.fit(data, model, [-4.0]).bestfit == pytest.approx(
        gvm.infer.fit(data, model).bestfit, abs=1e-4
    )


def test_a_result_pickles_before_its_uncertainties_are_read():
    result = gvm.infer.fit(*example(0.3))
    assert pickle.loads(pickle.dumps(result)).uncertainty == pytest.approx(result.uncertainty)


def test_fit_arguments_are_pyhfs():
    data, model = example()
    stock = pyhf.Workspace(json.loads(EXAMPLE.read_text())).model()
    init, fixed = stock.config.suggested_init(), stock.config.suggested_fixed()
    init[0], fixed[0] = 0.7, True
    expected = pyhf.infer.mle.fit(data, stock, init, fixed_params=fixed, tolerance=1e-10)
    for each in (model, stock):
        assert gvm.infer.fit(data, each, init, fixed_params=fixed).bestfit == pytest.approx(
            expected, abs=2e-3
        )


def test_as_pyhfs_optimizer():
    data, model = example(0.3)
    pyhf.set_backend("numpy", custom_optimizer=gvm.Optimizer())
    try:
        parameters, value = pyhf.infer.mle.fit(data, model, return_fitted_val=True, return_uncertainties=True)
        cls = pyhf.infer.hypotest(1.0, data, model)
        _, result = pyhf.infer.mle.fit(data, model, return_result_obj=True)
    finally:
        pyhf.set_backend("numpy", "scipy")
    assert (result.unc, np.diag(result.corr)) == (pytest.approx(parameters[:, 1]), pytest.approx(1))
    assert parameters.shape == (model.config.npars, 2)
    assert value == pytest.approx(-2 * model.logpdf(parameters[:, 0], data)[0])
    assert cls == pytest.approx(pyhf.infer.hypotest(1.0, data, model), rel=2e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data, model: gvm.infer.fit(data[:4], model), "workspace.data"),
        (lambda data, model: gvm.infer.fit([-1, *data[1:]], model), r"CR\[0\]"),
        (lambda data, model: gvm.infer.fit([*data[:-1], 0], model), "v of term"),
        (lambda data, model: gvm.infer.fit(data, model, bartlett="publshed"), 'mean "published"'),
        (lambda data, model: gvm.infer.interval(data, model, cl=95), "write 0.95"),
        (lambda data, model: gvm.infer.interval(data, model, parameter="JET_scal"), "JET_scale"),
        (lambda data, model: gvm.infer.hypotest(float("nan"), data, model), "finite"),
        (lambda data, model: gvm.infer.toys(1, data, model, ntoys=0), "ntoys"),
        (lambda data, model: gvm.infer.fit(data, model, executor="nonsense"), "nonsense"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(gvm.InputError, match=message):
        call(*example(0.3))


def test_an_empty_bin_keeps_its_yield_from_going_negative():
    result = gvm.infer.fit(*posed(hard("negative_poi_negative_yield")))
    assert result.bestfit == pytest.approx([-0.1875], abs=1e-7)
    assert result.at_zero_yield == ("region[1]",)


def test_events_in_a_bin_without_yield_are_refused():
    with pytest.raises(gvm.InputError, match=r"region\[1\]"):
        gvm.infer.fit(*posed(hard("empty_bin_with_data")))


def test_dead_bins_take_no_epsilon():
    workspace = hard("zero_uncertainty_bins")
    assert gvm.infer.fit(*posed(workspace)).bestfit[0] == pytest.approx(0.9961, abs=2e-4)
    assert gvm.infer.hypotest(1.0, *posed(workspace)) == pytest.approx(0.5007, abs=1e-4)
    assert list(gvm.infer.fit(*posed(workspace.with_epsilon({"*": 0.3}))).scales) == ["mcstat[0]"]


@pytest.mark.parametrize("seed", range(12))
def test_no_start_does_better_where_the_data_disagree(seed):
    rng = np.random.default_rng(seed)
    spec = random_workspace(rng, types=("histosys", "normsys", "staterror"), epsilon=0.5)
    for observation in spec["observations"]:
        observation["data"] = [round(n * rng.choice([0.5, 1, 1.8])) for n in observation["data"]]
    data, model = posed(gvm.Workspace(spec))
    best = gvm.infer.fit(data, model)
    for _ in range(8):
        start = best.prefit + 2 * rng.normal(size=len(best.labels)) * best.prefit_width
        other = gvm.infer.fit(data, model, np.where(best.fixed, best.bestfit, start))
        assert best.twice_nll < other.twice_nll + 1e-3
