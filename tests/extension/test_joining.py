"""A join measures one POI in both workspaces, and says what it shares and what it discards."""

import pyhf
import pytest
from command_line import answer, refusal, saved, succeeds

import pyhf_gvm as gvm
from pyhf_gvm.spec.joining import JOINS


def search(channel, poi="mu", measurement="m", *, observed=52, background=50, factors=(), settings=()):
    def sample(name, count, normfactors, *more):
        modifiers = [{"name": each, "type": "normfactor", "data": None} for each in normfactors]
        return {"name": name, "data": [count], "modifiers": [*modifiers, *more]}

    theory = {"name": "theory", "type": "normsys", "data": {"hi": 1.1, "lo": 0.9}}
    samples = [sample("signal", 10, [poi]), sample("background", background, factors, theory)]
    return gvm.Workspace(
        {
            "channels": [{"name": channel, "samples": samples}],
            "observations": [{"name": channel, "data": [observed]}],
            "measurements": [{"name": measurement, "config": {"poi": poi, "parameters": list(settings)}}],
            "version": "1.0.0",
        }
    )


@pytest.mark.parametrize("measurement", ["m", "other"])
@pytest.mark.parametrize("join", JOINS)
def test_differing_pois_are_refused(join, measurement):
    with pytest.raises(gvm.InputError, match=r'"mu_SIG" on the left and "mu_Sig" on the right.*rename.*poi='):
        gvm.Workspace.combine(search("A", "mu_SIG"), search("B", "mu_Sig", measurement), join)


def test_both_ways_out_work_on_the_command_line(tmp_path):
    left = saved(tmp_path / "left.json", search("A", "mu_SIG"))
    right = saved(tmp_path / "right.json", search("B", "mu_Sig", "other"))
    assert "rename -m mu_Sig mu_SIG" in refusal("combine", left, right)
    apart = answer("combine", left, right, "--poi", "mu_Sig")
    assert [each["config"]["poi"] for each in apart["measurements"]] == ["mu_Sig", "mu_Sig"]
    assert set(pyhf.Workspace(apart).model().config.par_names) == {"mu_SIG", "mu_Sig", "theory"}
    assert 'no parameter "mu_sig"' in refusal("combine", left, right, "--poi", "mu_sig")
    succeeds("rename", right, "-m", "mu_Sig", "mu_SIG", "-o", right)
    stock = pyhf.Workspace.combine(search("A", "mu_SIG"), search("B", "mu_SIG", "other"))
    assert answer("combine", left, right) == dict(stock)


def test_a_chosen_poi_leaves_the_other_apart_and_says_so(caplog):
    both = gvm.Workspace.combine(search("A", "x"), search("B", "y"), "outer", poi="y")
    assert both.model().config.poi_name == "y"
    assert caplog.messages == ['The POI is "y". It is not tied to "x".']


def test_the_poi_of_a_background_only_workspace_can_be_renamed():
    left, right = (search(*names).prune(samples=["signal"]) for names in (("A", "x"), ("B", "y")))
    with pytest.raises(gvm.InputError, match="the POI is"):
        gvm.Workspace.combine(left, right, "outer")
    both = gvm.Workspace.combine(left, right.rename(modifiers={"y": "x"}), "outer")
    assert both.get_measurement()["config"]["poi"] == "x"


def test_a_poi_that_both_measure_is_kept_with_a_warning(caplog):
    left, right = search("A", "x"), search("B", "y", "other", factors=["x"])
    assert gvm.Workspace.combine(left, right).get_measurement("m")["config"]["poi"] == "x"
    assert caplog.messages == ['The POIs are "x" and "y". The result has "x".']
    with pytest.raises(gvm.InputError, match="the POI is"):
        gvm.Workspace.combine(left, right, "right outer")


@pytest.mark.parametrize("join", JOINS)
def test_shared_free_parameters_are_listed(join, caplog):
    fixed = [{"name": "scale", "fixed": True}]
    left = search("A", factors=["k_top", "k_W", "k_left", "scale"], settings=fixed)
    right = search("B", measurement="other", factors=["k_top", "k_W", "scale"], settings=fixed)
    gvm.Workspace.combine(left, right, join)
    (message,) = caplog.messages
    assert 'share by name: "k_W", "k_top". ' in message


@pytest.mark.parametrize("join", JOINS[1:])
def test_a_join_that_loses_nothing_is_silent(join, caplog):
    for right in (search("A"), search("B")):
        gvm.Workspace.combine(search("A"), right, join)
    assert caplog.messages == []


@pytest.mark.parametrize(("join", "loser"), [("left outer", "right"), ("right outer", "left")])
@pytest.mark.parametrize(
    ("change", "merge", "lost"),
    [
        (lambda n: search("A", observed=n), False, 'observations: "A"'),
        (lambda n: search("A", background=n), False, 'channels: "A"'),
        (lambda n: search("A", background=n), True, 'samples in channel "A": "background"'),
        (lambda n: search("A").with_epsilon({"theory": n / 100}), False, 'terms: "theory"'),
        (
            lambda n: search("A", settings=[{"name": "mu", "bounds": [[0, n]]}]),
            False,
            'parameter settings in measurement "m": "mu"',
        ),
    ],
)
def test_a_one_sided_join_names_what_it_discards(join, loser, change, merge, lost, caplog):
    gvm.Workspace.combine(change(40), change(60), join, merge)
    assert caplog.messages == [f"The join discards the {loser} workspace's differing {lost}."]


def test_settings_that_the_first_measurement_lacks_are_named(tmp_path):
    left = saved(tmp_path / "left.json", search("A"))
    right = saved(
        tmp_path / "right.json", search("B", "mu", "n", settings=[{"name": "theory", "fixed": True}])
    )
    assert 'settings in measurement "m": "theory"' in succeeds("combine", left, right).stderr
