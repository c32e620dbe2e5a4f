import copy

import numpy as np
import pytest
from workspace_checks import example, hard, terms_of

from pyhf_gvm import InputError
from pyhf_gvm.spec.building import simplified_workspace
from pyhf_gvm.spec.edits import with_correlation, with_covariance, with_epsilon
from pyhf_gvm.spec.operations import renamed
from pyhf_gvm.spec.settings import apply_settings, read_settings
from pyhf_gvm.spec.workspaces import compile_workspace

COVARIANCE = np.array([[25.0, 6, -2, 10], [6, 9, 1, 0], [-2, 1, 4, 3], [10, 0, 3, 100]])
BINS = ["SR[0]", "SR[1]", "SR[2]", "CR[0]"]


def scales(spec):
    """Each scale's number of parameters and its ε."""
    return {term.name: (len(term.indices), term.epsilon) for term in compile_workspace(spec)[0].terms}


def covariance_of_yields(spec, prefix="model"):
    """Found by moving each parameter by one, in the order of BINS."""
    model = compile_workspace(spec)[0]
    steps = np.eye(len(model.init))[[label.startswith(prefix) for label in model.labels]]
    shifts = np.array([model.expected(model.init + step) - model.expected(model.init) for step in steps])
    shifts = shifts[:, [model.bin_labels.index(label) for label in BINS]]
    return shifts.T @ shifts


def with_model(covariance=COVARIANCE, **options):
    return with_covariance(example(), "model", covariance, **{"channels": ["SR", "CR"], **options})


def test_each_match_gets_a_term_and_later_entries_win():
    spec = example()
    patched = with_epsilon(spec, {"JET_*": 0.3, "btag_1?": {"samples": 3}, "JET_scale": np.float32(0.25)})
    assert scales(patched) == {
        "JET_resolution": (1, 0.3),
        "btag_16": (1, 0.5),
        "btag_17": (1, 0.5),
        "JET_scale": (1, 0.25),
    }
    assert spec == example()
    assert with_epsilon(patched, {"*": 0}) == example()


def test_staterror_bins_are_independent_and_a_linearsys_is_dependent():
    spec, each_bin = with_model(), {f"staterror_SR[{i}]": (1, 0.3) for i in range(3)}
    both = {"stat*": 0.3, "model": 0.3}
    assert scales(with_epsilon(spec, both)) == each_bin | {"model": (4, 0.3)}
    assert scales(with_epsilon(spec, both, independent=False)) == {
        "staterror_SR": (3, 0.3),
        "model": (4, 0.3),
    }
    apart = with_epsilon(spec, {"model": {"epsilon": 0, "independent": True}})
    assert scales(with_epsilon(apart, {"model": 0.2})) == {f"model[{i}]": (1, 0.2) for i in range(4)}
    assert scales(with_epsilon(spec, {"staterror_SR[*]": 0.3})) == each_bin


def test_a_component_leaves_its_set_and_can_rejoin_it():
    split = with_epsilon(with_model(), {"model": 0.3, "model[1]": 0.1})
    assert scales(split) == {"model": (3, 0.3), "model[1]": (1, 0.1)}
    assert scales(with_epsilon(split, {"model": 0.2})) == {"model": (4, 0.2)}


def test_a_name_means_itself_whatever_it_holds():
    spec = renamed(example(), modifiers={"btag_16": "b*", "btag_17": "b[1]", "JET_scale": "b?"})
    for name in ("b*", "b[1]", "b?"):
        assert scales(with_epsilon(spec, {name: 0.3})) == {name: (1, 0.3)}


def test_dead_bins_take_no_epsilon():
    model = compile_workspace(with_epsilon(hard("zero_uncertainty_bins"), {"*": 0.3}))[0]
    assert model.fixed.any()
    assert model.terms
    assert not any(model.fixed[term.indices].any() for term in model.terms)


def test_a_wildcard_skips_what_has_no_gaussian_constraint_and_says_so(caplog):
    assert "mu" not in terms_of(with_epsilon(example(), {"*": 0.3}))
    assert "mu (normfactor)" in caplog.text
    with pytest.raises(InputError, match="shapesys, which has a Poisson constraint"):
        with_epsilon(hard("toy_cls_nan"), {"bkg_unc": 0.3})


@pytest.mark.parametrize(
    ("epsilons", "message"),
    [
        ({"mu": 0.3}, "normfactor, which is free"),
        ({"m?": 0.3}, "matches only parameters with no Gaussian constraint"),
        ({"jet_*": 0.3}, 'matches no parameter. Did you mean "JET_'),
        ({"JTE_*": 0.3}, r'Did you mean "JET_\*"'),
        ({"bkg_thoery": 0.3}, 'Did you mean "bkg_theory"'),
        ({"staterror_SR[3]": 0.3}, "matches no parameter"),
        ({"lumi": 30}, '"lumi": .*For 30%, write 0.3'),
        ({"lumi": float("nan")}, "must be a finite number"),
        ({"lumi": {"samples": 1}}, "at least 2"),
        ({"lumi": {"samples": 3, "epsilon": 0.1}}, 'either "epsilon" or "samples"'),
        ({"lumi": {"sample": 3}}, 'Did you mean "samples"'),
        ({1: 0.3}, "not a name"),
        (0.3, "must be a mapping"),
    ],
)
def test_bad_epsilons_are_refused(epsilons, message):
    with pytest.raises(InputError, match=message):
        with_epsilon(example(), epsilons)


def test_a_group_takes_epsilon_by_its_name_or_by_all_its_members():
    grouped = with_correlation(example(), "tagging", ["btag_16", "btag_17"], 0.5)
    for pattern in ("tagging", "tag*", "btag_*"):
        assert terms_of(with_epsilon(grouped, {pattern: 0.2})) == {
            "tagging": terms_of(grouped)["tagging"] | {"epsilon": 0.2}
        }
    with pytest.raises(InputError, match='not the rest of term "tagging"'):
        with_epsilon(grouped, {"btag_16": 0.2})
    with pytest.raises(InputError, match="independent scales need uncorrelated"):
        with_epsilon(grouped, {"tagging": 0.2}, independent=True)


def test_a_new_group_takes_over_its_members_epsilon():
    spec = with_epsilon(example(), {"btag_*": 0.2, "staterror_SR": 0.2, "lumi": 0.1})
    grouped = with_correlation(spec, "group", ["btag_*", "staterror_SR[0]"], 0.5)
    assert scales(grouped) == {
        "group": (3, 0.2),
        "staterror_SR[1]": (1, 0.2),
        "staterror_SR[2]": (1, 0.2),
        "lumi": (1, 0.1),
    }
    assert terms_of(with_correlation(grouped, "group", ["btag_*"], 0.1))["group"]["correlation"] == 0.1
    with pytest.raises(InputError, match=r"epsilon 0\.1 and 0\.2"):
        with_correlation(spec, "group", ["btag_16", "lumi"], 0.5)
    with pytest.raises(InputError, match='already in term "group"'):
        with_correlation(grouped, "other", ["btag_16", "lumi"], 0.5, epsilon=0.1)


@pytest.mark.parametrize(
    ("name", "members", "correlation", "message"),
    [
        ("g", ["btag_*"], 1, "give them the same name"),
        ("g", ["btag_*"], np.eye(3), "must be 2 × 2"),
        ("g", ["btag_*", "lumi"], -0.6, "not positive definite"),
        ("g", ["btag_16"], 0.5, "two or more"),
        ("g", ["btag_16", "btag_16"], 0.5, "one term only, and once"),
        ("lumi", ["btag_*"], 0.5, "outside the group has that name"),
    ],
)
def test_bad_correlations_are_refused(name, members, correlation, message):
    with pytest.raises(InputError, match=message):
        with_correlation(example(), name, members, correlation)


def test_a_covariance_runs_over_the_channels_in_the_order_given():
    np.testing.assert_allclose(covariance_of_yields(with_model()), COVARIANCE, atol=1e-9)
    order = [3, 0, 1, 2]
    turned = with_model(COVARIANCE[np.ix_(order, order)], channels=["CR", "SR"])
    np.testing.assert_allclose(covariance_of_yields(turned), COVARIANCE, atol=1e-9)
    np.testing.assert_allclose(covariance_of_yields(with_model(np.tril(COVARIANCE))), COVARIANCE, atol=1e-9)


def test_labels_that_name_bins_place_the_rows(tmp_path):
    order, labels = [2, 3, 0, 1], ["SR[2]", "CR", "sr[0]", "SR[1]"]
    rows = [
        ",".join([label, *map(str, COVARIANCE[i, order])]) for label, i in zip(labels, order, strict=True)
    ]
    (tmp_path / "matrix.csv").write_text("\n".join(["," + ",".join(labels), *rows]))
    (tmp_path / "settings.yaml").write_text(
        "covariances: [{name: model, covariance: matrix.csv, channels: [SR, CR]}]"
    )
    spec = apply_settings(example(), read_settings(tmp_path / "settings.yaml"))
    np.testing.assert_allclose(covariance_of_yields(spec), COVARIANCE, atol=1e-9)
    with pytest.raises(InputError, match=r"no row for SR\[2\]"):
        with_model(labels=["SR[0]", "SR[1]", "SR[3]", "CR"])


def test_the_rank_counts_in_the_term_and_small_directions_stay_without_epsilon():
    shift = np.array([3.0, 2, 1, 8])
    assert scales(with_model(np.outer(shift, shift), epsilon=0.3)) == {"model": (1, 0.3)}
    covariance = np.outer(shift, shift) + 1e-5 * np.diag(shift**2)
    spec = with_model(covariance, epsilon=0.3)
    assert scales(spec) == {"model": (1, 0.3)}
    np.testing.assert_allclose(covariance_of_yields(spec), covariance, atol=1e-9)


def test_on_a_gaussian_channel_the_negative_part_stays_in_its_covariance():
    indefinite = np.array([[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]]) * 2
    block = {"gaussian_channels": [{"name": "SR", "covariance": (5 * np.eye(3)).tolist()}]}
    spec = with_covariance(example() | {"gvm": block}, "model", indefinite, channels="SR")
    total = covariance_of_yields(spec)[:3, :3] + spec["gvm"]["gaussian_channels"][0]["covariance"]
    np.testing.assert_allclose(total, 5 * np.eye(3) + indefinite, atol=1e-9)
    with pytest.raises(InputError, match="not positive semi-definite"):
        with_model(indefinite, channels="SR")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"channels": None}, "say which channels"),
        ({"channels": ["SR"]}, "4 rows, but its channels have 3 bins"),
        ({"channels": ["SR", "SR"]}, 'named "SR"'),
        ({"sample": "signal"}, 'channel "CR": there is no sample "signal"'),
        ({"covariance": COVARIANCE + np.eye(4, k=1)}, "not symmetric: row 2, column 3"),
        ({"covariance": -COVARIANCE}, "negative"),
        ({"covariance": 0 * COVARIANCE}, "nothing to add"),
        ({"covariance": np.nan * COVARIANCE}, "finite"),
    ],
)
def test_bad_covariances_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        with_model(**options)


def test_a_covariance_needs_a_new_name():
    with pytest.raises(InputError, match='already has a modifier "lumi"'):
        with_covariance(example(), "lumi", [[4]], channels=["CR"])


def test_a_simplified_likelihood_names_a_list_of_the_wrong_length():
    with pytest.raises(InputError, match='"signal" has 1 values for 2 bins'):
        simplified_workspace(
            {"observed": [1, 2], "background": [1, 2], "signal": [1], "covariance": np.eye(2)}
        )


def test_in_settings_an_entrys_own_epsilon_wins_over_the_table():
    settings = {
        "epsilon": {"*": 0.3},
        "correlations": [{"name": "btag", "parameters": ["btag_*"], "correlation": 0.5, "epsilon": 0.1}],
        "covariances": [{"name": "model", "covariance": [[4]], "channels": ["CR"]}],
    }
    before = copy.deepcopy(settings)
    found = scales(apply_settings(example(), settings))
    assert (found["btag"], found["model"], found["lumi"]) == ((2, 0.1), (1, 0.3), (1, 0.3))
    assert settings == before
