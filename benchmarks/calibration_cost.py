"""What the default recipe costs: beside `conditional`, beside the authors' toolkit, and in far toys."""

import timing  # isort: skip

import logging
from functools import partial
from statistics import geometric_mean

import numpy as np
from against_toolkit import top_mass_rows
from fresh_jobs import DRAWS, median_time
from inputs import DATA, new_data, published_workspaces
from scipy import stats

import pyhf_gvm as gvm

JOBS = {
    "fit with uncertainties": lambda *posed, **how: gvm.infer.fit(*posed, **how).uncertainty.sum(),
    "interval": lambda *posed, **how: gvm.infer.interval(*posed, **how).half_width,
    "CLs with its band": lambda *posed, **how: gvm.infer.cls(1.0, *posed, **how).cls,
    "limit": lambda *posed, **how: gvm.infer.upper_limit(*posed, **how).observed,
    "significance": lambda *posed, **how: gvm.infer.significance(*posed, **how).observed,
    "fit test": lambda *posed, **how: gvm.infer.goodness_of_fit(*posed, **how).p_value,
}


def _seconds(job, model, draws, bartlett):
    return median_time(lambda data: job(data, model, bartlett=bartlett), draws)[0]


def cost_rows():
    """With ε = 0.3 on everything, and new counts at each call."""
    costs = {name: [] for name in JOBS}
    for path in published_workspaces():
        workspace = gvm.Workspace.load(path).with_epsilon({"*": 0.3})
        model = workspace.model()
        draws = new_data(workspace.data(model), model.config.nmaindata, DRAWS + 1)
        for name, job in JOBS.items():
            costs[name].append(
                _seconds(job, model, draws, "adjusted") / _seconds(job, model, draws, "conditional")
            )
    return [(name, f"{geometric_mean(each):.1f}×", f"{max(each):.1f}×") for name, each in costs.items()]


def far_significance():
    """On `atlas_sbottom_regionA` with 2.6 times its signal injected."""
    workspace = gvm.Workspace.load(DATA / "workspaces" / "atlas_sbottom_regionA.json")
    model = workspace.model()
    observed = workspace.data(model)
    injected = gvm.infer.fit(observed, model).bestfit.copy()
    injected[model.config.poi_index] = 2.6
    data = [*np.round(model.expected_actualdata(injected)), *observed[model.config.nmaindata :]]
    found, seconds = timing.timed(partial(gvm.infer.significance, data, model, calctype="toybased", seed=1))
    plain = timing.timed(partial(gvm.infer.toys, 0.0, data, model, test_stat="q0", ntoys=50_000, seed=1))[1]
    error = found.p_value_error / stats.norm.pdf(found.observed)
    return f"{found.observed:.2f} ± {error:.2f}σ", f"{seconds:.1f} s", f"{plain:.1f} s"


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    timing.print_table(["job", "default over `conditional`", "worst file"], cost_rows())
    timing.print_table(["56 points of the top mass", "default", "`published`"], list(top_mass_rows()))
    timing.print_table(["toy significance", "time", "100,000 plain toys"], [far_significance()])
