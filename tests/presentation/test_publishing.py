"""Cross sections, contours, HEPData, and the two worked examples."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import yaml
from command_line import (
    BACKGROUND,
    PATCHSET,
    PIPELINE,
    SIGNAL,
    answer,
    awkward_workspace,
    refusal,
    saved,
    succeeds,
)

import pyhf_gvm as gvm
from pyhf_gvm.results.grids import Grid, GridPoint

pytest.importorskip("matplotlib")
SETTINGS = PIPELINE.parent / "search" / "settings.yaml"


def validated(**where):
    validator = pytest.importorskip("hepdata_validator.full_submission_validator").FullSubmissionValidator()
    assert validator.validate(**{key: str(path) for key, path in where.items()}), {
        file: [each.message for each in messages] for file, messages in validator.get_messages().items()
    }


def test_theory_lines_are_the_tests_of_a_scaled_signal():
    grid = gvm.infer.grid(BACKGROUND, PATCHSET, settings=SETTINGS)
    (point,) = (each for each in grid.points if each.name == "signal_500_0")
    assert point.cross_section == pytest.approx(73 * (20 / 73) ** (1 / 3))
    relative = 2 / 3 * 6 / 73 + 1 / 3 * 2 / 20
    expected = [answer("cls", *SIGNAL, "--test-poi", 1 + sign * relative)["CLs_obs"] for sign in (-1, 1)]
    assert point.theory == pytest.approx(expected)


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ([{"m_parent": 300, "value": 1}, {"m_parent": 500, "value": 1}], "there is none for m_parent = 600"),
        ([{"mass": 300, "value": 1}], 'there is no coordinate "mass"'),
        ([{"m_parent": 300, "value": 1, "uncertainty": 7}], "not in percent"),
    ],
)
def test_cross_sections_that_do_not_fit_are_refused_before_the_work(points, message):
    with pytest.raises(gvm.InputError, match=message):
        gvm.infer.grid(BACKGROUND, PATCHSET, settings={"cross_sections": {"unit": "fb", "points": points}})


def test_contours_lie_where_the_limit_is_one():
    def point(x, y):
        limit = np.exp(x + 2 * y - 4.5)
        return GridPoint(f"{x} {y}", (x, y), limit, tuple(limit * np.exp([-1, -0.5, 0.25, 0.5, 1])))

    grid = Grid(
        "limit", ("x", "y"), tuple(point(x, y) for x in range(5) for y in range(4)), 1.0, 0.05, "none"
    )
    for name, height in (("observed", 4.5), ("expected", 4.25), ("expected −2σ", 5.5)):
        (line,) = gvm.plot.contours(grid).lines[name]
        assert line @ [1, 2] == pytest.approx(height)


def test_a_submission_holds_the_results_and_no_blind_count(tmp_path):
    files = [tmp_path / name for name in ("grid.json", "yields.json", "prefit.json")]
    succeeds("grid", BACKGROUND, PATCHSET, "--limits", "--settings", SETTINGS, "-o", files[0])
    awkward = saved(tmp_path / "ws.json", awkward_workspace())
    for file, options in zip(files[1:], ([], ["--prefit"]), strict=True):
        succeeds("yields", awkward, "--mask", "SR[2]", *options, "-o", file)
    succeeds("hepdata", *files, files[0], "--settings", SETTINGS, "-o", tmp_path / "out")
    validated(directory=tmp_path / "out")
    (table,) = (
        yaml.safe_load(each.read_text()) for each in (tmp_path / "out").glob("*post_fit_yields_in_sr.yaml")
    )
    data, total, *_ = (
        [each["value"] for each in column["values"]] for column in table["dependent_variables"]
    )
    assert data == [124, 54, "-"]
    assert total == pytest.approx(answer("show", files[1], "--json")["channels"]["SR"]["total"])
    assert table["independent_variables"][0]["values"][2] == {"low": 400, "high": 600}
    assert "not empty" in refusal("hepdata", files[0], "-o", tmp_path / "out")
    assert "pyhf-gvm grid" in refusal("hepdata", awkward, "-o", tmp_path / "other.zip")
    assert answer("show", files[0], "--contours", "--json")["lines"]["observed"]


@pytest.mark.parametrize(
    ("command", "figures", "printed"),
    [
        ([sys.executable, "measurement/analysis.py"], 9, "5σ at 0.10"),
        (["bash", "search/analysis.sh"], 6, "Model-independent"),
    ],
)
def test_a_worked_example_runs_to_its_figures(command, figures, printed, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [*command, tmp_path],
        cwd=PIPELINE.parent,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, printed in done.stdout) == (0, True), done.stderr
    assert len(list(tmp_path.glob("*.png"))) == figures
    assert "submission.yaml" in zipfile.ZipFile(tmp_path / "hepdata.zip").namelist()
    validated(archive=tmp_path / "hepdata.zip")
