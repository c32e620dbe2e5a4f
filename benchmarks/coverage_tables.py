"""Measure how often each Bartlett recipe covers, and print the tables.

Usage: python benchmarks/coverage_tables.py [standard] [random] [counts] [--toys N] [--jobs N]
"""

import argparse
import json
import logging

import numpy as np
from inputs import DATA, TOP_MASS

import pyhf_gvm as gvm

RECIPES = ("none", "published", "conditional", "marginal")


def average(stat, *sources):
    measurements = [{"name": f"m{i}", "value": 0.0} for i in range(len(stat))]
    listed = [{"name": f"syst{i}", "shifts": [1.0] * len(stat), **source} for i, source in enumerate(sources)]
    return gvm.Combination(
        {"measurements": measurements, "sources": [{"name": "stat", "shifts": stat}, *listed]}
    )


def standard():
    layouts = {
        "single": average([0.1], {}),
        "four": average([1.0] * 4, {"independent": True}),
        "four, precise": average([0.3] * 4, {"independent": True}),
        "ten": average([1.0] * 10, {"correlation": 0.5}),
        "fifteen": average([0.3] * 15, {}),
        "top mass": gvm.Combination.load(TOP_MASS),
    }
    for name, combination in layouts.items():
        for epsilon in (0.2, 0.4, 0.6):
            sources = "LHCbJES" if name == "top mass" else "syst*"
            yield name, epsilon, combination.with_epsilon({sources: epsilon}).to_workspace(), {}


def random():
    rng = np.random.default_rng(2027)
    for _ in range(8):
        count = int(rng.integers(2, 11))
        stat = (rng.uniform(0.1, 1.2) * rng.uniform(0.6, 1.4, count)).tolist()
        kinds = [{"independent": True}, *({"correlation": rho} for rho in (0, 0.3, 0.7, 1))]
        chosen = [kinds[rng.integers(len(kinds))] for _ in range(rng.integers(1, 3))]
        combination = average(
            stat, *({"shifts": rng.uniform(0.3, 1.5, count).tolist(), **kind} for kind in chosen)
        )
        name = f"{count}: " + ", ".join(
            f"ρ = {k['correlation']}" if "correlation" in k else "independent" for k in chosen
        )
        for epsilon in (0.4, 0.6):
            yield name, epsilon, combination.with_epsilon({"syst*": epsilon}).to_workspace(), {}


def counts():
    """The true signal is the one expected to be excluded at +2σ, where CLs is least conservative."""
    simplified = json.loads((DATA / "simplified" / "cms_hh4b_met_22.json").read_text())
    workspaces = {
        name: gvm.Workspace.load(DATA / "workspaces" / f"{name}.json")
        for name in ("atlas_sbottom_regionA", "atlas_3l_erjr", "atlas_stau")
    }
    workspaces["cms_hh4b_met_22"] = gvm.Workspace.simplified(
        *(simplified[key] for key in ("observed", "background", "covariance", "signal"))
    )
    for name, plain in workspaces.items():
        model = plain.model()
        signal = gvm.infer.upper_limit(plain.data(model), model).expected[4]
        for epsilon in (0, 0.2, 0.4):
            yield name, epsilon, plain.with_epsilon({"*": epsilon}), {"true_value": signal, "exclusion": True}


def print_table(layouts, toys, jobs):
    header = ["layout", "ε", *RECIPES, "fit test", *(["CLs excludes"] if layouts is counts else []), "failed"]
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for name, epsilon, workspace, options in layouts():
        model = workspace.model()
        result = gvm.infer.coverage(
            workspace.data(model), model, bartlett=RECIPES, ntoys=toys, seed=1, executor=jobs, **options
        )
        cells = [" / ".join(f"{100 * rate.measured:.1f}" for rate in row.intervals) for row in result.rows]
        for rates in ([row.fit_test for row in result.rows], [row.exclusion for row in result.rows]):
            cells += [" / ".join(f"{100 * rate.measured:.1f}" for rate in rates)] if rates[0] else []
        cells += ["–"] * (len(header) - 3 - len(cells))
        print("| " + " | ".join(map(str, [name, epsilon, *cells, result.toys.failed])) + " |", flush=True)
    print()


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    tables = {layouts.__name__: layouts for layouts in (standard, random, counts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables))
    parser.add_argument("--toys", type=int, help="by default 20,000 for standard, and 4,000 for the rest")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    for table in arguments.tables:
        print_table(tables[table], arguments.toys or (20000 if table == "standard" else 4000), arguments.jobs)
