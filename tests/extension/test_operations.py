"""Operations on workspaces must leave the likelihood as it should be."""

import json

import numpy as np
import pyhf
import pytest
from random_workspaces import random_workspace
from scipy import special, stats
from workspace_checks import DATA, example, hard, point, terms_of, twice_nll

import pyhf_gvm as gvm


def random(seed, **options):
    return gvm.Workspace(random_workspace(np.random.default_rng(seed), **options))


def spanning():
    """One staterror over two channels, numbered A[0], A[1], B[0], with a term on the last two."""

    def channel(name, nominal, errors):
        modifiers = [
            {"name": "stat", "type": "staterror", "data": errors},
            {"name": "mu", "type": "normfactor", "data": None},
            {"name": "sys", "type": "normsys", "data": {"hi": 1.1, "lo": 0.9}},
        ]
        return {"name": name, "samples": [{"name": "s", "data": nominal, "modifiers": modifiers}]}

    spec = {
        "channels": [channel("A", [10, 20], [1, 3]), channel("B", [30], [2])],
        "observations": [{"name": "A", "data": [11, 19]}, {"name": "B", "data": [33]}],
        "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }
    matrix = [[1, 0.1, 0.2], [0.1, 1, 0.3], [0.2, 0.3, 1]]
    return gvm.Workspace(spec).with_correlation("group", ["stat[1]", "stat[2]", "sys"], matrix, 0.3)


@pytest.mark.parametrize("seed", range(10))
def test_sorting_renaming_rebuilding_and_saving_keep_the_likelihood(seed, tmp_path):
    workspace = random(seed)
    value, model = twice_nll(workspace), workspace.model()
    workspace.save(tmp_path / "saved.json")
    rebuilt = gvm.Workspace.build(model, workspace.data(model))
    for same in (gvm.Workspace.sorted(workspace), rebuilt, gvm.Workspace.load(tmp_path / "saved.json")):
        assert twice_nll(same) == pytest.approx(value, rel=1e-12)
    assert rebuilt.model().config.suggested_bounds() == model.config.suggested_bounds()
    # The new names sort in another order.
    renamed = workspace.rename(
        modifiers={name: name[::-1] for name, _ in workspace.modifiers},
        samples={name: name[::-1] for name in workspace.samples},
        channels={name: name[::-1] for name in workspace.channels},
    )

    def old_label(label):
        name, bracket, index = label.partition("[")
        return name[::-1] + bracket + index

    assert twice_nll(renamed, old_label) == pytest.approx(value, rel=1e-12)


@pytest.mark.parametrize("seed", range(10))
def test_combining_adds_likelihoods_and_pruning_takes_them_apart(seed):
    left = random(seed)
    right = random(seed + 100, prefix="r_").rename(measurements={"measurement": "other"})
    if ("lumi", "lumi") in right.modifiers:
        right = right.rename(modifiers={"lumi": "r_lumi"})
    both = gvm.Workspace.combine(left, right)
    for measurement in ("measurement", "other"):
        value = twice_nll(both, measurement_name=measurement)
        assert value == pytest.approx(twice_nll(left) + twice_nll(right), rel=1e-12)
    assert twice_nll(both.prune(channels=right.channels)) == pytest.approx(twice_nll(left), rel=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_operations_on_plain_workspaces_are_pyhfs(seed):
    ours, other = (
        random(seed, extended=False, channels=2),
        random(seed + 50, extended=False, prefix="r_", types=()),
    )
    stock = pyhf.Workspace(dict(ours))
    name, kind = ours.modifiers[-1]
    for options in (
        {"modifiers": [name]},
        {"modifier_types": [kind]},
        {"samples": ["signal"]},
        {"channels": ours.channels[:1]},
    ):
        assert dict(ours.prune(**options)) == dict(stock.prune(**options))
    options = {"modifiers": {"mu": "k"}, "channels": {ours.channels[0]: "c"}, "samples": {"signal": "s"}}
    assert dict(ours.rename(**options)) == dict(stock.rename(**options))
    assert dict(gvm.Workspace.sorted(ours)) == dict(pyhf.Workspace.sorted(stock))
    other["measurements"][0]["config"]["parameters"] = []
    for join in ("outer", "left outer"):
        assert dict(gvm.Workspace.combine(ours, other, join)) == dict(
            pyhf.Workspace.combine(stock, other, join)
        )


def test_components_follow_their_bins():
    workspace = spanning()
    assert terms_of(workspace.rename(channels={"A": "Z"}))["group"]["parameters"] == [
        "stat[2]",
        "stat[0]",
        "sys",
    ]
    term = terms_of(workspace.prune(channels=["A"]))["group"]
    assert (term["parameters"], term["correlation"]) == (["stat", "sys"], [[1, 0.3], [0.3, 1]])
    assert terms_of(workspace.prune(modifiers="stat")) == {
        "group": {"name": "group", "parameters": ["sys"], "epsilon": 0.3}
    }
    assert workspace.prune(terms=["group"])["version"] == "1.0.0"


def test_renaming_two_parameters_to_one_needs_their_terms_to_agree():
    workspace = gvm.Workspace(example()).prune(samples=["signal"]).rename(modifiers={"btag_16": "b"})
    merged = workspace.with_epsilon({"JET_resolution": 0.3, "b": 0.3}).rename(
        modifiers={"JET_resolution": "b"}
    )
    assert list(terms_of(merged)) == ["b"]
    with pytest.raises(gvm.InputError, match="already in term"):
        workspace.with_epsilon({"JET_resolution": 0.2, "b": 0.3}).rename(modifiers={"JET_resolution": "b"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"modifiers": ["btag_18"]}, 'no modifier "btag_18". Did you mean'),
        ({"modifier_types": ["shapesys"]}, 'no modifier of type "shapesys"'),
        ({"samples": ["background"]}, 'after pruning: channel "CR", "samples" is empty'),
        ({"measurements": ["search"]}, '"measurements" is empty'),
    ],
)
def test_bad_pruning_is_refused(options, message):
    with pytest.raises(gvm.InputError, match=message):
        gvm.Workspace(example()).prune(**options)


def test_a_histosys_that_shares_its_name_is_pruned_by_type():
    pruned = (
        gvm.Workspace(hard("prune_shared_name")).with_epsilon({"gen": 0.3}).prune(modifier_types=["histosys"])
    )
    assert pruned.modifiers == [("gen", "normsys"), ("k_sig", "normfactor")]
    assert terms_of(pruned)["gen"]["epsilon"] == 0.3


@pytest.mark.parametrize("kind", [gvm.Workspace, pyhf.Workspace])
def test_building_keeps_the_lumi_settings(kind):
    workspace = kind(hard("build_loses_lumi"))
    model = workspace.model()
    assert dict(gvm.Workspace.build(model, workspace.data(model), "meas")) == hard("build_loses_lumi")


def test_building_keeps_changed_settings_and_auxiliary_data():
    model = gvm.Workspace(example()).with_epsilon({"JET_*": 0.3}).model()
    model.config.param_set("btag_16").suggested_fixed = True
    model.config.param_set("mu").suggested_bounds = [(-2, 3)]
    asimov = model.expected_data(point(model))
    built = gvm.Workspace.build(model, asimov)
    again = built.model()
    np.testing.assert_allclose(built.data(again), asimov)
    assert again.config.suggested_fixed() == model.config.suggested_fixed()
    assert again.config.suggested_bounds() == model.config.suggested_bounds()
    with pytest.raises(gvm.InputError, match="variance estimates"):
        gvm.Workspace.build(model, [*asimov[:-1], 1.2])


@pytest.mark.parametrize("correlation", [0, 0.6])
def test_two_lumis_are_combined_with_a_correlation(correlation):
    left, right = hard("build_loses_lumi"), hard("other_lumi")
    with pytest.raises(gvm.InputError, match=r'parameter "lumi" differs.*give them a correlation'):
        gvm.Workspace.combine(left, right, "outer")
    both = gvm.Workspace.combine(left, right, "outer", correlations={"lumi": correlation})
    model = both.model()
    assert model.config.par_names == ["lumi_1", "lumi_2", "k_sig"]
    covariance = [[0.02**2, correlation * 0.001], [correlation * 0.001, 0.05**2]]
    expected = stats.multivariate_normal([1.01, 0.9], covariance).logpdf([1, 1])
    expected += stats.poisson([40 + 9 * 1.01 * 2, 10 + 4 * 0.9 * 2]).logpmf([52, 15]).sum()
    assert model.logpdf([1.01, 0.9, 2], both.data(model))[0] == pytest.approx(expected)


def test_shared_parameters_in_a_combination_of_workspaces():
    def side(channel, epsilon):
        workspace = gvm.Workspace.simplified([5, 7], [4, 6], [[2, 1], [1, 3]], [1, 1], channel=channel)
        return workspace.with_epsilon({"bkg_model": epsilon})

    def term(*sides, **options):
        return terms_of(gvm.Workspace.combine(*sides, **{"join": "outer", **options}))["bkg_model"]

    assert (
        term(side("A", 0.3), side("B", 0.3))["epsilon"]
        == term(side("A", 0), side("B", 0.3))["epsilon"]
        == 0.3
    )
    assert term(side("A", 0.2), side("B", 0.3), join="right outer")["epsilon"] == 0.3
    with pytest.raises(gvm.InputError, match="different term"):
        term(side("A", 0.2), side("B", 0.3))
    joint = term(side("A", 0.3), side("B", 0.3), correlations={"bkg_*": 0.4})
    assert (joint["parameters"], joint["epsilon"]) == (["bkg_model_1", "bkg_model_2"], 0.3)
    assert joint["correlation"] == [[1, 0, 0.4, 0], [0, 1, 0, 0.4], [0.4, 0, 1, 0], [0, 0.4, 0, 1]]


def test_merging_channels_loses_no_sample():
    left = gvm.Workspace(example())
    right = left.rename(samples={"signal": "more_signal"})
    assert gvm.Workspace.combine(left, right, "outer", True).samples == [
        "background",
        "more_signal",
        "signal",
    ]
    with pytest.raises(gvm.InputError, match='sample "background" differs'):
        gvm.Workspace.combine(left, right.prune(modifiers=["bkg_theory"]), "outer", True)
    with pytest.raises(gvm.InputError, match='both workspaces have a channel "SR"'):
        gvm.Workspace.combine(left, right)


def test_a_combination_of_measurements_joins_through_the_poi():
    measurements = [
        {"name": name, "value": value, "observable": "mu"} for name, value in (("a", 0.8), ("b", 1.4))
    ]
    sources = [
        {"name": "stat", "shifts": [0.3, 0.4]},
        {"name": "theory", "shifts": [0.2, 0.2], "correlation": 0.5, "epsilon": 0.3},
    ]
    average = gvm.Combination({"measurements": measurements, "sources": sources}).to_workspace()
    binned = gvm.Workspace(example())
    both = gvm.Workspace.combine(binned, average)
    values = [
        model.logpdf(np.where(np.array(model.config.par_names) == "mu", 1.2, point(model)), each.data(model))[
            0
        ]
        for each in (both, binned, average)
        for model in [each.model()]
    ]
    assert both.model().config.par_names.count("mu") == 1
    assert values[0] == pytest.approx(values[1] + values[2])


@pytest.mark.parametrize("seed", range(6))
def test_an_export_has_the_same_likelihood_in_stock_pyhf(seed):
    spec = random_workspace(
        np.random.default_rng(seed), gaussian=False, types=("normsys", "histosys", "staterror")
    )
    workspace = gvm.Workspace({**spec, "gvm": {}})
    assert twice_nll(pyhf.Workspace(dict(workspace.to_pyhf()))) == pytest.approx(
        twice_nll(workspace), rel=1e-11
    )


def test_correlated_linear_parameters_export_as_independent_ones():
    workspace = gvm.Workspace.simplified([5, 9], [4, 6], [[2, 1], [1, 3]], [1, 1])
    workspace = workspace.with_correlation("group", ["bkg_model"], 0.6)
    ours, stock = workspace.model(), workspace.to_pyhf().model()
    z = np.array([0.7, -1.2])
    theta = np.linalg.cholesky([[1, 0.6], [0.6, 1]]) @ z
    value = ours.logpdf([1, *theta], workspace.data(ours))[0] + np.log(1 - 0.6**2) / 2
    assert value == pytest.approx(stock.logpdf([*z, 1], workspace.data(stock))[0])


def test_an_export_says_what_it_would_lose():
    with pytest.raises(
        gvm.InputError, match=r"errors on the errors of .*correlation in btag.*channel world.*lumi_18"
    ):
        gvm.Workspace.load(DATA / "format_1" / "workspace.json").to_pyhf()


@pytest.mark.parametrize("name", ["cms_hh4b_met_22", "cms_monojet_66", "microboone_nue_26"])
def test_published_simplified_likelihoods(shared_data, name):
    inputs = json.loads((shared_data / "simplified" / f"{name}.json").read_text())
    workspace = gvm.Workspace.simplified(**inputs)
    responses = np.array(workspace["channels"][0]["samples"][1]["modifiers"][0]["data"]["responses"])
    np.testing.assert_allclose(responses.T @ responses, inputs["covariance"], rtol=1e-8, atol=1e-8)
    stock, model = workspace.to_pyhf().model(), workspace.model()
    fit = gvm.infer.fit(workspace.data(model), model)
    pars = [fit.bestfit[fit.labels.index(label)] for label in stock.config.par_names]
    assert -2 * stock.logpdf(pars, workspace.data(stock))[0] == pytest.approx(fit.twice_nll, abs=1e-6)
    exported = gvm.infer.hypotest(1.0, workspace.data(stock), stock)
    assert gvm.infer.hypotest(1.0, workspace.data(model), model) == pytest.approx(exported, rel=1e-3)


@pytest.mark.parametrize("name", ["cms_hh4b_met_22", "cms_monojet_66", "microboone_nue_26"])
def test_published_simplified_likelihoods_with_epsilon(shared_data, name):
    inputs = json.loads((shared_data / "simplified" / f"{name}.json").read_text())
    plain = gvm.Workspace.simplified(**inputs)
    workspace = plain.with_epsilon({"bkg_model": 0.3})
    model, gaussian = workspace.model(), plain.model()
    data = workspace.data(model)
    fit = gvm.infer.fit(data, model)

    # The likelihood in terms of the yields, so that the covariance's factorisation plays no part.
    counts, background, signal = (np.array(inputs[key]) for key in ("observed", "background", "signal"))
    yields = model.expected_actualdata(fit.bestfit)
    shift = yields - background - fit.bestfit[model.config.poi_index] * signal
    size, k = len(counts), 2 * 0.3**2
    constraint = (size + 1 / k) * np.log1p(k * shift @ np.linalg.solve(inputs["covariance"], shift))
    poisson = 2 * np.sum(yields - special.xlogy(counts, yields) + special.gammaln(counts + 1))
    assert fit.twice_nll == pytest.approx(poisson + constraint + size * np.log(2 * np.pi), abs=1e-6)

    observed, expected = gvm.infer.hypotest(1.0, data, model, return_expected=True)
    assert 0 < observed < 1
    assert expected > gvm.infer.hypotest(1.0, plain.data(gaussian), gaussian, return_expected=True)[1]


def test_files_of_format_1_keep_their_meaning():
    """Never edit these files: every later release must read them so."""
    workspace = gvm.Workspace.load(DATA / "format_1" / "workspace.json")
    model = workspace.model()
    assert model.config.par_names == [
        *("lumi_18", "mu", "btag_16", "btag_17", "stat[0]", "stat[1]", "shape[0]", "shape[1]")
    ]
    pars = [1.02, 1.5, 1, -1, 1.1, 0.9, 0.5, -2]
    counts = stats.poisson(
        [1.5 * 1.02 * 5 + 1.1 * 1.1 * 0.8 * 51, 1.5 * 1.02 * 8 + 0.9 * 1.1 * 0.8 * 18.5]
    ).logpmf([58, 25])
    world = stats.multivariate_normal([1.5, 1.5], [[0.25, 0.05], [0.05, 0.16]]).logpdf([1.2, 0.7])
    # Each term's N, ε and Q, then the determinants and the lumi.
    terms = [(2, 0.2, 4), (1, 0.4, 1), (1, 0.4, 0.25), (2, 0.3, 4.25)]
    constraints = sum((n + 1 / (2 * e**2)) * np.log1p(2 * e**2 * q) for n, e, q in terms)
    constraints += (
        6 * np.log(2 * np.pi) + np.log(0.75 * 0.1**2 * 0.2**2) - 2 * stats.norm(1.02, 0.02).logpdf(1)
    )
    assert model.logpdf(pars, workspace.data(model))[0] == pytest.approx(
        counts.sum() + world - constraints / 2
    )
    bare = workspace.prune(terms=list(terms_of(workspace)), modifiers=["shape"])
    assert twice_nll(bare.with_settings(DATA / "format_1" / "settings.yaml")) == pytest.approx(
        twice_nll(workspace)
    )


def test_a_stock_model_that_holds_arrays_can_be_built():
    stock = pyhf.simplemodels.uncorrelated_background(*np.array([[12.0, 11], [50, 52], [3, 7]]))
    data = [51, 48, *stock.config.auxdata]
    built = gvm.Workspace.build(stock, data)
    assert twice_nll(built) == pytest.approx(-2 * stock.logpdf(point(stock), data)[0])


@pytest.mark.parametrize("options", [{"schema": "workspace.json"}, {"version": "1.0.0"}, {"version": None}])
def test_the_constructor_takes_pyhfs_options(options):
    ours, stock = gvm.Workspace(example(), **options), pyhf.Workspace(example(), **options)
    assert (dict(ours), ours.schema) == (dict(stock), stock.schema)
    extended = ours.with_epsilon({"lumi": 0.3})
    for given in (options, {"version": extended["version"]}):
        assert gvm.Workspace(extended, **given).get_measurement() == stock.get_measurement()


@pytest.mark.parametrize(
    "options", [{"schema": "patchset.json"}, {"schema": "no.json"}, {"version": "9.0.0"}]
)
def test_a_schema_that_pyhf_refuses_is_refused(options):
    with pytest.raises((pyhf.exceptions.SchemaNotFound, pyhf.exceptions.InvalidSpecification)):
        pyhf.Workspace(example(), **options)
    with pytest.raises(gvm.InputError, match=next(iter(options.values()))):
        gvm.Workspace(example(), **options)
    assert dict(gvm.Workspace(example(), validate=False, **options)) == example()
