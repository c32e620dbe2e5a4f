import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyhf
import pytest
from click.testing import CliRunner
from command_line import (
    BACKGROUND,
    PATCHSET,
    SIGNAL,
    answer,
    invoke,
    refusal,
    saved,
    signal_workspace,
    succeeds,
)
from models import FAULTS
from pyhf.cli import cli as pyhf_cli
from scipy import stats

import pyhf_gvm as gvm
from pyhf_gvm.presentation.cli import main

HARD = Path(__file__).parents[1] / "data" / "hard_workspaces"
TWO_MEASUREMENTS = {
    "measurements": [{"name": "a", "value": 10.0}, {"name": "b", "value": 13.0}],
    "sources": [{"name": "stat", "shifts": [1.0, 1.0]}, {"name": "theory", "shifts": [1.0, 1.0]}],
}


@pytest.fixture
def workspace(tmp_path):
    return saved(tmp_path / "workspace.json", signal_workspace())


@pytest.fixture
def combination(tmp_path):
    return saved(tmp_path / "combination.json", TWO_MEASUREMENTS)


def from_pyhf(*arguments):
    backend = pyhf.get_backend()
    try:
        options = [*map(str, arguments), "--optconf", "tolerance=1.0e-12"]
        return json.loads(CliRunner().invoke(pyhf_cli, options, catch_exceptions=False).stdout)
    finally:
        pyhf.set_backend(*backend)


@pytest.mark.parametrize("command", ["fit", "cls"])
def test_every_option_of_pyhf_is_accepted(command):
    ours = {flag: option for option in main.get_command(None, command).params for flag in option.opts}
    for theirs in pyhf_cli.commands[command].params[1:]:
        for flag in theirs.opts:
            assert set(getattr(theirs.type, "choices", ())) <= set(getattr(ours[flag].type, "choices", ()))


def test_fit_gives_what_pyhf_gives(workspace):
    theirs = from_pyhf("fit", workspace, "--value")
    for optimizer in ("scipy", "minuit"):
        ours = answer("fit", workspace, "--value", "--backend", "jax", "--optimizer", optimizer)
        assert ours["twice_nll"] == pytest.approx(theirs["twice_nll"], abs=1e-4)
        assert ours["mle_parameters"].keys() == theirs["mle_parameters"].keys()
        for name, values in theirs["mle_parameters"].items():
            assert ours["mle_parameters"][name] == pytest.approx(values, abs=5e-3)


def test_cls_with_a_patch_gives_what_pyhf_gives(tmp_path):
    patch = saved(tmp_path / "patch.json", json.loads(PATCHSET.read_text())["patches"][6]["patch"])
    options = ("-p", patch, "--test-poi", 1.2, "--measurement", "search")
    theirs, ours = (
        from_pyhf("cls", BACKGROUND, *options),
        answer("cls", *options, stdin=BACKGROUND.read_text()),
    )
    assert [ours["CLs_obs"], *ours["CLs_exp"]] == pytest.approx(
        [theirs["CLs_obs"], *theirs["CLs_exp"]], rel=1e-3
    )


def test_patches_come_first_then_settings_then_epsilon(tmp_path):
    modifier = {"name": "signal_theory", "type": "normsys", "data": {"hi": 1.1, "lo": 0.9}}
    patch = [{"op": "add", "path": "/channels/1/samples/1/modifiers/-", "value": modifier}]
    settings = saved(tmp_path / "settings.json", {"epsilon": {"*_theory": 0.2}})
    options = ("--epsilon", "bkg_theory=0.4", "--settings", settings, "-p", saved(tmp_path / "p.json", patch))
    terms = answer("fit", *SIGNAL, *options)["terms"]
    assert {term["name"]: term["epsilon"] for term in terms} == {"signal_theory": 0.2, "bkg_theory": 0.4}


def test_a_patched_workspace_piped_in_gives_the_same_cls(workspace):
    piped = answer("cls", stdin=succeeds("patch", workspace, "--epsilon", "*=0.3").stdout)
    assert piped["CLs_obs"] == answer("cls", *SIGNAL, "--epsilon", "*=0.3")["CLs_obs"]
    assert piped["bartlett_factor"] > 1


def test_a_result_says_where_it_came_from(workspace):
    record = answer("cls", workspace, "--epsilon", "JET_*=0.3", "--seed", 7)["provenance"]
    sha256 = pyhf.utils.digest(signal_workspace())
    assert record["inputs"] == [{"role": "workspace", "file": str(workspace), "sha256": sha256}]
    assert (record["command"], record["seed"], record["settings"]["epsilon"]) == ("cls", 7, {"JET_*": 0.3})
    assert record["versions"]["pyhf"] == pyhf.__version__


def test_cls_at_the_limit_is_the_level(workspace):
    options = (workspace, "--epsilon", "bkg_theory=0.4")
    limit = answer("limit", *options, "--level", 0.1)
    assert answer("cls", *options, "--test-poi", limit["observed"])["CLs_obs"] == pytest.approx(0.1, rel=2e-3)
    median = answer("cls", *options, "--test-poi", limit["expected"][2])["CLs_exp"][2]
    assert median == pytest.approx(0.1, rel=2e-3)


def test_the_limit_goes_past_the_default_bound():
    assert answer("limit", HARD / "limit_beyond_poi_bound.json")["observed"] == pytest.approx(26.38, abs=0.02)


def test_significance_agrees_with_pyhf(workspace):
    model = pyhf.Workspace(signal_workspace()).model()
    p_value = pyhf.infer.hypotest(0, pyhf.Workspace(signal_workspace()).data(model), model, test_stat="q0")
    assert answer("significance", workspace)["observed"] == pytest.approx(stats.norm.isf(p_value), abs=2e-3)


def test_a_combination_gives_the_closed_forms(combination):
    # Two measurements with variance 2 each: the mean is 11.5 ± 1, and χ² is 3² / 4.
    interval = answer("interval", combination, "--cl", 0.95)
    assert interval["pieces"] == [pytest.approx([11.5 - 1.959964, 11.5 + 1.959964], abs=1e-4)]
    name = interval["parameter"]
    assert answer("gof", combination)["p_value"] == pytest.approx(stats.chi2.sf(9 / 4, 1))
    assert answer("joint", combination, "--at", f"{name}=13.5")["statistic"] == pytest.approx(4)
    scan = answer("profile", combination, "--parameter", f"{name}=9.5:13.5", "--points", 5)
    assert scan["corrected"] == pytest.approx([4, 1, 0, 1, 4], abs=1e-6)
    assert answer("impacts", combination, "--group", "all=theory")["groups"]["all"] == pytest.approx(0.5**0.5)
    assert "theory" in [row["name"] for row in answer("sensitivity", combination)["rows"]]


def test_epsilon_reaches_a_combination_from_the_option_and_from_settings(combination, tmp_path):
    expected = gvm.Combination(TWO_MEASUREMENTS).with_epsilon({"theory": 0.4}).average().goodness_of_fit
    settings = saved(tmp_path / "settings.json", {"epsilon": {"theory": 0.4}})
    for option in (("--epsilon", "theory=0.4"), ("--settings", settings)):
        assert answer("gof", combination, *option)["p_value"] == pytest.approx(expected.p_value)
    assert "convert" in refusal("gof", combination, "--measurement", "m")


def test_coverage_of_a_gaussian_average_is_nominal(combination):
    (row,) = answer("coverage", combination, "--ntoys", 1000, "--bartlett", "none")["rows"]
    for rate in (*row["intervals"], row["fit_test"]):
        assert abs(rate["measured"] - rate["nominal"]) < 4 * rate["error"]


def test_a_plane_has_an_axis_for_each_parameter(workspace):
    scan = answer("profile", workspace, "--parameter", "mu=0:1", "--parameter", "bkg_theory", "--points", 5)
    assert scan["values"][0] == [0, 0.25, 0.5, 0.75, 1]
    assert np.shape(scan["raw"]) == (5, 5)


def test_tables_hold_the_numbers_of_the_json(workspace):
    result = answer("cls", workspace)
    _, row = csv.reader(io.StringIO(succeeds("cls", workspace, "--format", "csv").stdout))
    assert list(map(float, row)) == [result["CLs_obs"], *result["CLs_exp"]]
    for table_format in ("text", "markdown", "latex"):
        assert f"{result['CLs_obs']:.4g}" in succeeds("cls", workspace, "--format", table_format).stdout


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (["fit"], "fitted / nominal width"),
        (["interval"], "68.27% confidence set"),
        (["profile", "--points", 3], "corrected"),
        (["impacts", "--group", "jets=JET_*"], "jets"),
        (["sensitivity"], "bkg_theory"),
        (["limit"], "expected +2σ"),
        (["significance"], "p-value"),
        (["gof"], "ndof"),
        (["toys", "--ntoys", 50], "Monte Carlo error"),
        (["coverage", "--ntoys", 50], "interval covers"),
    ],
)
def test_every_command_has_a_table(workspace, command, expected):
    assert expected in succeeds(*command, workspace, "--epsilon", "JET_scale=0.3", "--format", "text").stdout


@pytest.mark.parametrize(
    "command",
    ["fit", "cls", "limit", "significance", "interval", "profile", "gof", "impacts", "sensitivity", "toys"],
)
def test_a_doubt_is_on_standard_error_and_in_the_json(command, tmp_path):
    spec = json.loads((HARD / "np_bound_clips_pull.json").read_text())
    spec["measurements"][0]["config"]["parameters"] = [{"name": "xsec", "bounds": [[-5, 5]]}]
    arguments = (command, saved(tmp_path / "bounded.json", spec), *["--ntoys", 20] * (command == "toys"))
    result, doubt = succeeds(*arguments), "A fit stopped at a bound: xsec = 5."
    assert doubt in json.loads(result.stdout)["doubts"]
    assert result.stderr.count(f"Warning: {doubt}\n") == 1
    assert succeeds("--quiet", *arguments).stderr == ""


def test_interval_takes_several_parameters(workspace):
    names = ("bkg_theory", "JET_scale")
    found = answer("interval", workspace, "--parameter", names[0], "--parameter", names[1])["intervals"]
    alone = [answer("interval", workspace, "--parameter", name) for name in names]
    assert [each["pieces"] for each in found] == [each["pieces"] for each in alone]
    assert "takes one" in refusal("coverage", workspace, "--parameter", names[0], "--parameter", names[1])


def test_toy_results_give_their_error_and_mark_their_bounds(tmp_path):
    plot = tmp_path / "limit.png"
    limit = answer("limit", FAULTS / "deficit.json", "--calctype", "toybased", "--plot", plot)
    assert limit["observed"] == pytest.approx(3.552, abs=3 * limit["observed_error"])
    assert limit["observed_error"] < 0.02 * limit["observed"]
    assert plot.exists()
    assert answer("cls", FAULTS / "strong_signal.json", "--calctype", "toybased", "--test-poi", 2)[
        "is_upper_bound"
    ][0]


def test_toys_give_an_interval_and_a_far_significance():
    interval = answer("interval", FAULTS / "deficit.json", "--calctype", "toybased", "--cl", 0.9)
    assert interval["half_width_error"] < 0.01 * interval["pieces"][0][1] / 2
    assert interval["toys"]["seed"] == 0
    significance = answer("significance", FAULTS / "strong_signal.json", "--calctype", "toybased")
    assert (significance["expected"], significance["expected_is_bound"]) == (pytest.approx(5, abs=0.1), False)


def test_an_infinite_uncertainty_is_null(tmp_path):
    spec = signal_workspace()
    idle = {
        "name": "idle",
        "data": [0.0],
        "modifiers": [{"name": "idle", "type": "normfactor", "data": None}],
    }
    spec["channels"][0]["samples"].append(idle)
    assert answer("fit", saved(tmp_path / "idle.json", spec))["uncertainties"]["idle"] == [None]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["cls", "missing.json"], "missing.json"),
        (["cls", PATCHSET], "patchset.json: this is not a workspace"),
        (["cls", BACKGROUND], 'BkgOnly.json: parameter of interest: there is no parameter "mu"'),
        (["fit", HARD / "empty_bin_with_data.json"], "empty_bin_with_data.json: "),
        (["cls", *SIGNAL, "--epsilon", "JET_scal=0.3"], 'Did you mean "JET_scale"'),
        (["cls", *SIGNAL, "--epsilon", "JET_scale=30"], "write 0.3"),
        (["cls", *SIGNAL, "--epsilon", "JET_scale=0,3"], "not a number"),
        (["cls", *SIGNAL, "--epsilon", "0.3"], "NAME=VALUE"),
        (["cls", *SIGNAL, "--test-poi", "nan"], "not a number"),
        (["cls", *SIGNAL[:-1], "signal_500"], "patchset.json: there is no patch"),
        (["cls", *SIGNAL[:-2]], "go together"),
        (["cls", HARD / "other_lumi.json", *SIGNAL[1:]], "digest does not match"),
        (["cls", "-p", "-"], "standard input"),
        (["cls", *SIGNAL, "-o", "no/folder.json"], "no folder"),
        (["cls", *SIGNAL, "--jobs", 2, "--scheduler", "x"], "not both"),
        (["interval", *SIGNAL, "--cl", 95], "write 0.95"),
        (["limit", *SIGNAL, "--plot", "band.doc"], ".png"),
        (["profile", *SIGNAL, "--parameter", "mu=2:1"], "low to high"),
        (["toys", *SIGNAL, "--shard", "3/3"], "0/10 to 9/10"),
    ],
)
def test_bad_input_gets_one_message(arguments, expected):
    assert expected in refusal(*arguments)


def test_the_output_file_is_replaced_only_by_a_result(workspace, tmp_path):
    output = tmp_path / "result.json"
    assert succeeds("cls", workspace, "--output-file", output).stdout == ""
    before = output.read_text()
    assert json.loads(before)["CLs_obs"] == answer("cls", workspace)["CLs_obs"]
    assert invoke("cls", workspace, "--output-file", output, "--poi", "nothing").exit_code == 1
    assert output.read_text() == before


def test_cls_imports_nothing_slow(workspace):
    script = (
        "import sys; from pyhf_gvm.presentation.cli import main; main(standalone_mode=False);"
        "print(*sys.modules, file=sys.stderr)"
    )
    command = [sys.executable, "-c", script, "cls", workspace, "--epsilon", "*=0.3"]
    loaded = set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())
    assert "pyhf_gvm.infer" in loaded
    assert not loaded & {"pyhf", "matplotlib", "dask", "distributed", "scipy.stats", "scipy.optimize", "jax"}
