"""An answer depends on the model and the data alone, and not on how they are written down."""

import json

import numpy as np
import pytest
from answers import answers, changes
from models import posed
from random_workspaces import lopsided_workspace
from respelling import modifiers_of, renamed, spellings

import pyhf_gvm as gvm

TOLERANCE = 0.005
QUICK = ("fit", "interval", "cls", "upper_limit", "significance", "goodness_of_fit", "breakdown", "yields")


def stays_positive(spec):
    """Whether no parameter can take a sample below 0, so that a floor there never acts."""
    return not any(each["type"] == "histosys" or "-" in str(each["data"]) for each in modifiers_of(spec))


@pytest.mark.parametrize("seed", range(8))
def test_no_answer_depends_on_the_spelling(seed):
    rng = np.random.default_rng(seed)
    spec, epsilon = lopsided_workspace(rng), (0, 0.3, 0.5, 0.71)[seed % 4]
    original = answers(spec, epsilon=epsilon)
    assert original.keys() >= set(QUICK)
    for spelling, respelt in spellings(spec, rng).items():
        found = changes(original, answers(*respelt, epsilon=epsilon))
        assert max(found.values()) < TOLERANCE, (spelling, found)


@pytest.mark.parametrize(("seed", "epsilon"), [(4, 0.3), (15, 0.71), (17, 0.3)])
def test_the_unit_decides_neither_the_first_points_nor_what_a_vertex_is(seed, epsilon):
    rng = np.random.default_rng([seed, 1])
    spec = lopsided_workspace(rng)
    plain, scaled = (
        answers(*each, epsilon=epsilon, only=QUICK) for each in ([spec], spellings(spec, rng)["units"])
    )
    assert max(changes(plain, scaled).values()) < TOLERANCE


@pytest.mark.parametrize("seed", [1, 58, 201, 210])
def test_a_floor_at_zero_does_not_reach_the_bands_negative_signals(seed):
    """These have their best fit near the vertex of c², or valleys that a rounded floor would lead into."""
    spec = lopsided_workspace(np.random.default_rng(seed))
    assert stays_positive(spec)
    plain, clipped = (
        answers(spec, options, epsilon=0.5, only=(*QUICK, "impacts"))
        for options in ({}, {"clip_sample_data": 0})
    )
    assert max(changes(plain, clipped).values()) < TOLERANCE


@pytest.mark.parametrize(("name", "epsilon"), [("atlas_compressed_ewkino", 0.3), ("atlas_3l_erjr", 0.7)])
def test_a_clipping_that_hardly_acts_hardly_moves_a_published_limit(name, epsilon, shared_data):
    workspace = gvm.Workspace.load(shared_data / "workspaces" / f"{name}.json").with_epsilon({"*": epsilon})
    plain, clipped = (gvm.infer.upper_limit(*posed(workspace, clip_sample_data=each)) for each in (None, 0))
    assert [clipped.observed, *clipped.expected] == pytest.approx(
        [plain.observed, *plain.expected], TOLERANCE
    )


def test_names_do_not_move_a_published_band(shared_data):
    spec = json.loads((shared_data / "workspaces" / "atlas_ttz_3l.json").read_text())
    bands = [
        gvm.infer.cls(1, *posed(gvm.Workspace(each).with_epsilon({"*": 0.71}))).expected
        for each in (spec, *(renamed(spec, np.random.default_rng(seed)) for seed in range(3)))
    ]
    assert np.array(bands[1:]) == pytest.approx(np.tile(bands[0], (3, 1)), TOLERANCE)
