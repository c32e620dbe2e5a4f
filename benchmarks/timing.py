"""Import this first: it holds every library to one thread."""

import os
import subprocess
import sys
import time
from pathlib import Path

os.environ.update(
    OPENBLAS_NUM_THREADS="1",
    OMP_NUM_THREADS="1",
    MKL_NUM_THREADS="1",
    XLA_FLAGS="--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1",
)
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def timed(job, budget=1.0):
    """The job's result and its shortest time, over as many runs as fit in the budget (at least one)."""
    times = []
    while sum(times) < budget and len(times) < 50:
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return result, min(times)


def command(program, *arguments, timeout=None):
    """The output of a whole process of a program from this environment."""
    words = [Path(sys.executable).with_name(program), *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, check=True, timeout=timeout).stdout


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
