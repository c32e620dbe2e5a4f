"""A systematic whose variations go the same way has no slope, and yet it is an error."""

import numpy as np
import pyhf
import pytest
from models import misjudged, misjudged_spec, posed
from scipy import optimize

from pyhf_gvm import infer

NAME = "same_side_histosys"


@pytest.fixture(scope="module")
def sides():
    """Down and up, from pyhf's likelihood on a grid of the systematic."""
    workspace = pyhf.Workspace(misjudged_spec(NAME))
    model = workspace.model(batch_size=601)
    data = workspace.data(model)

    def profile(mu):
        values = {"mu": np.full(601, mu), "gen": np.linspace(-3, 3, 601)}
        return (
            -2 * model.logpdf(np.column_stack([values[name] for name in model.config.par_order]), data).max()
        )

    return [abs(optimize.brentq(lambda mu: profile(mu) - profile(1) - 1, 1, end) - 1) for end in (0, 2)]


def test_the_fit_has_both_sides(sides):
    assert sides == pytest.approx([0.865, 0.335], abs=2e-3)
    result = infer.fit(*posed(misjudged(NAME)))
    assert sorted(np.abs(result.asymmetric_errors["mu"])) == pytest.approx(sorted(sides), abs=2e-3)


def test_the_breakdown_has_a_part_for_each_side(sides):
    result = infer.breakdown(*posed(misjudged(NAME)))
    assert [result.down.total, result.up.total] == pytest.approx(sides, abs=2e-3)
    assert result.down.systematic == pytest.approx(0.80, abs=0.01)
    assert result.up.systematic < 0.06


def test_the_prefit_yield_has_the_spread_of_its_draws():
    model = pyhf.Workspace(misjudged_spec(NAME)).model(batch_size=20_000)
    values = {"mu": np.ones(20_000), "gen": np.random.default_rng(0).normal(size=20_000)}
    drawn = model.expected_actualdata(np.column_stack([values[name] for name in model.config.par_order]))
    result = infer.yields(*posed(misjudged(NAME)), prefit=True)
    assert result.channels["SR"].uncertainty == pytest.approx([drawn.std()], rel=0.03)


def test_its_epsilon_widens_its_own_part():
    workspace = misjudged(NAME).with_parameters(bounds={"mu": (None, None)})
    plain, uncertain = (
        infer.breakdown(*posed(workspace.with_epsilon({"gen": each}))).down for each in (0, 0.5)
    )
    assert uncertain.groups["gen"] > plain.groups["gen"]
    assert uncertain.groups["gen"] ** 2 + uncertain.statistical**2 == pytest.approx(
        uncertain.total**2, rel=0.3
    )
