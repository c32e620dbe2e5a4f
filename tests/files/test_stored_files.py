"""Files that release 0.2.0 wrote give the numbers that it gave."""

import json
from pathlib import Path

import pytest
from models import posed

import pyhf_gvm as gvm
from pyhf_gvm.infer.workflows.yield_files import yields_in

STORED = Path(__file__).parents[1] / "data" / "release_0_2"


def test_an_hs3_export():
    data, model = posed(gvm.Workspace.load(STORED / "hs3.json"))
    assert gvm.infer.cls(1, data, model).cls == pytest.approx(0.50006888, rel=1e-4)


def test_a_workspace():
    data, model = posed(gvm.Workspace.load(STORED / "workspace.json"))
    assert gvm.infer.significance(data, model).observed == pytest.approx(3.1789075, rel=1e-3)


def test_yields():
    stored = json.loads((STORED / "yields.json").read_text())
    channels = yields_in(stored).channels
    assert list(channels) == list(stored["channels"])
    for name, channel in stored["channels"].items():
        assert channels[name].total.tolist() == channel["total"]
        assert channels[name].uncertainty.tolist() == channel["uncertainty"]
