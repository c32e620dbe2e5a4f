"""How often random restarts find a lower minimum than a fit with the default options does.

    python benchmarks/missed_minima.py [RANDOM WORKSPACES [RESTARTS]]

Each case is a best fit, and conditional fits at several values of the parameter of interest. Every restart
is a whole fit, search included, from a random point. None starts from the answer that it checks.
"""

import timing  # isort: skip

import logging
import runpy
import sys
from pathlib import Path

import numpy as np
from inputs import published_workspaces

import pyhf_gvm as gvm

hard_workspace = runpy.run_path(Path(__file__).parents[1] / "tests" / "hard_models.py")["hard_workspace"]

MISS = 0.01
"""In −2 ln L."""


def excess(data, model, rng, restarts, poi=None):
    """How far the default fit lies above the lowest of the restarts."""
    config = model.config
    start, fixed = np.array(config.suggested_init()), np.array(config.suggested_fixed())
    if poi is not None:
        start[config.poi_index], fixed[config.poi_index] = poi, True
    default = gvm.infer.fit(data, model, start, fixed_params=fixed)
    widths, lowest = default.prefit_width, default.twice_nll
    for _ in range(restarts):
        kicks = rng.normal(size=len(start)) * rng.choice([0.3, 1, 2])
        kicks[rng.integers(len(start))] = rng.choice([-8, -4, 4, 8])
        moved = np.where(widths > 0, start + kicks * widths, start * np.exp(kicks / 3))
        try:
            lowest = min(
                lowest,
                gvm.infer.fit(data, model, np.where(fixed, start, moved), fixed_params=fixed).twice_nll,
            )
        except gvm.GVMError:
            continue
    return default.twice_nll - lowest


def excesses(workspace, rng, restarts, values):
    """A failed default fit is a miss."""
    model = workspace.model()
    for poi in (None, *values):
        try:
            yield excess(workspace.data(model), model, rng, restarts, poi)
        except gvm.FitError:
            yield np.inf


def on_random(count, restarts, epsilon):
    for seed in range(count):
        workspace, rng = gvm.Workspace(hard_workspace(seed)), np.random.default_rng(seed)
        yield from excesses(workspace.with_epsilon({"*": epsilon}), rng, restarts, [0, rng.uniform(0.2, 3)])


def on_published(restarts, epsilon):
    """Conditional fits from 0 to well past the limit."""
    for path in published_workspaces():
        workspace = gvm.Workspace.load(path)
        model = workspace.model()
        limit = gvm.infer.upper_limit(workspace.data(model), model).observed
        values = limit * np.array([0, 0.25, 0.5, 0.75, 0.9, 1, 1.25, 1.5, 1.75, 2, 2.5])
        yield from excesses(
            workspace.with_epsilon({"*": epsilon}), np.random.default_rng(0), restarts, values
        )


def row(name, found):
    found = np.array(list(found))
    misses = np.count_nonzero(found > MISS)
    return name, len(found), misses, f"{misses / len(found):.2%}", f"{found.max():.2f}"


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    restarts = int(sys.argv[2]) if len(sys.argv) > 2 else 10
    rows = [
        row(f"hard random, ε = {epsilon}", on_random(count, restarts, epsilon))
        for epsilon in (0, 0.3, 0.5, 1)
    ]
    rows += [row(f"nine ATLAS files, ε = {epsilon}", on_published(restarts, epsilon)) for epsilon in (0.5, 1)]
    timing.print_table(["inputs", "fits", "missed", "rate", "worst, in −2 ln L"], rows)
