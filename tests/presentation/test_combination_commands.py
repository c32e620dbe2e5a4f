import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import answer, refusal, succeeds

EXAMPLES = Path(__file__).parents[2] / "examples"
TABLE, OUTLIER = (EXAMPLES / "combination" / name for name in ("table.csv", "four_with_outlier.yaml"))
TWO_CLUSTERS = Path(__file__).parents[1] / "data" / "hard_combinations" / "hard_two_clusters.json"


def test_the_top_mass_for_people(shared_data):
    shown = succeeds("average", shared_data / "top_mass" / "LHC_comb.yaml").stdout
    assert shown.count("172.513 ± 0.329") == shown.count("7.56/14") == 1
    assert "GVM" not in shown
    for title in ("Error by source", "Sources", "Measurements", "Leaving one out", "Least compatible pairs"):
        assert f"\n{title}\n" in shown


def test_every_piece_is_shown():
    result = answer("average", "--json", "--bartlett", "conditional", stdin=TWO_CLUSTERS.read_text())
    pieces = [pytest.approx(piece, abs=1e-3) for piece in ([-0.2751, 0.7245], [5.5314, 6.5141])]
    assert result["observables"]["mu"]["intervals"] == pieces
    assert result["observables"]["mu"]["value"] == pytest.approx(0.1967, abs=1e-3)
    assert result["goodness_of_fit"]["statistic"] == pytest.approx(11.696, abs=1e-3)
    assert result["goodness_of_fit"].keys() >= {"ndof", "p_value"}
    assert "another piece" in succeeds("average", TWO_CLUSTERS).stdout


def test_options_reach_the_average():
    result = answer("average", OUTLIER, "--json", "--epsilon", "syst=0", "--without", "D", "--cl", 0.95)
    mean, half_width = (10.8 + 9.1 + 10.3) / 3, 1.959964 * (2 / 3) ** 0.5
    assert result["observables"]["mu"]["intervals"] == [pytest.approx([mean - half_width, mean + half_width])]


@pytest.mark.parametrize("form", [(), ("--all-modifiers",)])
def test_a_converted_workspace_gives_the_average(form):
    workspace = succeeds("convert", TABLE, *form).stdout
    (expected,) = answer("average", TABLE, "--json")["observables"]["mu"]["intervals"]
    assert answer("interval", stdin=workspace)["pieces"] == [pytest.approx(expected, abs=1e-4)]
    assert len(json.loads(workspace)["channels"][0]["samples"][1]["modifiers"]) == (4 if form else 1)


def test_scans_of_a_combination_and_of_a_workspace():
    curve = answer("scan", OUTLIER, "--values", "0:0.4:3", "--jobs", 2)["curves"]["syst"]
    assert [point["setting"] for point in curve] == [0, 0.2, 0.4]
    assert curve[0]["interval"]["value"] == pytest.approx((10.8 + 9.1 + 10.3 + 20) / 4)
    assert curve[1]["interval"]["value"] == pytest.approx(answer("interval", OUTLIER)["value"], abs=1e-4)
    workspace = EXAMPLES / "workspace.json"
    (point,) = answer("scan", workspace, "--together", "--values", 0.3)["curves"]["all"]
    (expected,) = answer("interval", workspace, "--epsilon", "*=0.3")["pieces"]
    assert point["interval"]["pieces"] == [pytest.approx(expected, abs=1e-3)]
    shown = succeeds("scan", TABLE, "--source", "jet*", "--between", "North*", "South*", "--format", "text")
    assert "mu against correlation" in shown.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("average", EXAMPLES / "workspace.json"), "this is a workspace"),
        (("average", TABLE, "--epsilon", "pile-up=30"), 'table.csv: source "pile-up": epsilon is 30'),
        (("convert", TABLE, "--poi", "mass"), 'no observable "mass"'),
        (("scan", TABLE, "--correlation"), "--source"),
        (("scan", TABLE, "--values", "0:1"), "LOW:HIGH:COUNT"),
    ],
)
def test_refusals(arguments, message):
    assert message in refusal(*arguments)


def test_an_average_does_not_wait_for_pyhf():
    code = f"import sys, pyhf_gvm; pyhf_gvm.Combination.load({str(TABLE)!r}).average(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "pyhf" not in loaded.split()


def test_the_outlier_study(capsys):
    runpy.run_path(str(EXAMPLES / "combination" / "outlier_study.py"))
    values = [float(line.split()[2]) for line in capsys.readouterr().out.splitlines() if line[:5] == "syst "]
    assert max(values[:7]) - min(values[:7]) < 0.05
    assert values[7] == 12.55
    assert values[-1] < 10.5


def test_the_top_mass_study(shared_data, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["top_mass.py", str(shared_data / "top_mass")])
    runpy.run_path(str(EXAMPLES / "combination" / "top_mass.py"))
    rows = [line.split()[:5] for line in capsys.readouterr().out.splitlines()]
    assert ["LHCbJES", "0.6", "172.572", "172.201", "172.924"] in rows
    assert sum(row[:1] == ["NEW"] for row in rows) == 7
