"""What a convener needs for a paper: subsets, the published recipe, rounding and the method paragraph."""

from pathlib import Path

import numpy as np
import pytest
from command_line import answer, refusal, succeeds
from models import EXAMPLE

import pyhf_gvm as gvm
from pyhf_gvm.results.table import plus_minus

TABLE = Path(__file__).parents[2] / "examples" / "combination" / "table.csv"


def test_the_top_mass_for_atlas_cms_and_both(shared_data):
    """As in arXiv:2402.08713, from inputs that are rounded to 0.01 GeV."""
    by = ("--by", "ATLAS=a,b,c,d,e,f", "--by", "CMS=g,h,i,j,k,l,m,n,o")
    command = ("average", shared_data / "top_mass" / "LHC_comb.yaml", *by)
    result = answer(*command, "--json")
    found = [each["observables"]["mu"]["blue"] for each in (result, *result["by"].values())]
    published = [(172.52, 0.33), (172.71, 0.48), (172.52, 0.42)]
    assert np.array([(each["value"], each["error"]) for each in found]) == pytest.approx(
        np.array(published), abs=0.02
    )
    shown = succeeds(*command).stdout.splitlines()
    assert next(line for line in shown if line.startswith("source ")).split() == [
        "source",
        "(all)",
        "ATLAS",
        "CMS",
    ]
    total = next(line for line in shown if line.startswith("(total)")).split()[1:]
    assert list(map(float, total)) == pytest.approx([each["error"] for each in found], abs=1e-3)


def test_subsets_have_the_correlation_of_their_weights():
    stat, shared, values = (
        np.array([1, 2, 1.5, 1.2]),
        np.array([0.5, 1, 0.8, 1.1]),
        np.array([9, 11, 12, 13.0]),
    )
    spec = {
        "measurements": [
            {"name": name, "value": value}
            for name, value in zip(["A 1", "A 2", "B 1", "B 2"], values, strict=True)
        ],
        "sources": [{"name": "stat", "shifts": stat}, {"name": "shared", "shifts": shared, "correlation": 1}],
    }
    total, design = np.diag(stat**2) + np.outer(shared, shared), np.repeat(np.eye(2), 2, axis=0)
    weights = np.linalg.solve(total * (design @ design.T), design).T
    weights /= weights.sum(axis=1, keepdims=True)
    covariance, apart = weights @ total @ weights.T, np.array([1, -1])
    in_one_fit = np.linalg.inv(design.T @ np.linalg.solve(total, design))
    offset = apart @ in_one_fit @ design.T @ np.linalg.solve(total, values)

    result = gvm.Combination(spec).average(by="experiment")
    (found,) = result.comparisons
    assert [each.observables["mu"].value for each in result.by.values()] == pytest.approx(weights @ values)
    assert found.correlation == pytest.approx(covariance[0, 1] / np.sqrt(np.prod(np.diag(covariance))))
    assert (found.difference, found.difference_error**2) == pytest.approx(
        (apart @ weights @ values, apart @ covariance @ apart)
    )
    assert found.tension.sigma == pytest.approx(abs(offset) / np.sqrt(apart @ in_one_fit @ apart), abs=1e-4)


def test_a_heading_that_is_not_there_is_refused():
    assert 'no "method" to group them by' in refusal("average", TABLE, "--by", "method")


def test_the_published_interval_stands_beside_the_default():
    options = ("average", TABLE, "--epsilon", "jet*=0.6", "--json")
    default, published = (
        answer(*options, *more)["observables"]["mu"] for more in ([], ["--bartlett", "published"])
    )
    assert default["published"]["intervals"][0] == pytest.approx(published["intervals"][0], abs=1e-3)
    assert np.ptp(default["intervals"]) > 1.03 * np.ptp(published["intervals"])


@pytest.mark.parametrize(
    ("value", "error", "shown"),
    [
        (0.827, 0.119, "0.83 ± 0.12"),
        (0.827, 0.354, "0.83 ± 0.35"),
        (0.827, 0.367, "0.8 ± 0.4"),
        (0.827, 0.96, "0.8 ± 1.0"),
        (80369.2, 133, "80370 ± 130"),
    ],
)
def test_pdgs_rounding(value, error, shown):
    assert plus_minus(value, error, "pdg") == shown


def test_rounding_reaches_the_table_and_the_plot_which_states_its_epsilon():
    assert "172.9 ± 0.4" in succeeds("average", TABLE, "--round", "pdg").stdout
    figure = gvm.plot.measurements(
        gvm.Combination.load(TABLE).with_epsilon({"jet*": 0.4}).average(rounding="pdg")
    )
    assert "172.9 ± 0.4" in [text.get_text() for text in figure.axes[0].texts]
    assert figure.get_supxlabel() == "ε = 0.4 on jet scale; ε = 0.3 on hadronisation"


@pytest.mark.parametrize(
    "command", [("average", TABLE, "--json"), ("limit", EXAMPLE, "--epsilon", "JET_*=0.3")]
)
def test_the_method_paragraph_says_whose_the_calibration_is(command):
    default, published = (answer(*command, *more)["method"] for more in ([], ["--bartlett", "published"]))
    assert "ε = 0.3 on" in default
    assert all(number in default for number in ("1809.05778", "2304.10574"))
    assert ("pyhf-gvm's own" in default, "pyhf-gvm's own" in published) == (True, False)


@pytest.mark.parametrize(
    "command", ["interval", "fit", "gof", "impacts", "breakdown", "sensitivity", "scan", "diagnose"]
)
def test_every_command_can_leave_measurements_out(tmp_path, command):
    succeeds("convert", TABLE, "--without", "South 2", "--as-combination", "-o", tmp_path / "three.json")
    assert len(gvm.Combination.load(tmp_path / "three.json").measurements) == 3
    left_out = succeeds(command, TABLE, "--without", "South 2", "--format", "text").stdout
    assert left_out == succeeds(command, tmp_path / "three.json", "--format", "text").stdout
    assert "--without is for combinations" in refusal(command, EXAMPLE, "--without", "A")


def test_commands_compare_with_a_prediction():
    against = (TABLE, "--against", "South 1")
    sigma = answer("tension", *against, "--json")["sigma"]
    assert answer("significance", *against)["sigma"] == sigma
    assert answer("diagnose", *against, "--json")["steps"][0]["goodness_of_fit"]["sigma"] == sigma
    page = succeeds("report", *against).stdout
    assert f">{sigma:.2f}<" in page
    assert "Bartlett correction<b>" in page
    assert "<h2>Method</h2>" in page
