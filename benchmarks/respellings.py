"""How each answer changes when a workspace is respelt: python respellings.py [count] [file].

The spellings are other names, another order, another unit and start for the POI, and a clipping that never
acts. The table has the largest relative change of any number that a function gives.
"""

import json
import logging
import sys
from pathlib import Path

import numpy as np
from inputs import published_workspaces

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from answers import answers, changes
from random_workspaces import lopsided_workspace
from respelling import spellings

TOLERANCE = 0.005
EPSILONS = (0.0, 0.3, 0.71)


def largest_changes(spec, epsilon, rng):
    """By spelling and function."""
    original = answers(spec, epsilon=epsilon)
    return {
        (spelling, function): change
        for spelling, respelt in spellings(spec, rng).items()
        for function, change in changes(original, answers(*respelt, epsilon=epsilon)).items()
    }


def report(name, epsilon, found):
    missed = [f"{function} ({spelling})" for (spelling, function), by in found.items() if not by < TOLERANCE]
    print(f"| {name} | {epsilon:g} | {max(found.values()):.2%} | {', '.join(missed)} |", flush=True)
    return bool(missed)


def main():
    logging.disable(logging.WARNING)
    count, wanted = int(sys.argv[1]) if len(sys.argv) > 1 else 100, sys.argv[2:]
    print(f"| workspace | ε | largest change | over {TOLERANCE:.1%} |\n| --- | --- | --- | --- |")
    misses = 0
    for path in published_workspaces():
        if wanted and not any(part in path.stem for part in wanted):
            continue
        for epsilon in EPSILONS:
            found = largest_changes(json.loads(path.read_text()), epsilon, np.random.default_rng(0))
            misses += report(path.stem, epsilon, found)
    for epsilon in EPSILONS if count else ():
        rngs = [np.random.default_rng([seed, 1]) for seed in range(count)]
        by_seed = [largest_changes(lopsided_workspace(rng), epsilon, rng) for rng in rngs]
        worst = {key: max(each.get(key, 0) for each in by_seed) for found in by_seed for key in found}
        failed = sum(not max(found.values()) < TOLERANCE for found in by_seed)
        misses += report(f"{count} random, of which {failed} miss", epsilon, worst)
    raise SystemExit(f"{misses} rows miss the tolerance." if misses else 0)


if __name__ == "__main__":
    main()
