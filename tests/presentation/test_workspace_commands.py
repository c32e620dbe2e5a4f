import json
import subprocess
import sys

import pytest
from click.testing import CliRunner
from pyhf.cli import cli as stock_main
from workspace_checks import DATA, EXAMPLE, example, terms_of

import pyhf_gvm as gvm
from pyhf_gvm.presentation.cli import main


def run(*arguments, stdin=None, command=main):
    result = CliRunner().invoke(command, list(map(str, arguments)), input=stdin, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cov.csv").write_text("25,6,0\n6,9,1\n0,1,4\n")
    (tmp_path / "rho.txt").write_text("1 0.2\n0.2 1\n")
    (tmp_path / "settings.yaml").write_text("epsilon:\n  lumi: 1e-1\n")


def test_patch_does_what_the_python_calls_do():
    options = [
        *("--settings", "settings.yaml", "--covariance", "model=cov.csv", "--channel", "SR"),
        *(
            "--correlate",
            "btag",
            "btag_16, btag_17",
            "-0.5",
            "--correlate",
            "jets",
            "JET_scale,JET_resolution",
            "rho.txt",
        ),
        *("--epsilon", "btag=0.2", "--epsilon", "model=0.3", "--epsilon-from-samples", "bkg_theory=3"),
    ]
    expected = (
        gvm.Workspace(example())
        .with_settings("settings.yaml")
        .with_covariance("model", "cov.csv", channels=["SR"], sample="background", epsilon=0.3)
        .with_correlation("btag", ["btag_16", "btag_17"], -0.5, epsilon=0.2)
        .with_correlation("jets", ["JET_scale", "JET_resolution"], [[1, 0.2], [0.2, 1]])
        .with_epsilon({"bkg_theory": 0.5})
    )
    patched = json.loads(run("patch", EXAMPLE, *options))
    assert terms_of(patched) == terms_of(expected)
    assert patched["channels"] == expected["channels"]
    run("patch", EXAMPLE, *options, "--as-patch", "-o", "changes.json")
    assert json.loads(run("patch", "-p", "changes.json", stdin=EXAMPLE.read_text())) == patched


def test_patch_piped_into_cls_is_cls_with_epsilon():
    piped = run("cls", stdin=run("patch", EXAMPLE, "--epsilon", "*=0.3"))
    assert json.loads(piped)["CLs_obs"] == json.loads(run("cls", EXAMPLE, "--epsilon", "*=0.3"))["CLs_obs"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["prune", "-c", "CR", "-m", "btag_16", "-t", "staterror", "-s", "signal"],
        ["rename", "-c", "CR", "top", "-m", "mu", "k", "-s", "signal", "s", "--measurement", "search", "m"],
        ["sort"],
        ["combine", "-j", "outer", "--merge-channels", EXAMPLE],
    ],
)
def test_commands_that_pyhf_has_give_its_output(arguments):
    assert json.loads(run(*arguments, EXAMPLE)) == json.loads(run(*arguments, EXAMPLE, command=stock_main))


def test_inspect_has_pyhfs_keys_and_shows_terms(tmp_path):
    run("inspect", EXAMPLE, "--output-file", "stock.json", command=stock_main)
    text = run("inspect", EXAMPLE, "--epsilon", "stat*=0.3", "--output-file", "ours.json")
    stock, ours = (json.loads((tmp_path / name).read_text()) for name in ("stock.json", "ours.json"))
    assert {key: ours[key] for key in stock} == stock
    assert "staterror_SR 3 0.3 one each" in " ".join(text.split())
    assert "Gaussian" in run("inspect", DATA / "format_1" / "workspace.json")


def test_combine_correlates_two_lumis():
    files = [DATA / "hard_workspaces" / f"{name}.json" for name in ("build_loses_lumi", "other_lumi")]
    both = json.loads(run("combine", *files, "-j", "outer", "--correlate", "lumi=0.4"))
    assert terms_of(both) == {
        "lumi": {"name": "lumi", "parameters": ["lumi_1", "lumi_2"], "correlation": 0.4}
    }


def test_a_built_workspace_exports_to_stock_pyhf():
    counts = "observed: [105, 48, 22]\nbackground: [100, 50, 20]\nsignal: [5, 10, 8]"
    built = run("build", "--covariance", "cov.csv", stdin=counts)
    stock = json.loads(run("cls", stdin=run("export", stdin=built), command=stock_main))
    assert json.loads(run("cls", stdin=built))["CLs_obs"] == pytest.approx(stock["CLs_obs"], rel=2e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["export", "--epsilon", "lumi=0.3"], "would lose the errors on the errors of lumi"),
        (["patch", "--epsilon", "JES*=0.3"], "matches no parameter"),
        (["patch", "--covariance", "cov.csv"], 'cov.csv: covariance "bkg_model": say which channels'),
        (["patch", "--sample", "background"], "go with --covariance"),
        (["patch", "--correlate", "g", "btag_*", "0,5"], "is not a number"),
        (["prune", "--term", "btag"], 'workspace.json: there is no term "btag"'),
        (["build"], "unknown key"),
    ],
)
def test_a_refusal_is_one_message_and_leaves_the_old_file(arguments, message, tmp_path):
    (tmp_path / "out.json").write_text("old")
    result = CliRunner().invoke(main, [*arguments, str(EXAMPLE), "-o", "out.json"], catch_exceptions=False)
    assert result.exit_code != 0
    assert message in result.stderr
    assert (tmp_path / "out.json").read_text() == "old"


def test_patching_loads_neither_pyhf_nor_jsonschema():
    script = (
        "import sys; from pyhf_gvm.presentation.cli import main; main(standalone_mode=False); "
        "sys.exit(bool({'pyhf', 'jsonschema'} & sys.modules.keys()))"
    )
    arguments = ["patch", str(EXAMPLE), "--settings", "settings.yaml", "-o", "out.json"]
    assert subprocess.run([sys.executable, "-c", script, *arguments], check=False).returncode == 0
