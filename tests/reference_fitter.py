"""A slow, obvious fitter. It knows only `Model.logpdf`, and starts where pyhf would."""

import numpy as np
from scipy import optimize


def lowest_twice_nll(data, model):
    config = model.config
    start, floats = np.array(config.suggested_init()), ~np.array(config.suggested_fixed())

    def twice_nll(floating):
        x = start.copy()
        x[floats] = floating
        return np.nan_to_num(-2 * model.logpdf(x, data)[0], nan=1e10, posinf=1e10)

    bounds = np.array(config.suggested_bounds())[floats]
    found = optimize.minimize(twice_nll, start[floats], method="SLSQP", bounds=bounds, tol=1e-9)
    return found.fun
