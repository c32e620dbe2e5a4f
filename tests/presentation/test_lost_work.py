"""No command writes over what it reads, or loses a result without saying so."""

import contextlib
import io
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from command_line import BACKGROUND, IN_SUBPROCESS, PATCHSET, answer, refusal, saved, succeeds
from workspace_checks import EXAMPLE

from pyhf_gvm.presentation.cli import main

TOOLKIT = """
global: {matrix_dir: sub}
data: {measurements: [{label: a, central: 1, stat_error: 1}, {label: b, central: 2, stat_error: 1}]}
syst: [{name: s, shift: {value: [1, 1], correlation: rho.txt}}]
"""


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(EXAMPLE.parent / "combination", tmp_path, dirs_exist_ok=True)
    for name, file in {"ws.json": EXAMPLE, "bkg.json": BACKGROUND, "set.json": PATCHSET}.items():
        shutil.copy(file, name)
    Path("sub").mkdir()
    Path("sub/rho.txt").write_text("1 0.2\n0.2 1\n")
    Path("cov.csv").write_text("25,6,0\n6,9,1\n0,1,4\n")
    Path("toolkit.yaml").write_text(TOOLKIT)
    correlation = {"name": "b", "parameters": ["btag_16", "btag_17"], "correlation": "rho.txt"}
    saved(Path("sub/settings.json"), {"correlations": [correlation]})
    saved(Path("counts.json"), {"observed": [105, 48, 22], "background": [100, 50, 20], "signal": [5, 10, 8]})
    saved(Path("patch.json"), [])
    Path("soft.json").symlink_to("ws.json")
    Path("soft.png").symlink_to("ws.json")
    Path("here").symlink_to(".")
    os.link("ws.json", "hard.json")


def contents():
    return {file: file.read_bytes() for file in [*Path().glob("*.*"), *Path("sub").iterdir()]}


@pytest.mark.parametrize(
    "command",
    [
        "cls ws.json -o ws.json",
        "cls ws.json -o sub/../ws.json",
        "cls ws.json -o soft.json",
        "cls soft.json -o ws.json",
        "cls ws.json -o hard.json",
        "fit ws.json --plot soft.png",
        "fit ws.json -o p.png --plot p.png",
        "fit ws.json -o p.png --plot here/p.png",
        "cls ws.json -p patch.json -o patch.json",
        "cls ws.json --settings sub/settings.json -o sub/settings.json",
        "cls ws.json --settings sub/settings.json -o sub/rho.txt",
        "cls bkg.json --patchset set.json --patch-name signal_500_0 -o set.json",
        "grid bkg.json set.json -o bkg.json",
        "grid bkg.json set.json --checkpoint set.json",
        "grid bkg.json set.json --checkpoint out.json -o out.json",
        "inspect ws.json -o ws.json",
        "report ws.json -o ws.json",
        "convert table.csv -o table.csv",
        "average table.csv -o jet_scale.csv",
        "average toolkit.yaml -o sub/rho.txt",
        "sort table.csv -o table.csv",
        "patch ws.json --as-patch -o ws.json",
        "patch ws.json --settings sub/settings.json -o sub/settings.json",
        "patch ws.json --settings sub/settings.json -o sub/rho.txt",
        "patch ws.json --covariance m=cov.csv --channel SR -o cov.csv",
        "patch ws.json --correlate b btag_16,btag_17 sub/rho.txt -o sub/rho.txt",
        "build counts.json --covariance cov.csv -o counts.json",
        "build counts.json --covariance cov.csv -o cov.csv",
    ],
)
def test_a_result_never_lands_on_an_input_or_another_result(command):
    before = contents()
    assert "would overwrite" in refusal(*command.split())
    assert contents() == before


@pytest.mark.parametrize(
    "command",
    [
        "patch --epsilon lumi=0.3",
        "sort",
        "prune -c CR",
        "rename -c CR top",
        "export",
        "combine -j outer hard.json",
    ],
)
def test_a_workspace_can_be_edited_in_place(command):
    expected = answer(*command.split(), "ws.json")
    succeeds(*command.split(), "ws.json", "-o", "ws.json")
    assert json.loads(Path("ws.json").read_text()) == expected


def test_toys_can_be_merged_in_place_but_not_replaced_by_a_table():
    for shard in range(2):
        succeeds("toys", "ws.json", "--ntoys", 102, "--shard", f"{shard}/2", "-o", f"{shard}.json")
    assert "would overwrite" in refusal("merge", "0.json", "1.json", "--format", "text", "-o", "1.json")
    succeeds("merge", "0.json", "1.json", "-o", "0.json")
    assert json.loads(Path("0.json").read_text())["numbers"] == list(range(102))


def test_an_earlier_result_is_replaced():
    Path("out.json").write_text("old")
    succeeds("average", "table.csv", "--json", "-o", "out.json")
    assert "observables" in json.loads(Path("out.json").read_text())


def in_shell(command):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    arguments = ["bash", "-c", f'"$@" {command}', "bash", *IN_SUBPROCESS]
    return subprocess.run(arguments, capture_output=True, text=True, env=environment, check=False)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("inspect -o ws.json < ws.json", "standard input: -o ws.json would overwrite"),
        ("fit ws.json --plot p.png > p.png", "standard output and --plot p.png are the same file"),
        ("inspect ws.json >&-", "standard output is closed"),
        pytest.param(
            "inspect ws.json > /dev/full",
            "standard output cannot be written: No space left",
            marks=pytest.mark.skipif(not Path("/dev/full").exists(), reason="only Linux has /dev/full"),
        ),
    ],
)
def test_a_redirection_that_loses_work_is_one_error(command, message):
    done = in_shell(command)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert done.stderr.startswith(f"Error: {message}")


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        done = subprocess.run([*IN_SUBPROCESS, "sort", "ws.json"], stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (1, b"")


def test_standard_output_can_be_redirected_in_python():
    with contextlib.redirect_stdout(io.StringIO()) as captured:
        main(["average", "table.csv"], standalone_mode=False)
    assert captured.getvalue() == succeeds("average", "table.csv").stdout != ""


def test_standard_output_is_utf8_in_any_locale(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "latin-1")
    succeeds("rename", "ws.json", "-c", "CR", "εε", "-o", "ws.json")
    assert "εε".encode() in subprocess.check_output([*IN_SUBPROCESS, "inspect", "ws.json"])
