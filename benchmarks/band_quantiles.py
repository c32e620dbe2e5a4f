"""The expected band beside the quantiles of the observed limit, on data without signal.

    OPENBLAS_NUM_THREADS=1 python benchmarks/band_quantiles.py

pyhf draws the counts and every auxiliary measurement, around the fit without signal and without ε. The quoted
uncertainties stay as they are. It takes about twenty minutes on two cores.
"""

import logging
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from inputs import DATA
from scipy import stats

import pyhf_gvm as gvm

CASES = [
    ("faults/signal_tail", "sig_theory", 1500),
    ("faults/signal_tail_wide", "sig_theory", 1500),
    ("faults/signal_tail", "bkg_norm", 1500),
    ("workspaces/atlas_1lbb", "SigXSec", 500),
    ("workspaces/atlas_3l_erjr", "*", 500),
    ("workspaces/atlas_1lbb", "*", 200),
]
EPSILONS = (0, 0.3, 0.5, 0.71)


def observed_limit(data, model):
    try:
        return gvm.infer.upper_limit(data, model).observed
    except gvm.FitError:
        return np.inf


def band_over_quantiles(name, pattern, trials, epsilon):
    logging.disable(logging.WARNING)
    plain = gvm.Workspace.load(DATA / f"{name}.json")
    model, uncertain = plain.model(), plain.with_epsilon({pattern: epsilon})
    start, fixed = model.config.suggested_init(), model.config.suggested_fixed()
    start[model.config.poi_index], fixed[model.config.poi_index] = 0, True
    np.random.seed(1)  # noqa: NPY002
    drawn = model.make_pdf(gvm.infer.fit(plain.data(model), model, start, None, fixed).bestfit).sample(
        (trials,)
    )
    model = uncertain.model()
    data = uncertain.data(model)
    limits = [observed_limit([*each, *data[len(each) :]], model) for each in drawn]
    quantiles = np.quantile(limits, stats.norm.cdf([-2, -1, 0, 1, 2]), method="nearest")
    return np.array(gvm.infer.upper_limit(data, model).expected) / quantiles


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        rows = [
            (case, [pool.submit(band_over_quantiles, *case, each) for each in EPSILONS]) for case in CASES
        ]
        for (name, pattern, _), cells in rows:
            ratios = (" ".join(f"{ratio:.2f}" for ratio in cell.result()) for cell in cells)
            print(f"| `{name.split('/')[1]}`, `{pattern}` |", " | ".join(ratios), "|", flush=True)
