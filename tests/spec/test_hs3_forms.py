"""The ways in which programs write one HS3 model, and what older versions of ROOT need in ours."""

import json
from pathlib import Path

import pytest
from models import EXAMPLE, posed
from scipy import optimize, stats

import pyhf_gvm as gvm

DATA = Path(__file__).parents[1] / "data"


def read(name):
    return posed(gvm.Workspace.load(DATA / "misread" / f"hs3_{name}.json"))


@pytest.mark.parametrize(
    "form", ["root640_flat", "root640_2d", "root640_flat_square", "aux_likelihood_terms", "inline_data"]
)
def test_each_form_gives_roots_significance(form):
    assert gvm.infer.significance(*read(form)).observed == pytest.approx(4.625, abs=1e-3)


@pytest.mark.parametrize(("form", "error"), [("poi_singular", 0), ("normsys_poly6", 30)])
def test_one_count_over_a_background_with_a_linear_error(form, error):
    def deviance(pull):
        return pull**2 + 2 * (stats.poisson.logpmf(150, 150) - stats.poisson.logpmf(150, 100 + error * pull))

    lowest = optimize.minimize_scalar(deviance, bounds=(-1, 3)).fun
    assert gvm.infer.significance(*read(form)).observed ** 2 == pytest.approx(lowest, rel=1e-4)


def test_a_null_range_is_open():
    data, model = read("null_poi")
    assert gvm.infer.fit(data, model).bestfit[model.config.poi_index] == pytest.approx(1.1865, abs=1e-4)


@pytest.mark.parametrize("part", ["analyses", "likelihoods"])
def test_a_key_that_is_not_read_is_refused(part, tmp_path):
    document = json.loads((DATA / "misread" / "hs3_root640_flat.json").read_text())
    document[part][-1]["penalties"] = ["a"]
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(gvm.InputError, match=r'model\.json.*"penalties" is not supported'):
        gvm.Workspace.load(tmp_path / "model.json")


def test_an_export_has_what_root_needs():
    workspace = gvm.Workspace.load(EXAMPLE)
    document = workspace.to_hs3()
    json.dumps(document, allow_nan=False)
    ranges = [axis for domain in document["domains"] for axis in domain["axes"]]
    auxiliary = [axis for axis in ranges if axis["name"].startswith("nom_")]
    assert {frozenset(axis) for axis in auxiliary} == {frozenset(("name", "min", "max"))}
    assert "channelCat" in {axis["name"] for data in document["data"] for axis in data["axes"]}
    assert len(workspace.to_hs3(for_root=False)["analyses"]) == len(document["analyses"]) - 1 == 1


def test_a_width_of_many_digits_is_exact_and_no_variable(tmp_path):
    """ROOT 6.34 would take a variable for a global observable, and integrate over it."""
    spec = json.loads(EXAMPLE.read_text())
    lumi = next(each for each in spec["measurements"][0]["config"]["parameters"] if each["name"] == "lumi")
    lumi["sigmas"] = [0.0171234567891]
    document = gvm.Workspace(spec).to_hs3()
    assert "sigma" not in json.dumps(document["parameter_points"])
    (tmp_path / "model.json").write_text(json.dumps(document))
    model = gvm.Workspace.load(tmp_path / "model.json").model()
    assert list(model.config.param_set("lumi").width()) == lumi["sigmas"]


def test_an_export_is_read_again_after_root_has_repeated_its_analyses(tmp_path):
    workspace = gvm.Workspace.load(EXAMPLE)
    document = workspace.to_hs3()
    for section in ("analyses", "likelihoods"):
        document[section] = document[section][::-1] * 2
    document["data"][-1] = {"name": document["data"][-1]["name"], "type": "unbinned", "entries": []}
    (tmp_path / "model.json").write_text(json.dumps(document))
    again = gvm.Workspace.load(tmp_path / "model.json")
    assert gvm.infer.cls(1, *posed(again)).cls == pytest.approx(gvm.infer.cls(1, *posed(workspace)).cls, 1e-4)
