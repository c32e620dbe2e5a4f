import copy
import json
from pathlib import Path

import jsonschema
import numpy as np
import pyhf
import pytest
import yaml
from referencing import Registry, Resource
from workspace_checks import DATA, example, hard

from pyhf_gvm import InputError
from pyhf_gvm.spec.edits import with_epsilon
from pyhf_gvm.spec.operations import pruned
from pyhf_gvm.spec.patches import apply_patches
from pyhf_gvm.spec.settings import apply_settings, read_settings
from pyhf_gvm.spec.validation import validate_document, validate_workspace
from pyhf_gvm.spec.workspaces import compile_workspace, read_workspace

STORED = json.loads((DATA / "format_1" / "workspace.json").read_text())
SETTINGS = yaml.safe_load((DATA / "format_1" / "settings.yaml").read_text())
BACKGROUND = ("channels", 0, "samples", 1)
ODD_VALUES = [
    None,
    True,
    0,
    -1,
    0.5,
    30,
    1e-300,
    1e30,
    "",
    "mu",
    "stat[7]",
    "*",
    [],
    [[]],
    [1],
    [[1]],
    {},
    {"name": 1},
]


def changed(document, path, value):
    document = node = copy.deepcopy(document)
    for step in path[:-1]:
        node = node[step]
    node[path[-1]] = value
    return document


def places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def mutants(document, count, seed):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        mutant = copy.deepcopy(document)
        spots = list(places(mutant))
        (node, key), (other, other_key) = (spots[i] for i in rng.integers(len(spots), size=2))
        action = rng.integers(4)
        if action == 0:
            del node[key]
        elif action == 1 and isinstance(node, list):
            node.append(copy.deepcopy(node[key]))
        else:
            node[key] = copy.deepcopy(
                other[other_key] if action == 2 else ODD_VALUES[rng.integers(len(ODD_VALUES))]
            )
        yield mutant


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (("version",), "pyhf-gvm-2", "upgrade pyhf-gvm"),
        (("version",), "1.0.0", 'cannot hold a "gvm" block'),
        (
            ("gvm", "terms", 0, "epsilonn"),
            0.1,
            'term "btag" has the unknown key "epsilonn". Did you mean "epsilon"',
        ),
        (("gvm", "terms", 0, "epsilon"), 30, "For 30%, write 0.3"),
        (("gvm", "terms", 0, "epsilon"), -0.1, "epsilon is -0.1"),
        (("gvm", "terms", 0, "epsilon"), "0,3", "must be a finite number"),
        (("gvm", "terms", 0, "correlation"), 1.2, "between -1 and 1"),
        (("gvm", "terms", 0, "correlation"), "full", "must be a finite number or a list"),
        (("gvm", "terms", 0, "correlation"), [[4, 1], [1, 4]], "Is it a covariance"),
        (("gvm", "terms", 0, "name"), "stat", '2 terms are named "stat"'),
        (("gvm", "terms", 0, "parameters", 0), "mu", "is free"),
        (("gvm", "gaussian_channels", 0, "name"), "World", 'Did you mean "world"'),
        (("gvm", "gaussian_channels", 0, "covariance"), [[1]], "must be 2 × 2"),
        (("gvm", "gaussian_channels", 0, "covariance"), [[1, 0.1], [0.2, 1]], "not symmetric"),
        (("gvm", "gaussian_channels", 0, "covariance"), [[1, 1], [1, 1]], "not positive definite"),
        (("gvm", "gaussian_channels", 0, "labels"), ["A"], "1 values for 2 bins"),
        ((*BACKGROUND, "data", 1), float("nan"), 'sample "background", entry 2 of "data" is NaN'),
        ((*BACKGROUND, "data", 1), 10**400, "must be a finite number"),
        ((*BACKGROUND, "data", 1), True, "is true"),
        ((*BACKGROUND, "data"), [1], 'sample "background": "data" has 1 values for 2 bins'),
        ((*BACKGROUND, "name"), "signal", '2 samples are named "signal"'),
        (
            (*BACKGROUND, "modifiers", 0, "type"),
            "normsyst",
            'has the "type" "normsyst".*Did you mean "normsys"',
        ),
        ((*BACKGROUND, "modifiers", 0, "data"), {"hi": 1.1}, 'modifier "btag_16", "data" has no "lo"'),
        ((*BACKGROUND, "modifiers", 0, "name"), "btag_17", 'normsys "btag_17" is listed twice'),
        ((*BACKGROUND, "modifiers", 0, "data", "hi"), None, '"hi" is null, but must be a finite number'),
        ((*BACKGROUND, "modifiers", 0, "name"), 2016, "Put it in quotes"),
        ((*BACKGROUND, "modifiers", 2, "data"), [1, 2, 3], 'staterror "stat" has 3 values'),
        ((*BACKGROUND, "modifiers", 3, "data", "responses", 1), [1], 'linearsys "shape" has 1 values'),
        ((*BACKGROUND, "modifiers", 3, "data", "labels"), ["a"], "1 labels for 2 responses"),
        (
            ("channels", 1, "samples", 0, "modifiers", 0),
            {"name": "shape", "type": "linearsys", "data": {"responses": [[1, 1]]}},
            "1 responses here and 2 elsewhere",
        ),
        (("observations", 0, "data", 1), -2, r"-2 in bin SR\[1\]"),
        (("observations", 0, "name"), "sr", 'channel "SR" has no entry in "observations"'),
    ],
)
def test_faults_are_named(path, value, message):
    with pytest.raises(InputError, match=message):
        validate_workspace(changed(STORED, path, value))


def test_a_gaussian_channel_may_hold_negative_data():
    spec = changed(STORED, ("observations", 1, "data", 0), -3)
    validate_workspace(spec)
    assert compile_workspace(spec)[1][2] == -3


def test_hard_workspaces_are_refused_by_name():
    with pytest.raises(InputError, match="no auxdata, sigmas, bounds, inits"):
        compile_workspace(hard("lumi_without_config"))


def test_published_workspaces_load_and_take_epsilon(shared_data):
    paths = [*(shared_data / "workspaces").iterdir(), shared_data / "patchset_3l_erjr" / "BkgOnly.json"]
    assert len(paths) >= 10
    for path in paths:
        assert with_epsilon(read_workspace(path), {"*": 0.3})["gvm"]["terms"]


@pytest.mark.parametrize(("name", "document"), [("workspace", STORED), ("settings", SETTINGS)])
def test_our_verdict_is_that_of_jsonschema_on_the_shipped_files(name, document):
    folder = Path(__file__).parents[2] / "schemas"
    theirs = pyhf.schema.load_schema("1.0.0/defs.json")
    resources = {"defs.json": json.loads((folder / "defs.json").read_text()), theirs["$id"]: theirs}
    registry = Registry().with_resources(
        (uri, Resource.from_contents(each)) for uri, each in resources.items()
    )
    schema = json.loads((folder / f"{name}.json").read_text())
    jsonschema.Draft7Validator.check_schema(schema)
    reference, verdicts = jsonschema.Draft7Validator(schema, registry=registry), set()
    for mutant in mutants(document, 200, seed=1):
        try:
            validate_document(mutant, name)
            is_valid = True
        except InputError:
            is_valid = False
        assert is_valid == reference.is_valid(mutant), mutant
        verdicts.add(is_valid)
    assert verdicts == {True, False}


def count_usable(documents, to_workspace):
    """Each gives a model with finite yields, or one of our errors."""
    usable = 0
    for document in documents:
        try:
            model, data = compile_workspace(to_workspace(document))
        except InputError:
            continue
        assert np.isfinite([*model.expected(model.init), *data]).all(), document
        usable += 1
    return usable


@pytest.mark.parametrize("original", [STORED, example()], ids=["extended", "plain"])
def test_mutated_workspaces(original, tmp_path):
    def reread(document):
        (tmp_path / "workspace.json").write_text(json.dumps(document))
        return read_workspace(tmp_path / "workspace.json")

    assert 10 < count_usable(mutants(original, 400, seed=2), reread) < 300


def test_mutated_settings(tmp_path):
    bare = pruned(STORED, terms=["btag", "stat", "shape"], modifiers=["shape"])

    def applied(document):
        (tmp_path / "settings.json").write_text(json.dumps(document))
        return apply_settings(bare, read_settings(tmp_path / "settings.json"))

    assert 10 < count_usable(mutants(SETTINGS, 400, seed=3), applied) < 300


def test_mutated_patches():
    patch = [
        {"op": "test", "path": "/channels/1/name", "value": "world"},
        {"op": "add", "path": "/parameters/-", "value": {"name": "mu", "inits": [2]}},
        {
            "op": "move",
            "from": "/channels/0/samples/1/modifiers/0",
            "path": "/channels/0/samples/0/modifiers/0",
        },
        {"op": "copy", "from": "/channels/0/samples/0/data", "path": "/channels/0/samples/1/data"},
        {"op": "replace", "path": "/gvm/terms/0/epsilon", "value": 0.1},
        {"op": "remove", "path": "/channels/0/samples/0/modifiers/2"},
    ]
    before = copy.deepcopy(STORED)
    assert 10 < count_usable(mutants(patch, 400, seed=4), lambda each: apply_patches(STORED, [each])) < 300
    assert before == STORED


@pytest.mark.parametrize(
    ("key", "way"), [("patches", "--patchset"), ("covariance", "pyhf-gvm build"), ("sources", "to_workspace")]
)
def test_another_kind_of_input_is_told_the_way_to_a_workspace(key, way):
    with pytest.raises(InputError, match=f"not a workspace.*{way}"):
        validate_workspace({key: []})


@pytest.mark.parametrize("original", [STORED, example()], ids=["extended", "plain"])
@pytest.mark.parametrize("number", ["1e999", "-1e999", "9" * 400], ids=["above", "below", "whole"])
def test_a_number_that_overflows_in_a_workspace_file_is_named(original, number, tmp_path):
    text = json.dumps(changed(original, ("observations", 0, "data", 0), "NUMBER"))
    (tmp_path / "big.json").write_text(text.replace('"NUMBER"', number))
    with pytest.raises(InputError, match=r'big\.json: observation .*entry 1 of "data".*a finite number'):
        read_workspace(tmp_path / "big.json")


@pytest.mark.parametrize("value", [np.float64(2.5), 1e30, 2**70])
def test_valid_numbers_that_the_screen_doubts_are_accepted(value):
    spec = changed(example(), ("channels", 0, "samples", 0, "data", 0), value)
    validate_workspace(spec)
    assert compile_workspace(spec)[0].spec["channels"][0]["samples"][0]["data"][0] == value
