"""Checks on the published workspaces that are too slow for the tests.

With ε = 0.3 on everything, our fit must be as low as Minuit's on `Model.logpdf`. Without ε, significances
must be those of a careful pyhf. (`speed.py` checks CLs and limits.)
"""

import timing  # isort: skip

import logging

import jax
import numpy as np
import pyhf
from iminuit import Minuit
from inputs import published_workspaces
from scipy import stats

import pyhf_gvm as gvm


def above_minuit(workspace):
    model = workspace.model()
    data = np.array(workspace.data(model))
    twice_nll = jax.jit(lambda x: -2 * model.logpdf(x, data)[0])
    minuit = Minuit(twice_nll, model.config.suggested_init(), grad=jax.jit(jax.grad(twice_nll)))
    minuit.limits, minuit.fixed = model.config.suggested_bounds(), model.config.suggested_fixed()
    minuit.errors, minuit.strategy, minuit.tol = 0.05, 0, 0.01
    ours = gvm.infer.fit(data, model)
    # logpdf cancels terms of n ln n, so a shapesys worth 1e11 events makes it jump in steps of 0.002.
    rounding = 2 * np.spacing(data.max() * np.log(data.max() + 2))
    assert abs(float(twice_nll(ours.bestfit)) - ours.twice_nll) < 1e-6 + rounding
    # Minuit can settle in such a step, so its point is judged by our likelihood, which has none.
    reached = np.array(minuit.migrad(ncall=200_000).values)
    there = gvm.infer.fit(data, model, reached, fixed_params=[True] * len(reached)).twice_nll
    assert abs(there - minuit.fval) < 1e-6 + rounding
    return ours.twice_nll - there


def significances(workspace):
    model = workspace.model()
    data = workspace.data(model)
    ours = gvm.infer.significance(data, model)
    try:
        theirs = pyhf.infer.hypotest(
            0, data, workspace.to_pyhf().model(), test_stat="q0", return_expected=True
        )
    except pyhf.exceptions.FailedMinimization:
        return f"{ours.observed:.4f}, {ours.expected:.4f}", "fails"
    return f"{ours.observed:.4f}, {ours.expected:.4f}", ", ".join(
        f"{stats.norm.isf(float(p)):.4f}" for p in theirs
    )


if __name__ == "__main__":
    logging.disable(logging.ERROR)
    pyhf.set_backend("jax", pyhf.optimize.scipy_optimizer(tolerance=1e-10))
    rows = []
    for path in published_workspaces():
        plain = gvm.Workspace.load(path)
        excess = above_minuit(plain.with_epsilon({"*": 0.3}))
        assert excess < 1e-3, path.stem
        rows.append((path.stem, f"{excess:.4f}", *significances(plain)))
    timing.print_table(["file", "−2 ln L above Minuit's", "our Z, observed and expected", "pyhf's"], rows)
