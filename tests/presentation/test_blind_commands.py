"""Nothing that a blinded command writes may depend on the blinded counts."""

import json
import re

import pyhf
import pytest
from command_line import (
    BACKGROUND,
    PATCHSET,
    answer,
    awkward_combination,
    refusal,
    saved,
    signal_workspace,
    succeeds,
)
from models import MEASUREMENT

pytest.importorskip("matplotlib")
DRAWN = [
    "fit",
    "interval",
    "profile --points 5",
    "yields --covariance",
    "split",
    "impacts",
    "breakdown",
    "sensitivity",
    "limit",
]
DRAWN += ["scan --source btag --target significance --values 0,0.5"]
OTHERS = [
    "cls",
    "significance",
    "gof",
    "joint --at mu=1",
    "toys --ntoys 100",
    "coverage --ntoys 20",
    "regions",
    "inspect",
    "report",
]


def outputs(folder, documents, words, plot):
    """Of the same command on each document, with the digests taken out."""
    for document in documents:
        file, picture = saved(folder / "input.json", document), folder / "plot.png"
        done = succeeds(words[0], file, *words[1:], *(["--plot", picture] if plot else []))
        text = re.sub(r'"sha256": "\w+"|sha256&quot;: &quot;\w+|base64,[^"]+', "", done.stdout)
        yield text, done.stderr, picture.read_bytes() if plot else None


def with_other_counts(spec, channels):
    changed = [
        each | {"data": [3 * n + 1 for n in each["data"]]} if each["name"] in channels else each
        for each in spec["observations"]
    ]
    return spec | {"observations": changed}


@pytest.mark.parametrize(
    ("blinding", "hidden"),
    [
        ("--asimov 1", ["CR", "SR_electron", "SR_muon"]),
        ("--asimov 0.5 --asimov-fit CR", ["SR_electron", "SR_muon"]),
        ("--mask SR_muon", ["SR_muon"]),
    ],
)
@pytest.mark.parametrize("command", DRAWN + OTHERS)
def test_no_output_depends_on_a_blinded_count(command, blinding, hidden, tmp_path):
    if "--mask" in blinding:
        command = {"split": "split --by a=CR --by b=SR_e*", "regions": "regions --region SR_e*"}.get(
            command, command
        )
    spec, words = json.loads(MEASUREMENT.read_text()), f"{command} {blinding} --epsilon rare*=0.5".split()
    first, second = outputs(tmp_path, [spec, with_other_counts(spec, hidden)], words, command in DRAWN)
    assert first == second


def test_the_comparison_sees_counts_that_are_not_blinded(tmp_path):
    spec = json.loads(MEASUREMENT.read_text())
    first, second = outputs(
        tmp_path, [spec, with_other_counts(spec, ["CR"])], ["yields", "--mask", "SR*"], True
    )
    assert (first[0] != second[0], first[2] != second[2]) == (True, True)


@pytest.mark.parametrize("command", ["average", "fit", "convert", "scan", "breakdown", "yields", "report"])
def test_nor_does_one_on_a_combination(command, tmp_path):
    spec = awkward_combination()
    other = spec | {"measurements": [each | {"value": each["value"] ** 2} for each in spec["measurements"]]}
    first, second = outputs(tmp_path, [spec, other], [command, "--asimov", "3"], False)
    assert first == second


@pytest.mark.parametrize("options", ["--asimov 0", "--asimov 1 --asimov-signal 400,0 --limits"])
def test_nor_does_a_grid(options, tmp_path):
    spec, patchset, found = json.loads(BACKGROUND.read_text()), json.loads(PATCHSET.read_text()), []
    for each in (spec, with_other_counts(spec, ["SR", "CR"])):
        patchset["metadata"]["digests"]["sha256"] = pyhf.utils.digest(each)
        files = saved(tmp_path / "background.json", each), saved(tmp_path / "patchset.json", patchset)
        found.append(answer("grid", *files, *options.split(), "--epsilon", "bkg_theory=0.5")["points"])
    assert found[0] == found[1]
    if "--limits" in options:
        assert {point["name"]: point["observed"] for point in found[0]}["signal_400_0"] > 1


def test_a_patched_file_holds_no_blinded_count_and_gives_the_same_results(tmp_path):
    file, blind = saved(tmp_path / "ws.json", signal_workspace()), tmp_path / "blind.json"
    succeeds("patch", file, "--asimov", "0", "--fix", "JET_*=0.5", "-o", blind)
    assert "402" not in blind.read_text()
    direct = answer("limit", file, "--asimov", "0", "--fix", "JET_*=0.5", "--epsilon", "bkg*=0.5")
    assert answer("limit", blind, "--epsilon", "bkg*=0.5")["observed"] == pytest.approx(direct["observed"])


def test_parameters_are_fixed_set_and_bounded_by_name():
    fit = answer(
        "fit",
        MEASUREMENT,
        "--asimov=-0.5",
        "--bounds",
        "mu=:",
        "--set",
        "top_n*=1.2",
        "--fix",
        "btag=1",
        "--fix",
        "lumi",
    )
    values = {name: each[0] for name, each in fit["mle_parameters"].items()}
    assert [values[name] for name in ("mu", "top_norm", "btag")] == pytest.approx([-0.5, 1.2, 1], abs=1e-3)
    assert fit["uncertainties"]["lumi"] == [0]
    assert "not of the form LOW:HIGH" in refusal("fit", MEASUREMENT, "--bounds", "mu=5")
    assert "goes with --asimov" in refusal("fit", MEASUREMENT, "--asimov-fit", "CR")
    assert "background-only" in refusal("fit", BACKGROUND, "--asimov", "1")
