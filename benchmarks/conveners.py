"""A convener's two large jobs: a combination the size of HERA's, and every average of the PDG.

python benchmarks/conveners.py [hera] [pdg]
"""

import timing  # isort: skip

import json
import logging
import resource
import sys
import time

import numpy as np
from inputs import DATA

import pyhf_gvm as gvm


def like_hera(seed, relative, measurements=3000, observables=1300, sources=170, data_sets=41):
    """Invented. Each data set has a range of the observables, and some of the correlated sources."""
    rng = np.random.default_rng(seed)
    truth, size = rng.uniform(0.2, 2, observables), -(-measurements // data_sets)
    starts = np.linspace(0, observables - size, data_sets).astype(int)
    measured = np.concatenate([start + np.arange(size) for start in starts])[:measurements]
    data_set = np.arange(measurements) // size
    shifts = (
        rng.normal(0, 0.004, (sources, measurements)) * (rng.random((sources, data_sets)) < 0.3)[:, data_set]
    )
    shifts[0], shifts[1], shifts[2] = 0.015 * (data_set % 2), 0.02 * (1 - data_set % 2), 0.005
    own = {"stat": rng.uniform(0.005, 0.05, measurements), "uncor": rng.uniform(0.003, 0.02, measurements)}
    scatter = (
        sum(each * rng.normal(size=measurements) for each in own.values()) + rng.normal(size=sources) @ shifts
    )
    values, unit = truth[measured] * (1 + scatter), 1 if relative else truth[measured]
    entries = [{"name": name, "shifts": each * unit} for name, each in own.items()]
    entries += [{"name": f"sys{i}", "shifts": each * unit, "correlation": 1} for i, each in enumerate(shifts)]
    return {
        "measurements": [
            {"name": f"m{i}", "value": value, "observable": f"x{measured[i]}"}
            for i, value in enumerate(values.tolist())
        ],
        "sources": [entry | {"relative": relative} for entry in entries],
    }


def plain_least_squares(spec):
    """Generalised least squares and its covariance, with the shifts as written."""
    values = np.array([each["value"] for each in spec["measurements"]])
    names = np.array([each["observable"] for each in spec["measurements"]])
    design = 1.0 * (names[:, None] == np.unique(names))
    shifts = np.array([each["shifts"] for each in spec["sources"]])
    start = time.perf_counter()
    covariance = shifts[2:].T @ shifts[2:] + np.diag((shifts[:2] ** 2).sum(axis=0))
    weighted = np.linalg.solve(covariance, design)
    np.linalg.inv(design.T @ weighted) @ (weighted.T @ values)
    return time.perf_counter() - start


def hera():
    rows = []
    for seed, (relative, bartlett) in enumerate(
        [(False, "conditional"), (True, "conditional"), (False, "adjusted")]
    ):
        spec = like_hera(seed, relative)
        plain, start = plain_least_squares(spec), time.perf_counter()
        combination = gvm.Combination(spec).with_epsilon({"*": 0.3})
        result = combination.average(bartlett=bartlett)
        seconds, megabytes = (
            time.perf_counter() - start,
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3,
        )
        gaps = []
        for name in list(result.observables)[::200]:
            model, data = combination.compiled(name)
            (full,) = gvm.infer.interval(data, model, bartlett=bartlett).pieces
            gaps.append(
                np.abs(np.subtract(result.observables[name].intervals, full)).max() / (np.ptp(full) / 2)
            )
        del combination, result, model
        shifts = "relative" if relative else "absolute"
        rows.append(
            [
                shifts,
                bartlett,
                f"{seconds:.1f} s",
                f"{plain:.2f} s",
                f"{seconds / plain:.1f}×",
                f"{megabytes:.0f} MB",
                f"{max(gaps):.4f}σ",
            ]
        )
    timing.print_table(
        ["shifts", "bartlett", "average", "NumPy", "ratio", "peak so far", "ends against `interval`"], rows
    )


def as_combination(quantity):
    listed = quantity["measurements"]
    return {
        "measurements": [
            {"name": f"{i} {each['name']}", "value": each["value"]} for i, each in enumerate(listed)
        ],
        "sources": [
            {"name": "error", "shifts": [{"up": abs(m["up"]), "down": -abs(m["down"])} for m in listed]}
        ],
    }


def pdg():
    quantities = json.loads((DATA / "averages" / "pdg2026_averages.json").read_text())
    rows = []
    for epsilon in (0, 0.3):
        start, values, factors, doubts = time.perf_counter(), 0, 0, 0
        for each in quantities:
            result = gvm.Combination(as_combination(each)).with_epsilon({"error": epsilon}).average()
            blue, error = result.observables["mu"].blue, (each["pdg_error_up"] + each["pdg_error_down"]) / 2
            values += abs(blue.value - each["pdg_value"]) < 0.05 * error
            factors += abs(blue.scale_factor - (each["pdg_scale_factor"] or 1)) < 0.05
            doubts += bool(result.doubts)
        rows.append(
            [epsilon, len(quantities), values, factors, doubts, f"{time.perf_counter() - start:.1f} s"]
        )
    timing.print_table(
        ["ε", "averages", "values within 0.05σ", "S within 0.05", "with a doubt", "time"], rows
    )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for job in sys.argv[1:] or ("hera", "pdg"):
        {"hera": hera, "pdg": pdg}[job]()
