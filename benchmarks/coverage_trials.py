"""Trials with a known truth. They are drawn here, by code that the calibration does not use."""

import json
import logging

import numpy as np
from inputs import DATA

import pyhf_gvm as gvm

ONE_SIGMA = 0.682689


def _p_values(datasets, model, true_values, recipe, *, with_cls=False):
    """For each trial that can be fitted: of the true values, of the fit, and CLs of the true signal."""
    logging.disable(logging.WARNING)
    rows = []
    for data in datasets:
        try:
            fit = gvm.infer.goodness_of_fit(data, model, bartlett=recipe)
            test = gvm.infer.joint_test(data, model, true_values, bartlett=recipe)
            cls = (
                gvm.infer.hypotest(*true_values.values(), data, model, bartlett=recipe)
                if with_cls
                else np.nan
            )
        except gvm.GVMError:
            continue
        rows.append((test.p_value, fit.p_value if fit.ndof else np.nan, cls))
    return np.array(rows).T


def _rates(p_values, trials):
    """In percent. An interval covers exactly when the test of the true value passes."""
    test, fit, cls = p_values
    rates = {"68.3": test > 1 - ONE_SIGMA, "95": test > 0.05, "99.7": test > 0.0027}
    if not np.isnan(fit).all():
        rates |= {f"fit {level}": fit < level / 100 for level in (5, 20, 50, 80, 95)}
    if not np.isnan(cls).all():
        rates["CLs"] = cls < 0.05
    return {name: 100 * float(each.mean()) for name, each in rates.items()} | {"failed": trials - len(test)}


def linear_trials(layout, epsilon, trials, seed=1):
    """The truth is 0. Only y − u matters in a linear model, so u stays 0 and y has the whole covariance."""
    model, observed = layout.combination.with_epsilon({layout.uncertain: epsilon}).compiled()
    rng, covariance, terms = np.random.default_rng(seed), layout.covariance(), len(model.terms)
    datasets = np.tile(observed, (trials, 1))
    datasets[:, : len(covariance)] = rng.multivariate_normal(np.zeros(len(covariance)), covariance, trials)
    datasets[:, -terms:] = rng.gamma(1 / (4 * epsilon**2), 4 * epsilon**2, (trials, terms))
    return datasets, model


def linear(layout, epsilon, recipe, trials, tested=1):
    datasets, model = linear_trials(layout, epsilon, trials)
    truth = dict.fromkeys(layout.combination.observables[:tested], 0.0)
    return _rates(_p_values(datasets, model, truth, recipe), trials)


def counting_workspace(path):
    if path.parent.name == "workspaces":
        spec = json.loads(path.read_text())
        config = spec["measurements"][0]["config"]
        # The true signal can lie above the written bound.
        for parameter in config["parameters"]:
            if parameter["name"] == config["poi"] and "bounds" in parameter:
                parameter["bounds"][0][1] = 1e6
        return gvm.Workspace(spec)
    inputs = json.loads(path.read_text())
    return gvm.Workspace.simplified(
        *(inputs[key] for key in ("observed", "background", "covariance", "signal"))
    )


def counting_inputs():
    return [*sorted(DATA.glob("simplified/*.json")), *sorted(DATA.glob("workspaces/*.json"))]


def counting(path, epsilon, recipe, trials):
    """pyhf draws the trials. The truth is the fit without ε, with a signal where CLs is least conservative.

    That is the +2σ expected limit; or the best fit, if the data have more.
    """
    logging.disable(logging.WARNING)
    plain = counting_workspace(path)
    model = plain.model()
    data, poi = plain.data(model), model.config.poi_index
    start, fixed = list(gvm.infer.fit(data, model).bestfit), model.config.suggested_fixed()
    start[poi], fixed[poi] = max(gvm.infer.upper_limit(data, model).expected[4], start[poi]), True
    truth = gvm.infer.fit(data, model, start, None, fixed).bestfit
    model = plain.with_epsilon({"*": epsilon}).model()
    np.random.seed(1)  # noqa: NPY002
    counts = np.random.default_rng(1).poisson(
        model.expected_actualdata(truth).clip(0), (trials, model.config.nmaindata)
    )
    datasets = np.hstack([counts, model.constraint_model.make_pdf(truth).sample((trials,))])
    # The constraint of a fixed parameter is no measurement.
    constrained = [
        i
        for name in model.config.auxdata_order
        for i in range(model.config.npars)[model.config.par_slice(name)]
    ]
    held = model.config.nmaindata + np.flatnonzero(np.array(model.config.suggested_fixed())[constrained])
    datasets[:, held] = np.array(data)[held]
    return _rates(
        _p_values(datasets, model, {model.config.poi_name: truth[poi]}, recipe, with_cls=True), trials
    )
