"""Each tuned number earns its place: with it switched off, one model's fit is worse or takes more steps.

If a change to the fitter makes a case pass without its setting, look for another seed. If there is none,
delete the setting.
"""

from dataclasses import fields

import numpy as np
import pytest
from hard_models import hard_workspace
from models import average, posed, published

import pyhf_gvm as gvm
from pyhf_gvm._compiled import GlobalFit
from pyhf_gvm.calibration.asimov import asimov_data
from pyhf_gvm.infer.profiling.setup import Method
from pyhf_gvm.likelihood.problem import Minimum
from pyhf_gvm.minimize.newton_settings import NewtonSettings
from pyhf_gvm.search.detours import after_detours
from pyhf_gvm.search.minimum import default_search
from pyhf_gvm.search.search_settings import SearchSettings

NEVER = 1e30

# The setting, its value when off, and the model: its seed, its ε and the value at which μ is held.
DESCENT = [
    ("switch_to_hessian", 0, 2, 0, 2),
    ("switch_to_hessian", NEVER, 992, 0, 0),
    ("most_scoring_steps", 400, 334, 1, None),
    ("forcing", 0.9, 413, 0, 2),
    ("longest_newton_step", 1, 126, 0, None),
    ("most_cg_steps", 1, 146, 0, 2),
    ("step_limit", NEVER, 663, 0.3, 0),
    ("sufficient_decrease", 0, 442, 0, 0),
    ("last_step", 0, 48, 1, 2),
    ("most_pins", 1, 481, 1, 0),
    ("most_iterations", 30, 130, 0.3, 0),
    ("cheap_preconditioner", 0, 574, 0.3, 2),
]
RESTARTS = [
    ("optimism", 0, 34, 1, None),
    ("optimism", NEVER, 13, 1, 0),
    ("patience", 0, 1256, 1, None),
    ("retreat", 0, 0, 0, None),
    ("most_valleys", 0, 271, 0, 2),
    ("most_tails", 0, 358, 1, 0),
    ("most_surges", 0, 1255, 0.3, None),
    ("surge_gain", NEVER, 1255, 0.3, None),
    ("strain", NEVER, 1806, 0.3, None),
    ("relief_slack", 0, 1806, 0.3, None),
    ("guide_tolerance", 1e-8, 20, 0, None),
    ("guide_iterations", 400, 54, 0.3, 2),
    ("guide_slack", NEVER, 12, 0.3, None),
    ("guide_slack", -1, 1, 1, 0),
    ("heavy_epsilon", NEVER, 1476, 1, 2),
    ("most_detours", 0, 47, 0.3, 2),
    ("tension", NEVER, 212, 0, 2),
    ("temptation", NEVER, 6, 1, None),
    ("mild_temptation", NEVER, 2883, 0.3, 2),
    ("far_alpha", 0, 2883, 0.3, 2),
    ("random_work", 0, 6, 1, None),
    ("displacing_work", 0, 1415, 0, 0),
    ("lopsided", NEVER, 1415, 0, 0),
]


def fitter_of(seed, epsilon, poi):
    fitter = (
        Method.of().set_up(*posed(gvm.Workspace(hard_workspace(seed)).with_epsilon({"*": epsilon}))).fitter
    )
    return fitter if poi is None else fitter.of_problem(fitter.problem.holding(fitter.floating_index(), poi))


def minimum(fitter, is_local, **changes):
    settings = [
        kind(**{name: value for name, value in changes.items() if hasattr(kind, name)})
        for kind in (NewtonSettings, SearchSettings)
    ]
    search = GlobalFit(fitter.likelihood.deviance, *settings)
    found = Minimum(*search.minimise(fitter.problem, fitter.start, 0.0, is_local))
    return after_detours(fitter.likelihood, fitter.problem, found, 0.0) if found.heavy_tails else found


@pytest.mark.parametrize("case", DESCENT + RESTARTS, ids=lambda case: f"{case[0]}={case[1]}")
def test_a_model_needs_the_setting(case):
    name, off, *model = case
    fitter, is_local = fitter_of(*model), case in DESCENT
    default, without = minimum(fitter, is_local), minimum(fitter, is_local, **{name: off})
    assert default.converged
    is_worse = not without.converged or without.deviance > default.deviance + 0.05
    assert is_worse or without.iterations > 1.3 * default.iterations


def test_a_tolerance_below_the_rounding_needs_rounding_noise():
    fitter = fitter_of(0, 0, None)
    exact = asimov_data(fitter.likelihood, fitter.problem, fitter.best().x)
    fitter = fitter.of_problem(fitter.problem.with_data(exact)._replace(tolerance=0.0))
    assert minimum(fitter, True).converged
    assert not minimum(fitter, True, rounding_noise=0).converged


def test_every_setting_has_a_case():
    names = {field.name for kind in (NewtonSettings, SearchSettings) for field in fields(kind)}
    with_a_test_of_their_own = {
        "rounding_noise",
        "most_swellings",
        "mild_tension",
        "outvoted_share",
        "most_outvoted",
    }
    assert names == {case[0] for case in DESCENT + RESTARTS} | with_a_test_of_their_own


@pytest.mark.parametrize("off", [{"most_swellings": 0}, {"mild_tension": NEVER}])
def test_a_small_sample_swells_in_the_tail_of_its_normsys(off, shared_data):
    workspace = gvm.Workspace.load(shared_data / "workspaces" / "atlas_ttz_3l.json").with_epsilon(
        {"BTag_Light_NP0": 0.3}
    )
    without_signal = workspace.with_parameters(fix={workspace.model().config.poi_name: 0})
    data, model = posed(without_signal)
    start = model.config.suggested_init()
    start[model.config.par_slice("BTag_Light_NP0").start] = -16
    assert gvm.infer.fit(data, model).twice_nll == pytest.approx(gvm.infer.fit(data, model, start).twice_nll)
    fitter = Method.of().set_up(data, model).fitter
    assert minimum(fitter, False, **off).deviance > minimum(fitter, False).deviance + 10


def test_a_signal_at_its_bound_does_not_make_a_tail_look_free(shared_data):
    """If it could go negative, it would take up any pull of the background, and restarts would try that."""
    fitter = Method.of().set_up(*published(shared_data, "atlas_displaced_leptons", {"*": 0.3})).fitter
    search = default_search(fitter.likelihood.deviance)
    local, searched = (
        Minimum(*search.minimise(fitter.problem, fitter.start, 4.0, each)) for each in (True, False)
    )
    assert searched.is_on_edge and searched.iterations == local.iterations


@pytest.mark.parametrize("off", [{"outvoted_share": NEVER}, {"most_outvoted": 0}])
def test_an_average_finds_the_better_of_two_large_clusters(off):
    """The narrow one wins, though the plain mean lies in the other's valley."""
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.normal(0, 2.5, 50), rng.normal(40, 0.5, 46)])
    data, model = average(values.tolist(), 1e-3, {"shifts": 1.0, "epsilon": 0.3})
    grid = np.linspace(-5, 45, 5001)
    by_hand = grid[np.log1p(2 * 0.3**2 * (values - grid[:, None]) ** 2).sum(axis=1).argmin()]
    assert gvm.infer.fit(data, model).bestfit[model.config.poi_index] == pytest.approx(by_hand, abs=0.01)
    fitter = Method.of().set_up(data, model).fitter
    assert minimum(fitter, False, **off).deviance > minimum(fitter, False).deviance + 10
