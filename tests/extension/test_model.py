import copy
import pickle

import numpy as np
import pyhf
import pytest
from random_workspaces import random_workspace
from scipy import optimize, stats
from workspace_checks import DATA, example, point, twice_nll

import pyhf_gvm as gvm
from pyhf_gvm.extension.internals import compiled_for


def extended(seed, **options):
    workspace = gvm.Workspace(random_workspace(np.random.default_rng(seed), **options))
    model = workspace.model()
    return workspace, model, workspace.data(model)


@pytest.mark.parametrize("seed", range(25))
def test_a_plain_workspace_gives_pyhfs_model(seed):
    spec = random_workspace(np.random.default_rng(seed), extended=False)
    stock, ours = pyhf.Workspace(spec, validate=False).model(validate=False), gvm.Workspace(spec).model()
    for name in ("par_order", "par_names", "parameters", "npars", "auxdata_order", "poi_name", "poi_index"):
        assert getattr(ours.config, name) == getattr(stock.config, name)
    for name in ("suggested_init", "suggested_bounds", "suggested_fixed"):
        np.testing.assert_array_equal(getattr(ours.config, name)(), getattr(stock.config, name)())
    np.testing.assert_allclose(ours.config.auxdata, stock.config.auxdata, rtol=1e-13)
    for name in stock.config.auxdata_order:
        np.testing.assert_allclose(ours.config.param_set(name).width(), stock.config.param_set(name).width())
    data = gvm.Workspace(spec).data(ours)
    assert ours.logpdf(point(ours), data) == pytest.approx(stock.logpdf(point(ours), data), rel=1e-13)
    assert ours.spec == stock.spec


@pytest.mark.parametrize("seed", range(5))
def test_a_vanishing_epsilon_gives_stock_pyhf(seed):
    spec = random_workspace(np.random.default_rng(seed), extended=False)
    patched = gvm.Workspace(spec).with_epsilon({"*": 1e-7})
    assert twice_nll(patched) == pytest.approx(twice_nll(pyhf.Workspace(spec), validate=False), rel=1e-10)


@pytest.mark.parametrize("names", [["btag_16"], ["btag_16", "lumi", "staterror_SR[1]"]])
@pytest.mark.parametrize("epsilon", [0.1, 0.7])
def test_the_log_term_is_the_profiled_gaussian_times_gamma(names, epsilon):
    plain = gvm.Workspace(example())
    correlation = np.array([[1, 0.5, -0.2], [0.5, 1, 0.1], [-0.2, 0.1, 1]])[: len(names), : len(names)]
    if len(names) == 1:
        workspace = plain.with_epsilon({names[0]: epsilon})
    else:
        workspace = plain.with_correlation("group", names, correlation, epsilon)
    model, stock = workspace.model(), pyhf.Workspace(example()).model()
    where = [model.config.par_names.index(name) for name in names]
    widths = np.array([1, 0.017, stock.config.param_set("staterror_SR").width()[1]])[: len(names)]
    centre, v = np.array(model.config.suggested_init()), 1.7
    shape = 1 / (4 * epsilon**2)

    def profiled(pars):
        def negative(log_scale):
            scale = np.exp(log_scale)
            covariance = scale * correlation * np.outer(widths, widths)
            normal = stats.multivariate_normal(pars[where], covariance).logpdf(centre[where])
            return -normal - stats.gamma(shape, scale=scale / shape).logpdf(v)

        others = (
            stock.logpdf(pars, plain.data(stock))[0]
            - stats.norm(pars[where], widths).logpdf(centre[where]).sum()
        )
        return others - optimize.minimize_scalar(negative, bracket=(-1, 1), tol=1e-10).fun

    pulled, data = centre.copy(), [*workspace.data(model)[:-1], v]
    pulled[where] += widths * [3, -2, 1][: len(names)]
    change = model.logpdf(pulled, data)[0] - model.logpdf(centre, data)[0]
    assert change == pytest.approx(profiled(pulled) - profiled(centre), abs=1e-8)


def test_no_epsilon_is_the_correlated_gaussian():
    plain = gvm.Workspace(example())
    workspace = plain.with_correlation("group", ["btag_16", "lumi"], 0.6)
    model = workspace.model()
    pulls = point(model)[[model.config.par_names.index(name) for name in ("btag_16", "lumi")]] - [0, 1]
    joint = stats.multivariate_normal([0, 0], [[1, 0.6 * 0.017], [0.6 * 0.017, 0.017**2]]).logpdf(pulls)
    apart = stats.norm(0, [1, 0.017]).logpdf(pulls).sum()
    assert twice_nll(workspace) - twice_nll(plain) == pytest.approx(-2 * (joint - apart))
    assert workspace.data(model) == plain.data(plain.model())


def test_gaussian_channels_beside_poisson_ones():
    covariance = [[90, 20, 0], [20, 50, -5], [0, -5, 20]]
    block = {"gaussian_channels": [{"name": "SR", "covariance": covariance}]}
    workspace = gvm.Workspace(example() | {"gvm": block, "version": "pyhf-gvm-1"})
    model, stock = workspace.model(), pyhf.Workspace(example()).model()
    pars, counts = point(model), np.array(workspace.data(model, include_auxdata=False))
    yields = stock.expected_actualdata(pars)
    expected = stats.poisson(yields[0]).logpmf(counts[0])
    expected += stats.multivariate_normal(yields[1:], covariance).logpdf(counts[1:])
    assert model.mainlogpdf(counts, pars) == pytest.approx(expected)
    np.random.seed(1)  # noqa: NPY002
    toys = model.make_pdf(pars).sample((20_000,))
    np.testing.assert_allclose(np.cov(toys[:, 1:4].T), covariance, atol=3)
    assert (toys[:, 0] == toys[:, 0].round()).all()


def test_a_linearsys_is_added_before_the_factors_and_each_lumi_acts_alone():
    def sample(name, nominal, responses, lumi):
        shift = {"name": "shift", "type": "linearsys", "data": {"responses": responses}}
        return {
            "name": name,
            "data": nominal,
            "modifiers": [shift, {"name": lumi, "type": "lumi", "data": None}],
        }

    settings = {"auxdata": [1], "sigmas": [0.1], "bounds": [[0, 5]], "inits": [1]}
    samples = [
        sample("a", [10, 20], [[1, 2], [0, -3]], "lumi"),
        sample("b", [5, 5], [[1, 0], [0, 0]], "other"),
    ]
    parameters = [{"name": name, **settings} for name in ("lumi", "other")]
    model = gvm.Model(
        {"channels": [{"name": "c", "samples": samples}], "parameters": parameters}, poi_name="shift[1]"
    )
    assert model.config.par_names == ["lumi", "other", "shift[0]", "shift[1]"]
    assert model.config.poi_index == 3
    np.testing.assert_allclose(model.expected_actualdata([2, 3, 1, 7]), [2 * 11 + 3 * 6, 2 * 1 + 3 * 5])


def test_samples_follow_the_correlation_and_the_gamma_distribution():
    workspace = gvm.Workspace(example()).with_correlation("group", ["btag_16", "lumi"], -0.6, epsilon=0.3)
    model = workspace.model()
    pars = point(model)
    np.random.seed(0)  # noqa: NPY002
    toys = model.make_pdf(pars).sample((20_000,))
    errors = toys.std(axis=0) / np.sqrt(len(toys))
    assert (np.abs(toys.mean(axis=0) - model.expected_data(pars)) < 4 * errors).all()
    btag, lumi = (toys[:, 4 + model.config.auxdata_order.index(name)] for name in ("btag_16", "lumi"))
    assert np.corrcoef(btag, lumi)[0, 1] == pytest.approx(-0.6, abs=0.02)
    assert lumi.std() == pytest.approx(0.017, rel=0.02)
    assert stats.kstest(toys[:, -1], stats.gamma(1 / 0.36, scale=0.36).cdf).pvalue > 0.01


@pytest.mark.parametrize("seed", range(8))
def test_a_batch_is_its_points_one_by_one(seed):
    workspace, model, data = extended(seed)
    batched = workspace.model(batch_size=3)
    points = point(model) + np.random.default_rng(seed).uniform(0, 0.05, (3, model.config.npars))
    np.testing.assert_allclose(batched.logpdf(points, data), [model.logpdf(p, data)[0] for p in points])
    np.testing.assert_allclose(batched.expected_data(points), [model.expected_data(p) for p in points])
    toys = batched.make_pdf(points).sample((2,))
    assert toys.shape == (2, 3, len(data))
    np.testing.assert_allclose(
        batched.logpdf(points, toys[0]),
        [model.logpdf(p, toy)[0] for p, toy in zip(points, toys[0], strict=True)],
    )


def test_models_and_workspaces_pickle_and_copy():
    workspace, model, data = extended(1, gaussian=True)
    model.config.param_set("mu").suggested_bounds = [(-1, 3)]
    value = model.logpdf(point(model), data)
    for clone in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert clone.logpdf(point(model), data) == value
        assert clone.compiled.lower[clone.config.poi_index] == -1
    again = pickle.loads(pickle.dumps(workspace))
    assert again == workspace
    assert again.data(again.model()) == data


def test_jax_gives_numpys_values_even_if_first_asked_while_tracing(jax):
    stored = gvm.Workspace.load(DATA / "format_1" / "workspace.json")
    model = stored.prune(modifier_types=["normsys"]).with_correlation("both", ["stat"], 0.3).model()
    pars, data = point(model), stored.data(model)
    value, gradient = jax.jit(jax.value_and_grad(lambda x: model.logpdf(x, data)[0]))(pars)
    assert jax.jit(model.expected_data)(pars).shape == (len(data),)
    assert model.constraint_model.make_pdf(pars).sample((2,)).shape == (2, model.config.nauxdata)
    pyhf.set_backend("numpy")
    assert model.logpdf(pars, data)[0] == pytest.approx(float(value), rel=1e-12)
    numerical = optimize.approx_fprime(pars, lambda x: model.logpdf(x, data)[0], 1e-8)
    np.testing.assert_allclose(gradient, numerical, rtol=1e-3, atol=1e-3)


def test_stock_inference_accepts_the_model():
    workspace = (
        gvm.Workspace(example()).with_correlation("btag", ["btag_*"], 0.5, 0.2).with_epsilon({"JET_*": 0.3})
    )
    model = workspace.model()
    data = workspace.data(model)
    _, lowest = pyhf.infer.mle.fit(data, model, return_fitted_val=True)
    assert float(lowest) == pytest.approx(gvm.infer.fit(data, model).twice_nll, abs=1e-3)
    assert 0 < pyhf.infer.hypotest(1.0, data, model) < 1


def test_stock_pyhf_refuses_what_it_would_misread():
    workspace = gvm.Workspace(example()).with_epsilon({"JET_*": 0.3})
    model = workspace.model()
    with pytest.raises(pyhf.exceptions.SchemaNotFound, match="pyhf-gvm-1"):
        pyhf.Workspace(dict(workspace))
    with pytest.raises(pyhf.exceptions.SchemaNotFound, match="pyhf-gvm-1"):
        pyhf.Workspace(dict(workspace), validate=False).prune(modifiers=["btag_16"])
    with pytest.raises(pyhf.exceptions.InvalidSpecification):
        pyhf.Model(model.spec)
    with pytest.raises(pyhf.exceptions.InvalidSpecification, match="needs_pyhf_gvm"):
        pyhf.Workspace.build(model, workspace.data(model))
    assert gvm.Model(model.spec).config.auxdata == model.config.auxdata


def test_epsilon_lifts_default_bounds_only():
    model = gvm.Workspace(example()).with_epsilon({"JET_scale": 0.3, "lumi": 0.3}).model()
    bounds = dict(zip(model.config.par_names, model.config.suggested_bounds(), strict=True))
    assert (bounds["JET_scale"], bounds["lumi"], bounds["btag_16"]) == (
        (-np.inf, np.inf),
        (0.9, 1.1),
        (-5, 5),
    )


def test_changing_epsilon_on_a_model_keeps_its_yields():
    workspace = gvm.Workspace(example())
    model = workspace.model()
    changed, fresh = model.with_epsilon({"JET_*": 0.4}), workspace.with_epsilon({"JET_*": 0.4}).model()
    assert changed.compiled.likelihood.cells is model.compiled.likelihood.cells
    assert changed.config.suggested_bounds() == fresh.config.suggested_bounds()
    data = workspace.data(changed)
    assert changed.logpdf(point(model), data) == fresh.logpdf(point(model), data)


def test_fitting_builds_no_dense_tensors():
    _, model, data = extended(2)
    gvm.infer.fit(data, model)
    assert "_stock" not in vars(model)


def test_editing_one_workspace_in_place_leaves_the_others_alone():
    spec = example()
    first = gvm.Workspace(spec)
    second, model, before = first.with_epsilon({"lumi": 0}), first.model(), twice_nll(first)
    spec["channels"][0]["samples"][0]["data"][0] = 70
    assert twice_nll(first) == before
    first["channels"][0]["samples"][0]["data"][0] = 70
    assert twice_nll(first) != before
    assert twice_nll(second) == -2 * model.logpdf(point(model), second.data(model))[0] == before


@pytest.mark.parametrize("kind", [gvm.Workspace, pyhf.Workspace])
def test_the_fast_path_follows_changes_to_the_config(kind):
    model = kind(example()).model()
    index = model.config.par_names.index("btag_16")
    assert compiled_for(model).poi_name == "mu"
    model.config.set_poi("btag_17")
    own = model.config.param_set("btag_16")
    own.suggested_init[0], own.suggested_bounds, own.suggested_fixed = 0.5, np.array([[-1, 2]]), True
    for compiled in (compiled_for(model), compiled_for(model)):
        settings = compiled.init, compiled.lower, compiled.upper, compiled.fixed
        assert [each[index] for each in settings] == [0.5, -1, 2, True]
        assert compiled.poi_name == "btag_17"


def test_a_stock_models_options_reach_the_fast_path():
    codes = {"histosys": {"interpcode": "code0"}}
    stock = pyhf.Workspace(example()).model(modifier_settings=codes, clip_bin_data=40)
    ours = gvm.Workspace(example()).model(modifier_settings=codes, clip_bin_data=40)
    expected = stock.expected_actualdata(point(stock))
    np.testing.assert_allclose(compiled_for(stock).expected(point(stock)), expected)
    np.testing.assert_allclose(ours.expected_actualdata(point(stock)), expected)


def test_custom_modifiers_and_swapped_arguments_are_refused():
    class Custom(pyhf.modifiers.normfactor_combined):
        pass

    modifiers = {**pyhf.modifiers.histfactory_set, "normfactor": (pyhf.modifiers.normfactor_builder, Custom)}
    with pytest.raises(gvm.InputError, match='"mu" is a custom'):
        compiled_for(pyhf.Workspace(example()).model(modifier_set=modifiers))
    with pytest.raises(gvm.InputError, match="modifier_set"):
        gvm.Workspace(example()).model(modifier_set=modifiers)
    with pytest.raises(gvm.InputError, match=r"\(data, model\)"):
        compiled_for([1, 2])


def test_with_epsilon_keeps_edited_auxiliary_data():
    model = gvm.Workspace.load(DATA.parents[1] / "examples" / "workspace.json").model()
    model = model.with_epsilon({"lumi": 0.2})
    model.config.auxdata[0], model.config.auxdata[-1] = 0.7, 1.3
    edited = model.with_epsilon({"bkg_theory": 0.3})
    assert edited.config.auxdata[0] == 0.7
    assert sorted(edited.config.auxdata[-2:]) == [1, 1.3]
