"""Measure how often intervals cover and tests reject, and draw docs/coverage.png.

    OPENBLAS_NUM_THREADS=1 python coverage_tables.py [named] [random] [counts] [--jobs N] [--results FILE]

Rows are added to the results file, and those that are in it already are not measured again. With two
processes, each group takes up to an hour.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import coverage_layouts
import coverage_trials
import matplotlib.pyplot as plt
import numpy as np

RECIPES = {"conditional": "tab:orange", "adjusted": "tab:blue"}
EPSILONS = (0.2, 0.4, 0.6, 0.71)
TARGETS = {"68.3": (64, 72), "95": (93.5, 96.5), "fit 5": (3.5, 6.5)}
TARGETS |= {f"fit {level}": (level - 5, level + 5) for level in (20, 50, 80)}
TITLES = {
    "68.3": "a 68.3% interval covers",
    "95": "a 95% interval covers",
    "fit 5": "a fit test at 5% rejects",
}
FIGURE = Path(__file__).parents[1] / "docs" / "coverage.png"


def linear_jobs(layouts, trials):
    for layout in layouts:
        for epsilon in EPSILONS:
            for recipe in RECIPES:
                yield (
                    layout.name,
                    epsilon,
                    recipe,
                    partial(coverage_trials.linear, layout, epsilon, recipe, trials),
                )


def counting_jobs():
    for path in coverage_trials.counting_inputs():
        for epsilon in (0, 0.3, 0.5, 0.71):
            yield (
                path.stem,
                epsilon,
                "adjusted",
                partial(coverage_trials.counting, path, epsilon, "adjusted", 1000),
            )


GROUPS = {
    "named": lambda: linear_jobs(coverage_layouts.named(), 6000),
    "random": lambda: linear_jobs(coverage_layouts.random(40, seed=2027), 2500),
    "counts": counting_jobs,
}


def measure(groups, jobs, path):
    rows = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    known = {tuple(row["key"]) for row in rows}
    with ProcessPoolExecutor(jobs) as pool, path.open("a") as file:
        wanted = [((group, *key), job) for group in groups for *key, job in GROUPS[group]()]
        for key, future in [(key, pool.submit(job)) for key, job in wanted if key not in known]:
            rows.append({"key": key, **future.result()})
            print(json.dumps(rows[-1]), file=file, flush=True)
    return rows


def selected(rows, groups, epsilon, recipe):
    return [row for row in rows if row["key"][0] in groups and tuple(row["key"][2:]) == (epsilon, recipe)]


def print_rows(rows):
    for row in rows:
        rates = ", ".join(f"{name} {rate:.4g}" for name, rate in row.items() if name != "key")
        print(*row["key"], rates, sep=" | ")


def print_summary(rows):
    """The range of each rate, and how many layouts lie below and above its target."""
    for recipe in RECIPES:
        for epsilon in EPSILONS:
            cells = []
            for name, (low, high) in TARGETS.items():
                chosen = selected(rows, ("named", "random"), epsilon, recipe)
                if len(rates := np.array([row[name] for row in chosen if name in row])):
                    misses = f"{(rates < low).sum()} below, {(rates > high).sum()} above, of {len(rates)}"
                    cells.append(f"{rates.min():.1f}–{rates.max():.1f} ({misses})")
            print(recipe, epsilon, *cells, sep=" | ")


def draw(rows):
    figure, panels = plt.subplots(1, 3, figsize=(11, 3.6), layout="constrained")
    for axes, name in zip(panels, TITLES, strict=True):
        axes.axhspan(*TARGETS[name], color="0.9", label="target")
        for side, (recipe, colour) in zip((-0.2, 0.2), RECIPES.items(), strict=True):
            for place, epsilon in enumerate(EPSILONS):
                chosen = selected(rows, ("named", "random"), epsilon, recipe)
                rates = [row[name] for row in chosen if name in row]
                spread = place + side + np.linspace(-0.13, 0.13, len(rates))
                axes.plot(spread, rates, ".", color=colour, markersize=4, label=None if place else recipe)
        axes.set_xticks(range(len(EPSILONS)), EPSILONS)
        axes.set(xlabel="ε", ylabel="%", title=TITLES[name])
    panels[0].legend(loc="upper left")
    figure.savefig(FIGURE, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=list(GROUPS))
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--results", type=Path, default=Path("coverage.jsonl"))
    arguments = parser.parse_args()
    results = measure(arguments.groups, arguments.jobs, arguments.results)
    print_rows(results)
    print_summary(results)
    if "random" in arguments.groups:
        draw(results)
