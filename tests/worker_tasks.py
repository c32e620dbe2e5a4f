"""Tasks for worker processes, which must be able to import them."""

import os
import signal
from pathlib import Path

from pyhf_gvm.errors import InputError


def square(number):
    if number < 0:
        raise InputError(f"{number} is negative.")
    return number * number


def die_once(marker, function, task):
    """Kill the process that runs this, the first time that any process does."""
    try:
        Path(marker).touch(exist_ok=False)
    except FileExistsError:
        return function(task)
    return always_die(task)


def always_die(task):
    os.kill(os.getpid(), signal.SIGKILL)


def blas_threads(task):
    import numpy  # noqa: F401
    from threadpoolctl import threadpool_info

    return max(library["num_threads"] for library in threadpool_info())
