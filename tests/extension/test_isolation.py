"""A model is fixed once it is made, but for edits of its config, every one of which it follows."""

import copy
import pickle

import numpy as np
import pyhf
import pytest
from workspace_checks import example, twice_nll

import pyhf_gvm as gvm


def scramble(node):
    """Empty every list and mapping, from the leaves up."""
    if isinstance(node, dict | list):
        for item in node.values() if isinstance(node, dict) else node:
            scramble(item)
        node.clear()


def with_arrays(workspace):
    for channel in workspace["channels"]:
        for sample in channel["samples"]:
            sample["data"] = np.array(sample["data"])
            for modifier in sample["modifiers"]:
                if isinstance(modifier["data"], list):
                    modifier["data"] = np.array(modifier["data"])
    return workspace


@pytest.mark.parametrize("edit", [lambda workspace: workspace, with_arrays], ids=["lists", "arrays"])
def test_later_edits_of_a_workspace_reach_neither_its_model_nor_its_copies(edit):
    stock = pyhf.Workspace(example()).model()
    workspace = edit(gvm.Workspace(example()))
    model, derived = workspace.model(), workspace.with_epsilon({"lumi": 0.3})
    data = workspace.data(model)
    scramble(workspace)
    pars = np.array(stock.config.suggested_init()) + 0.01
    for each in (pickle.loads(pickle.dumps(model)), model):
        assert each.spec == stock.spec
        assert each.config.modifiers == stock.config.modifiers
        assert each.logpdf(pars, data) == pytest.approx(stock.logpdf(pars, data))
    assert derived["channels"] == example()["channels"]
    assert twice_nll(derived) == twice_nll(gvm.Workspace(example()).with_epsilon({"lumi": 0.3}))


def test_summaries_and_data_are_pyhfs():
    ours, stock = gvm.Workspace(example()), pyhf.Workspace(example())
    for name in ("channels", "samples", "modifiers", "channel_nbins", "channel_slices"):
        assert getattr(ours, name) == getattr(ours.model().config, name) == getattr(stock, name)
    for include_auxdata in (True, False):
        expected = stock.data(stock.model(), include_auxdata)
        assert (
            ours.data(ours.model(), include_auxdata) == ours.data(stock.model(), include_auxdata) == expected
        )


@pytest.mark.parametrize("container", [list, np.array])
def test_a_setting_that_the_user_assigned_is_followed_when_edited_in_place(container):
    model = gvm.Workspace(example()).model()
    index, mu = model.config.poi_index, model.config.param_set("mu")
    mu.suggested_init, mu.suggested_bounds = container([2.0]), [container([0.0, 7.0])]
    assert (model.compiled.init[index], model.compiled.upper[index]) == (2, 7)
    mu.suggested_bounds[0][1] = 8.0
    assert model.compiled.upper[index] == 8
    mu.suggested_init[0] = 3.0
    assert model.compiled.init[index] == 3


def test_flags_auxiliary_data_and_replaced_parameter_sets_are_followed():
    workspace = gvm.Workspace(example())
    model = workspace.model()
    config, index = model.config, model.config.poi_index
    assert model.compiled is model.compiled
    config.param_set("mu").suggested_fixed[0] = True
    assert model.compiled.fixed[index]
    config.param_set("mu").suggested_fixed = False
    assert not model.compiled.fixed[index]
    config.auxdata[-1] = 1.25
    assert workspace.data(model)[-1] == 1.25
    config.par_map["mu"]["paramset"] = other = copy.deepcopy(config.param_set("mu"))
    other.suggested_init[0] = 4.0
    assert model.compiled.init[index] == 4
