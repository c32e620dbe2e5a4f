"""Time this code beside release 0.1.0, which is taken from git, and compare their answers.

python benchmarks/against_release.py [GROUP ...]
"""

import timing  # isort: skip

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from fresh_jobs import GROUPS

RELEASE = "551a472"
HERE = Path(__file__).parent


def run(group, source=None):
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    words = [sys.executable, HERE / "fresh_jobs.py", group]
    return json.loads(subprocess.run(words, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def compared(ours, theirs):
    """A table cell. Answers differ where one release finds a lower minimum, or a later crossing."""
    differing = np.count_nonzero(~np.isclose(ours[1], theirs[1], rtol=5e-3, atol=1e-4))
    time = f"{ours[0] * 1e3:.3g} ms" if ours[0] < 1 else f"{ours[0]:.3g} s"
    return f"{time}, {theirs[0] / ours[0]:.1f}×" + "*" * bool(differing)


def print_group(group, ours, theirs):
    jobs = list(next(iter(ours.values())))
    if any(list(each) != jobs for each in ours.values()):
        rows = [
            (name, job, compared(ours[name][job], theirs[name][job])) for name in ours for job in ours[name]
        ]
        timing.print_table([group, "job", "time, speed-up"], rows)
        return
    rows = [[name, *(compared(ours[name][job], theirs[name][job]) for job in jobs)] for name in ours]
    means = [geometric_mean(theirs[name][job][0] / ours[name][job][0] for name in ours) for job in jobs]
    timing.print_table([group, *jobs], [*rows, ["geometric mean", *(f"{mean:.1f}×" for mean in means)]])


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(GROUPS):
        sys.exit(f"Unknown groups: {', '.join(unknown)}. Choose from: {', '.join(GROUPS)}.")
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "-C", HERE.parent, "archive", RELEASE, "src", "schemas"])
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        for group in sys.argv[1:] or GROUPS:
            print_group(group, run(group), run(group, Path(folder, "src")))
    print("* Some answers differ by more than 0.5%.")
