import json

import jsonpatch
import numpy as np
import pyhf
import pytest
from command_line import BACKGROUND, PATCHSET, SIGNAL, answer, refusal
from workspace_checks import example, terms_of

from pyhf_gvm import InputError, Workspace
from pyhf_gvm.spec.edits import with_correlation, with_covariance, with_epsilon
from pyhf_gvm.spec.patches import Patchset, apply_patches, as_patchset, patch_between, plain_base
from pyhf_gvm.spec.workspaces import compile_workspace, read_workspace


def extended():
    spec = with_correlation(with_epsilon(example(), {"stat*": 0.3}), "btag", ["btag_*", "lumi"], 0.5)
    return with_covariance(spec, "model", 4 * np.eye(4), channels=["SR", "CR"], epsilon=0.2)


def test_patches_do_what_jsonpatch_does_and_leave_their_inputs_alone():
    new = {"name": "new", "data": [5], "modifiers": []}
    patch = [
        {"op": "add", "path": "/channels/1/samples/0", "value": new},
        {"op": "copy", "from": "/channels/1/samples/0", "path": "/channels/1/samples/-"},
        {"op": "replace", "path": "/channels/1/samples/0/name", "value": "newer"},
        {
            "op": "move",
            "from": "/channels/0/samples/0/modifiers/0",
            "path": "/channels/1/samples/0/modifiers/0",
        },
        {"op": "test", "path": "/channels/1/samples/2/modifiers", "value": []},
    ]
    spec, expected = extended(), jsonpatch.apply_patch(extended(), json.loads(json.dumps(patch)))
    assert apply_patches(spec, [patch[:2], jsonpatch.JsonPatch(patch[2:])]) == expected
    assert (spec, new["name"]) == (extended(), "new")


def test_paths_of_a_model_spec_reach_the_chosen_measurement():
    spec = example()
    spec["measurements"].append({**spec["measurements"][0], "name": "other"})
    patched = apply_patches(
        spec, [[{"op": "replace", "path": "/parameters/0/sigmas", "value": [0.05]}]], "other"
    )
    assert [each["config"]["parameters"][0]["sigmas"] for each in patched["measurements"]] == [
        [0.017],
        [0.05],
    ]


def test_terms_lose_what_a_patch_removes():
    patched = apply_patches(extended(), [[{"op": "remove", "path": "/channels/0"}]])
    assert {name: term["parameters"] for name, term in terms_of(patched).items()} == {
        "btag": ["lumi"],
        "model": ["model"],
    }


def test_our_changes_as_a_patch():
    patch = patch_between(example(), extended())
    assert jsonpatch.apply_patch(example(), patch) == apply_patches(example(), [patch]) == extended()
    assert plain_base(extended()) == example()


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        ({"patches": []}, "this is a patchset"),
        ([{"op": "remove"}], "operation 1 needs text"),
        (
            [{"op": "remove", "path": "/channels/7/name"}],
            r"operation 1 \(remove /channels/7/name\).*no such place",
        ),
        ([{"op": "test", "path": "/version", "value": "2"}], "cannot be applied"),
        ([{"op": "remove", "path": "/channels/0/samples/1/data/0"}], "after patching.*2 values for 3 bins"),
        ([{"op": "copy", "from": "/channels", "path": "/channels/-"}] * 60, "the limit"),
    ],
)
def test_bad_patches_are_refused(patch, message):
    with pytest.raises(InputError, match=message):
        apply_patches(example(), [patch])


def test_a_published_patchset_applies_to_plain_and_extended_workspaces(shared_data):
    folder = shared_data / "patchset_3l_erjr"
    background, patchset = read_workspace(folder / "BkgOnly.json"), Patchset.load(folder / "patchset.json")
    stock = pyhf.PatchSet(json.loads((folder / "patchset.json").read_text()))
    assert patchset.values == {patch.name: patch.values for patch in stock}
    name = next(iter(patchset))
    expected = dict(stock.apply(background, name))
    assert patchset.apply(background, name) == expected
    channel = background["channels"][0]
    ours = with_covariance(
        with_epsilon(background, {"JET_*": 0.3}),
        "model",
        [[4]],
        channels=channel["name"],
        sample=channel["samples"][0]["name"],
    )
    patched = patchset.apply(ours, name)
    assert plain_base(patched) == expected
    assert terms_of(patched) == terms_of(ours)
    assert len(compile_workspace(patched)[0].terms) == len(terms_of(ours))
    with pytest.raises(InputError, match="digest does not match"):
        patchset.apply(patched, name)
    with pytest.raises(InputError, match="Did you mean"):
        patchset[name[:-1]]


@pytest.fixture(scope="module")
def stock_patchset():
    return pyhf.PatchSet(json.loads(PATCHSET.read_text()))


@pytest.mark.parametrize(
    "key", ["signal_300_100", (300, 100), [300.0, 100], np.array([300, 100]), "3e2, 100"]
)
def test_any_patchset_gives_pyhfs_patch_by_name_or_values(stock_patchset, key):
    background = Workspace.load(BACKGROUND)
    expected = dict(stock_patchset.apply(dict(background), (300, 100)))
    for patchset in (PATCHSET, json.loads(PATCHSET.read_text()), Patchset.load(PATCHSET), stock_patchset):
        assert dict(background.with_signal(patchset, key)) == expected


def test_pyhfs_patch_objects_are_patches(stock_patchset):
    background, patch = Workspace.load(BACKGROUND), stock_patchset[500, 0]
    expected = stock_patchset.apply(dict(background), patch.name)
    assert dict(background.with_patch(patch)) == dict(expected)
    assert background.model(patches=[patch]).spec["channels"] == expected["channels"]


def test_the_command_line_takes_a_patchs_values():
    assert answer("patch", *SIGNAL[:-1], "500,0") == answer("patch", *SIGNAL)
    assert "no patch has (m_parent, m_invisible) = 500,1." in refusal("patch", *SIGNAL[:-1], "500,1")


def test_values_must_pick_one_patch():
    document = json.loads(PATCHSET.read_text())
    for entry, values in zip(document["patches"], ([300, 0], [300, 0], ["wino", 5]), strict=False):
        entry["metadata"]["values"] = values
    patchset = as_patchset(document)
    assert patchset.name_of("wino,5") == patchset.name_of(("wino", 5)) == "signal_300_200"
    for key, message in (((300, 0), "signal_300_0, signal_300_100 all have"), (300, "no patch has")):
        with pytest.raises(InputError, match=message):
            patchset[key]
    with pytest.raises(InputError, match="the patchset is a list"):
        as_patchset([])
