import csv
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyhf
import pytest
from command_line import (
    BACKGROUND,
    IN_SUBPROCESS,
    PATCHSET,
    PIPELINE,
    SIGNAL,
    answer,
    refusal,
    saved,
    succeeds,
)

import pyhf_gvm as gvm

GRID = ("grid", BACKGROUND, PATCHSET)
TOYS = ("toys", *SIGNAL, "--epsilon", "bkg_theory=0.3", "--ntoys", 300, "--seed", 5)


@pytest.mark.parametrize("epsilon", [(), ("--epsilon", "*=0.3")])
def test_a_published_grid_equals_single_calls(shared_data, epsilon):
    background, patchset = (
        shared_data / "patchset_3l_erjr" / name for name in ("BkgOnly.json", "patchset.json")
    )
    points = answer("grid", background, patchset, *epsilon)["points"]
    assert len(points) == 10
    for point in points:
        single = answer("cls", background, "--patchset", patchset, "--patch-name", point["name"], *epsilon)
        assert (point["observed"], point["expected"]) == (single["CLs_obs"], single["CLs_exp"])


def test_a_grid_of_limits_equals_single_calls():
    options = ("--settings", PIPELINE / "settings.yaml", "--level", 0.1)
    point = answer(*GRID, "--limits", "--jobs", 2, *options)["points"][6]
    single = answer("limit", *SIGNAL, *options)
    assert (point["name"], point["values"]) == (SIGNAL[-1], [500, 0])
    assert (point["observed"], point["expected"]) == (single["observed"], single["expected"])


def test_bad_points_are_reported_and_the_rest_are_computed(tmp_path):
    patchset = json.loads(PATCHSET.read_text())
    patchset["patches"][0]["patch"][0]["path"] = "/channels/9/samples/0"
    patchset["patches"][3]["patch"][0]["value"]["data"] = [1.0]
    result = succeeds("grid", BACKGROUND, saved(tmp_path / "bad.json", patchset))
    points, good = json.loads(result.stdout)["points"], answer(*GRID)["points"]
    assert [i for i in range(len(good)) if points[i] != good[i]] == [0, 3]
    for point in (points[0], points[3]):
        assert point["observed"] is None
        assert f'"{point["name"]}" failed: {point["error"]}' in result.stderr
    stored = saved(tmp_path / "grid.json", json.loads(result.stdout))
    rows = list(csv.DictReader(succeeds("show", stored, "--format", "csv").stdout.splitlines()))
    assert (rows[0]["note"], float(rows[1]["observed"])) == (points[0]["error"], good[1]["observed"])


def test_a_grid_with_no_good_point_fails_and_can_be_corrected(tmp_path):
    output = ("-o", tmp_path / "grid.json")
    assert '"typo" matches no parameter' in refusal(*GRID, *output, "--epsilon", "typo=0.3")
    assert "every point failed" in refusal(*GRID, *output, "--epsilon", "mu*=0.3")
    succeeds(*GRID, *output, "--epsilon", "bkg_theory=0.3")
    assert [path.name for path in tmp_path.iterdir()] == ["grid.json"]


def test_a_killed_grid_resumes_to_the_same_table(tmp_path):
    output, partial = tmp_path / "grid.json", tmp_path / "grid.json.partial"
    command = [*map(str, GRID), "--calctype", "toybased", "--ntoys", "300", "--test-poi", "0.3"]
    with subprocess.Popen([*IN_SUBPROCESS, *command, "-o", output]) as process:
        while process.poll() is None and (not partial.exists() or partial.read_text().count("\n") < 3):
            time.sleep(0.001)
        process.kill()
    assert not output.exists()
    with partial.open("a") as stream:
        stream.write('{"name": "cut sh')
    assert "other inputs, settings" in refusal(*command, "-o", output, "--epsilon", "bkg_theory=0.3")
    assert "Resuming" in succeeds(*command, "-o", output).stderr
    assert json.loads(output.read_text()) == answer(*command)
    assert not partial.exists()


def test_a_checkpoint_is_read_and_guarded(tmp_path):
    checkpoint = tmp_path / "points.jsonl"
    epsilon = {"*": 0.1, "bkg_theory": 0.4}
    first = gvm.infer.grid(BACKGROUND, PATCHSET, epsilon=epsilon, checkpoint=checkpoint)
    checkpoint.write_text(checkpoint.read_text().replace(repr(first.points[4].observed), "0.125"))
    again = gvm.infer.grid(gvm.Workspace.load(BACKGROUND), PATCHSET, epsilon=epsilon, checkpoint=checkpoint)
    assert again.points[4].observed == 0.125
    assert again.points[5:] == first.points[5:]
    patchset = json.loads(PATCHSET.read_text())
    patchset["patches"][0]["patch"][0]["value"]["data"][0] += 1
    for changes in (
        {"epsilon": dict(reversed(epsilon.items()))},
        {"bartlett": "none"},
        {"patchset": patchset},
    ):
        with pytest.raises(gvm.InputError, match="other inputs"):
            gvm.infer.grid(
                BACKGROUND, **{"patchset": PATCHSET, "epsilon": epsilon} | changes, checkpoint=checkpoint
            )
    checkpoint.write_text(checkpoint.read_text().replace("0.125,", "oops,"))
    with pytest.raises(gvm.InputError, match="line 6 is damaged"):
        gvm.infer.grid(BACKGROUND, PATCHSET, epsilon=epsilon, checkpoint=checkpoint)


def test_another_file_is_not_overwritten_as_a_checkpoint(tmp_path):
    notes = saved(tmp_path / "notes.json", {"keep": "me"})
    assert "not a grid's checkpoint" in refusal(*GRID, "--checkpoint", notes)
    assert json.loads(notes.read_text()) == {"keep": "me"}


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    files = [tmp_path_factory.mktemp("toys") / f"{i}.json" for i in range(4)]
    for i, file in enumerate(files):
        succeeds(*TOYS, "--shard", f"{i}/4", "-o", file)
    return files


def test_merged_shards_are_the_whole_run(shards):
    whole, merged = answer(*TOYS), answer("merge", *reversed(shards))
    assert merged.pop("provenance")["seed"] == whole.pop("provenance")["seed"] == 5
    assert merged == whole
    assert whole["result"]["CLs_obs"] == answer("cls", *TOYS[1:], "--calctype", "toybased")["CLs_obs"]


def test_merging_refuses_duplicates_and_other_models_and_notices_gaps(shards, tmp_path):
    assert "duplicate" in refusal("merge", *shards, shards[1])
    other = tmp_path / "other.json"
    succeeds(*TOYS, "--epsilon", "JET_scale=0.2", "--shard", "1/4", "-o", other)
    message = refusal("merge", shards[0], other)
    assert "another model" in message
    assert "other.json" in message
    assert "200 of the run's 300" in succeeds("merge", *shards[:2]).stderr


@pytest.mark.parametrize(
    "damage",
    [
        {"format": 1},
        {"tested": [1.0]},
        {"tested": ["a"] * 100},
        {"numbers": [0] * 100},
        {"ntoys": 3},
        {"seed": "x"},
    ],
)
def test_a_damaged_toy_file_is_refused_by_name(shards, tmp_path, damage):
    damaged = saved(tmp_path / "damaged.json", json.loads(shards[0].read_text()) | damage)
    message = refusal("merge", damaged)
    assert "damaged.json" in message
    assert next(iter(damage)) in message


def test_failed_fits_survive_a_toy_file(shards, tmp_path):
    toys = gvm.infer.read_toys(shards[0])
    toys.tested[3] = np.nan
    gvm.infer.write_toys(tmp_path / "toys.json", toys)
    np.testing.assert_array_equal(gvm.infer.read_toys(tmp_path / "toys.json").tested, toys.tested)
    assert answer("merge", tmp_path / "toys.json")["result"]["toys"]["failed"] == 1


def test_the_example_pipeline_runs(tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    if not (snakemake := shutil.which("snakemake", path=path)):
        pytest.skip("snakemake is not installed")
    folder = shutil.copytree(PIPELINE, tmp_path / "pipeline", ignore=shutil.ignore_patterns("results", ".*"))
    environment = os.environ | {"PATH": path, "XDG_CACHE_HOME": str(tmp_path)}
    subprocess.run(
        [snakemake, "--cores", "2", "results/gvm.png", "results/quoted.json"],
        cwd=folder,
        env=environment,
        check=True,
    )
    expected = answer(*GRID, "--settings", PIPELINE / "settings.yaml")["points"]
    assert json.loads((folder / "results" / "gvm.json").read_text())["points"] == expected
    assert (folder / "results" / "gvm.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "option",
    [
        {"bartlet": "none"},
        {"bartlett": "non"},
        {"calctype": "toys"},
        {"test_stat": "q0", "quantity": "limit"},
        {"level": 5},
        {"ntoys": 0},
        {"executor": "nonsense"},
        {"measurement": "nonsense"},
        {"poi": "nonsense"},
        {"epsilon": {"nonsense": 0.3}},
    ],
)
def test_a_mistyped_option_stops_a_grid_before_it_starts(option, tmp_path):
    with pytest.raises((TypeError, gvm.InputError)) as refused:
        gvm.infer.grid(BACKGROUND, PATCHSET, checkpoint=tmp_path / "points", **option)
    assert "every point" not in str(refused.value)
    assert not (tmp_path / "points").exists()


def test_a_grid_keeps_a_point_whose_band_has_no_end(tmp_path):
    signals = json.loads(PATCHSET.read_text())
    signals["patches"] = signals["patches"][:2]
    heavy = {"name": "heavy", "type": "normsys", "data": {"hi": 1.1, "lo": 0.9}}
    signals["patches"][0]["patch"][0]["value"]["modifiers"].append(heavy)
    options = {
        "quantity": "limit",
        "epsilon": {"*": 1.0},
        "bartlett": "conditional",
        "checkpoint": tmp_path / "points",
    }
    first, resumed = (gvm.infer.grid(BACKGROUND, pyhf.PatchSet(signals), **options) for _ in range(2))
    assert (first.failed, first.points[0].expected[4], resumed) == ([], np.inf, first)
    assert any("no end" in doubt for doubt in first.doubts)
    stored, patchset = tmp_path / "grid.json", saved(tmp_path / "signals.json", signals)
    succeeds(
        "grid",
        BACKGROUND,
        patchset,
        "--limits",
        "--epsilon",
        "*=1",
        "--bartlett",
        "conditional",
        "-o",
        stored,
    )
    assert gvm.infer.read_grid(stored) == first
    assert "inf" in succeeds("show", stored, "--plot", tmp_path / "grid.png").stdout


def test_stored_files_that_name_the_former_marginal_recipe_open(tmp_path):
    for name, read in (("toys.json", gvm.infer.read_toys), ("grid.json", gvm.infer.read_grid)):
        text = (Path(__file__).parents[1] / "data" / "format_1" / name).read_text()
        (tmp_path / name).write_text(text.replace('"conditional"', '"marginal"'))
        assert read(tmp_path / name).bartlett == "marginal"


def test_files_that_release_0_1_0_stored_open_whole():
    folder = Path(__file__).parents[1] / "data" / "format_1"
    toys, grid = (json.loads((folder / name).read_text()) for name in ("toys.json", "grid.json"))
    toy_set = gvm.infer.read_toys(folder / "toys.json")
    assert (toy_set.tested.tolist(), toy_set.doubts) == (toys["tested"], [])
    assert gvm.infer.toy_result(toy_set).cls == pytest.approx(toys["result"]["CLs_obs"])
    points = gvm.infer.read_grid(folder / "grid.json").points
    assert [list(point.expected) for point in points] == [point["expected"] for point in grid["points"]]
    average = gvm.Combination.load(folder / "combination.json").average(bartlett="conditional")
    assert average.observables["mu"].intervals[0] == pytest.approx((10.15822, 11.93705), abs=1e-4)
