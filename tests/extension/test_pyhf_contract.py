"""The parts of pyhf that are not public, but that we rely on. A failure here says what a new pyhf changed."""

import numpy as np
import pyhf
import pytest
from workspace_checks import example

import pyhf_gvm as gvm


@pytest.fixture(scope="module")
def stock():
    return pyhf.Workspace(example()).model()


def test_we_set_all_that_pyhfs_constructors_set(stock):
    workspace = gvm.Workspace(example())
    model = workspace.model()
    pairs = [(pyhf.Workspace(example()), workspace), (stock, model), (stock.config, model.config)]
    pairs += [(stock.config.param_set(name), model.config.param_set(name)) for name in stock.config.par_order]
    for theirs, ours in pairs:
        assert [name for name in vars(theirs) if not hasattr(ours, name)] == []


def test_the_poi_is_held_in_two_attributes(stock):
    assert (stock.config._poi_name, stock.config._poi_index) == ("mu", stock.config.par_names.index("mu"))


def test_the_main_and_constraint_models_have_the_parts_that_we_read(stock):
    assert {"modifiers_appliers", "clip_sample_data", "clip_bin_data", "config", "batch_size"} <= vars(
        stock.main_model
    ).keys()
    assert {"constraints_gaussian", "constraints_poisson", "config", "batch_size"} <= vars(
        stock.constraint_model
    ).keys()
    assert stock.constraint_model.constraints_poisson.make_pdf(np.ones(stock.config.npars)) is None


def test_simultaneous_needs_only_split_and_stitch():
    class Halves:
        def split(self, data):
            return [data[:1], data[1:]]

        def stitch(self, pieces):
            return np.concatenate(pieces)

    parts = [pyhf.probability.Independent(pyhf.probability.Poisson(np.array([rate]))) for rate in (1.0, 2.0)]
    joint = pyhf.probability.Simultaneous(parts, Halves())
    assert joint.expected_data().tolist() == [1, 2]
    assert joint.log_prob(np.zeros(2)) == pytest.approx(-3)


def test_pyhf_samples_from_numpys_global_generator(stock):
    def toy():
        np.random.seed(5)  # noqa: NPY002
        return stock.make_pdf(np.ones(stock.config.npars)).sample().tolist()

    assert toy() == toy()
