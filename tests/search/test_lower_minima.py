"""Minima that a plain descent misses, and what happens when the search misses one too."""

from dataclasses import replace

import numpy as np
import pytest
from hard_models import hard_workspace
from models import average, example, fault, posed, published
from reference_fitter import lowest_twice_nll
from scipy import optimize

import pyhf_gvm as gvm
from pyhf_gvm._compiled import GlobalFit
from pyhf_gvm.infer.profiling.setup import Method
from pyhf_gvm.infer.profiling.statistic import Profile
from pyhf_gvm.minimize.newton_settings import NewtonSettings
from pyhf_gvm.search import minimum
from pyhf_gvm.search.search_settings import SearchSettings


def held_at(poi, data, model):
    """A conditional fit's −2 ln L, as `logpdf` gives it."""
    is_poi = np.arange(model.config.npars) == model.config.poi_index
    start = np.where(is_poi, poi, model.config.suggested_init())
    found = gvm.infer.fit(data, model, start, fixed_params=is_poi | model.config.suggested_fixed())
    return -2 * model.logpdf(found.bestfit, data)[0]


def test_a_best_fit_in_a_tail():
    data, model = fault("missed_best_fit", {"*": 0.3})
    assert -2 * model.logpdf(gvm.infer.fit(data, model).bestfit, data)[0] < 18.65


def test_a_conditional_fit_in_another_valley():
    data, model = fault("missed_conditional_minimum")
    assert held_at(0.2015, data, model) == pytest.approx(21.263, abs=1e-3)
    assert gvm.infer.hypotest(0.2015, data, model) == pytest.approx(0.05, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "epsilon", "poi", "highest"),
    [("atlas_stau", 0.5, 0.8014, 6.81), ("atlas_1lbb", 0.7, 2.397, 8.41)],
)
def test_published_conditional_fits(name, epsilon, poi, highest, shared_data):
    data, model = published(shared_data, name, {"*": epsilon})
    assert held_at(poi, data, model) - gvm.infer.fit(data, model).twice_nll <= highest


def test_a_limit_does_not_rest_on_an_inverted_sample(shared_data):
    """From μ ≈ 0.8 on, −20 to −100 top events would hide the signal. Clipping shuts that valley."""
    workspace = gvm.Workspace.load(shared_data / "workspaces" / "atlas_3l_erjr.json")
    for epsilon in (0.5, 0.69, 0.7):
        loose = workspace.with_epsilon({"*": epsilon})
        models = loose.model(), loose.model(clip_sample_data=0)
        plain, clipped = (gvm.infer.upper_limit(loose.data(model), model) for model in models)
        assert plain.observed == pytest.approx(clipped.observed, rel=0.01)
        assert plain.expected[3:] == pytest.approx(clipped.expected[3:], rel=0.02)


def test_a_fit_that_starts_at_an_inverted_sample_leaves_it(shared_data):
    data, model = published(shared_data, "atlas_3l_erjr")
    config = model.config
    start = np.array(config.suggested_init())
    inverting = {"shape_mcstat_top_SRlow_obs_cuts[0]": 15, "MUON_ID": 1.9, "mu_SIG": 1.5}
    inverting |= {"JET_JER_EffectiveNP_1": 0.95, "JET_GroupedNP_1": -0.9, "mu_WZLow": 0.78}
    start[[config.par_names.index(name) for name in inverting]] = list(inverting.values())
    assert model.main_model.expected_data(start, return_by_sample=True).min() < -20
    fixed = (np.arange(config.npars) == config.poi_index) | config.suggested_fixed()
    found = gvm.infer.fit(data, model, start, fixed_params=fixed)
    assert found.twice_nll == pytest.approx(held_at(1.5, data, model), abs=0.01)
    assert model.main_model.expected_data(found.bestfit, return_by_sample=True).min() > -1


def test_a_lower_conditional_fit_replaces_the_best_fit():
    sources = [{"shifts": [float(i == j) for j in range(3)], "epsilon": 0.6} for i in range(3)]
    data, model = average([0, 0.2, 10], 0.05, *sources)
    fitter, correction, _ = Method.of().set_up(data, model)
    poi = np.array([model.config.poi_index])
    at_outlier = minimum.local_minimum(fitter.likelihood, fitter.problem.holding(poi, 10.0), fitter.start)
    missed = minimum.local_minimum(fitter.likelihood, fitter.problem, at_outlier.x)
    assert missed.x[poi] > 9

    profile = Profile(fitter, poi, correction, missed)
    assert profile.at(1.0).raw > 0
    assert -2 * model.logpdf(profile.best.x, data)[0] == pytest.approx(
        lowest_twice_nll(data, model), abs=1e-3
    )
    assert missed.deviance in [deviance for deviance, _ in profile.best.rivals]


def cut_short(monkeypatch, iterations):
    """A search that can't finish from afar: no restarts, and hardly any steps."""
    newton = replace(NewtonSettings(), most_iterations=iterations)
    search = SearchSettings(most_valleys=0, most_tails=0, random_work=0, displacing_work=0)
    monkeypatch.setattr(minimum, "default_search", lambda deviance: GlobalFit(deviance, newton, search))


def test_minuit_rescues_a_fit_that_runs_out_of_steps(monkeypatch):
    cut_short(monkeypatch, 2)
    data, model = example()
    result = gvm.infer.fit(data, model, np.array(model.config.suggested_init()) * 1.5)
    assert result.twice_nll == pytest.approx(lowest_twice_nll(data, model), abs=1e-3)
    assert any("Minuit" in doubt for doubt in result.doubts)


def test_a_fit_that_cannot_be_rescued_raises(monkeypatch):
    cut_short(monkeypatch, 0)
    with pytest.raises(gvm.FitError, match="did not converge"):
        gvm.infer.fit(*example())


@pytest.mark.parametrize("draw", [3, 5])
def test_a_conditional_fit_leaves_the_best_fits_valley(draw, shared_data):
    """The test starts its conditional fit from the best one, and `held_at` from the nominal values."""
    data, model = published(shared_data, "atlas_compressed_ewkino")
    bins = model.config.nmaindata
    data[:bins] = np.random.default_rng(0).poisson(data[:bins], (draw + 1, bins))[-1].tolist()
    expected = held_at(1.0, data, model) - gvm.infer.fit(data, model).twice_nll
    assert gvm.infer.cls(1.0, data, model).statistic == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("draw", "fall"), [(3, 0.09), (24, 0.44)])
def test_many_normsys_swell_a_sample_together(draw, fall, shared_data):
    """No α moves by as much as 1σ between the two minima."""
    data, model = published(shared_data, "atlas_compressed_ewkino")
    bins = model.config.nmaindata
    data[:bins] = np.random.default_rng(0).poisson(data[:bins], (draw + 1, bins))[-1].tolist()
    fitter = Method.of().set_up(data, model).fitter
    downhill = minimum.local_minimum(fitter.likelihood, fitter.problem, fitter.start).x
    found = gvm.infer.fit(data, model).bestfit
    assert 2 * (model.logpdf(found, data)[0] - model.logpdf(downhill, data)[0]) > fall


@pytest.mark.parametrize("seed", [39, 80, 120])
def test_a_limit_agrees_with_tests_that_each_search_for_themselves(seed):
    """A limit looks for other valleys at a few values only. In these models one lies near a crossing."""
    data, model = posed(gvm.Workspace(hard_workspace(seed)).with_epsilon({"*": 0.3}))
    limit = gvm.infer.upper_limit(data, model)
    assert gvm.infer.hypotest(limit.observed, data, model) == pytest.approx(0.05, rel=0.02)
    assert all(
        gvm.infer.hypotest(factor * limit.observed, data, model) < 0.05 for factor in (1.02, 1.05, 1.2)
    )
    for edge, value in enumerate(limit.expected):
        assert gvm.infer.cls(1.02 * value, data, model).expected[edge] < 0.05


@pytest.mark.parametrize(("seed", "epsilon"), [(13, 0.3), (78, 0.5)])
def test_a_hard_edge_of_the_band_does_not_cost_the_observed_limit(seed, epsilon):
    """In one an edge's fit rests at a yield of 0. In the other its curve is ragged, a thousand σ out."""
    data, model = posed(gvm.Workspace(hard_workspace(seed)).with_epsilon({"*": epsilon}))
    limit = gvm.infer.upper_limit(data, model)
    assert gvm.infer.hypotest(limit.observed, data, model) == pytest.approx(0.05, rel=0.02)


def test_a_fit_that_keeps_the_last_preconditioner_ends_at_the_same_point():
    """Only a large model keeps it, so here every preconditioner counts as costly."""
    data, model = example(0.3)
    fitter = Method.of().set_up(data, model).fitter
    costly = NewtonSettings(cheap_preconditioner=0)
    search = GlobalFit(fitter.likelihood.deviance, costly, SearchSettings())
    poi = fitter.floating_index()
    first = search.minimise(fitter.problem.holding(poi, 0.5), fitter.start, 0.0, True)[0]
    second = search.refit(fitter.problem.holding(poi, 1.5), first)[0]
    assert -2 * model.logpdf(second, data)[0] == pytest.approx(held_at(1.5, data, model), abs=1e-5)


def test_a_cluster_is_found_though_each_measurement_has_several_uncertain_sources():
    """Believing one term of an outlier is not enough, as the others of that measurement would take over."""
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.normal(0, 3, 32), rng.normal(40, 0.5, 30)])
    data, model = average(
        values.tolist(), 0.5, *({"shifts": size, "epsilon": 0.3} for size in (0.3, 0.5, 0.7))
    )
    assert held_at(40, data, model) < held_at(0, data, model) - 20
    assert gvm.infer.fit(data, model).bestfit[model.config.poi_index] == pytest.approx(40, abs=0.5)


def test_another_set_of_tails_is_found_behind_a_higher_minimum():
    """A histosys at −6σ and a normsys at −3σ give way to another normsys at −10σ."""
    data, model = posed(gvm.Workspace(hard_workspace(42)).with_epsilon({"*": 1}))
    is_poi = np.arange(model.config.npars) == model.config.poi_index
    start = np.where(is_poi, 2.37, model.config.suggested_init())
    start[model.config.par_slice("n0")] = -10
    start[model.compiled.parameters.index("stat0[1]")] = 0.05
    free = ~is_poi & ~np.array(model.config.suggested_fixed())

    def twice_nll(moved):
        x = start.copy()
        x[free] = moved
        return -2 * model.logpdf(x, data)[0]

    bounds = [(low, None) for low in model.compiled.lower[free]]
    by_scipy = optimize.minimize(twice_nll, start[free], method="SLSQP", bounds=bounds)
    assert held_at(2.37, data, model) == pytest.approx(by_scipy.fun, abs=0.01)
