"""Run independent tasks in this process, on local processes, or on someone else's executor."""

import os
import pickle
import re
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Executor, Future, wait
from itertools import chain, islice
from numbers import Integral
from typing import Any

from pyhf_gvm.errors import GVMError, InputError, import_extra
from pyhf_gvm.parallel.worker_logs import Logged, replayed, silence_inherited_handlers

Numbered = Iterator[tuple[int, Any]]
Results = Generator[tuple[int, Any]]

# Deep enough for an adaptive cluster to see a queue and grow.
_REMOTE_WINDOW = 512
_POOL_RESTARTS = 3
_CONNECT_SECONDS = 10
_ADDRESS = re.compile(r"\w+://.+|.*:\d+")

_worker_function: Callable[[Any], Any]
"""Set in our own worker processes only, so that a model crosses to each of them once."""


def run_tasks[Task, Result](
    function: Callable[[Task], Result],
    tasks: Iterable[Task],
    *,
    executor: Any = None,
    progress: str | None = None,
) -> Iterator[tuple[int, Result]]:
    """Yield `(index, function(task))` for each task, in the order that they finish.

    `executor` is None (this process), a number of local processes, a Dask scheduler's address,
    a Dask `Client` or a `concurrent.futures.Executor`. `function` must pickle. Bind what the tasks
    share to it with `functools.partial`: local and Dask workers then receive that once.
    `progress` labels a progress bar on standard error.
    """
    results = _dispatch(function, enumerate(tasks), executor)
    if progress is None:
        return results
    from tqdm import tqdm

    total = len(tasks) if isinstance(tasks, Sized) else None
    # A batch system's log file gets a line now and then, not ten a second.
    pause = 0.1 if sys.stderr.isatty() else 10
    return iter(tqdm(results, desc=progress, total=total, leave=False, delay=1, mininterval=pause))


def check_executor(executor: Any) -> None:
    """Raise an InputError unless `run_tasks` takes this kind of executor. It connects to nothing."""
    if not (
        executor is None
        or (isinstance(executor, Integral) and int(executor) >= 1)
        or (isinstance(executor, str) and _ADDRESS.fullmatch(executor))
        or isinstance(executor, Executor)
        or hasattr(executor, "get_executor")
    ):
        raise InputError(
            f"the executor is {executor!r}. Give a positive number of processes, a Dask scheduler's address "
            "(as in tcp://host:8786), a Dask Client or a concurrent.futures.Executor."
        )


def _dispatch(function: Callable[[Any], Any], tasks: Numbered, executor: Any) -> Numbered:
    check_executor(executor)
    if executor is None or executor == 1:
        return ((index, function(task)) for index, task in tasks)
    if isinstance(executor, Executor):
        return _windowed(lambda task: executor.submit(function, task), tasks, _REMOTE_WINDOW, {})
    if isinstance(executor, Integral):
        return replayed(_on_processes(Logged(function), tasks, int(executor)))
    if isinstance(executor, str):
        return replayed(_on_scheduler(Logged(function), tasks, executor))
    return replayed(_on_client(Logged(function), tasks, executor))


def _windowed(
    submit: Callable[[Any], Future[Any]], tasks: Numbered, window: int, unfinished: dict[int, Any]
) -> Numbered:
    """Keep at most `window` tasks submitted. If this fails, `unfinished` holds the tasks that it lost."""
    running: dict[Future[Any], int] = {}
    try:
        while True:
            for index, task in islice(tasks, window - len(running)):
                unfinished[index] = task
                running[submit(task)] = index
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                index = running.pop(future)
                result = future.result()
                del unfinished[index]
                yield index, result
    finally:
        for future in running:
            future.cancel()


def _on_processes(function: Callable[[Any], Any], tasks: Numbered, count: int) -> Results:
    from concurrent.futures import ProcessPoolExecutor

    for _ in range(1 + _POOL_RESTARTS):
        lost: dict[int, Any] = {}
        try:
            with ProcessPoolExecutor(count, initializer=_start_worker, initargs=(function,)) as pool:
                yield from _on_pool(pool, tasks, 2 * count, lost)
            return
        except BrokenExecutor:
            tasks = chain(lost.items(), tasks)
    raise GVMError(
        f"worker processes died {1 + _POOL_RESTARTS} times. If memory ran out, use fewer. "
        'In a script, start the work under `if __name__ == "__main__":`.'
    )


def _on_pool(pool: Executor, tasks: Numbered, window: int, lost: dict[int, Any]) -> Numbered:
    return _windowed(lambda task: pool.submit(_call_in_worker, task), tasks, window, lost)


def _start_worker(function: Callable[[Any], Any]) -> None:
    from threadpoolctl import threadpool_limits

    global _worker_function
    _worker_function = function
    silence_inherited_handlers()
    # Ctrl-C ends a worker at once, and without a traceback of its own.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # The limit reaches the libraries already loaded; the variables reach those loaded later.
    threadpool_limits(1)
    os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", OMP_NUM_THREADS="1")
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A pool's workers would otherwise wait for ever after their parent is killed."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _call_in_worker(task: Any) -> Any:
    return _worker_function(task)


def _on_scheduler(function: Callable[[Any], Any], tasks: Numbered, address: str) -> Results:
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f'no Dask scheduler answers at "{address}" ({error}). Give the address that it printed, '
            "as in tcp://host:8786."
        ) from None
    with client:
        yield from _on_client(function, tasks, client)


def _on_client(function: Callable[[Any], Any], tasks: Numbered, client: Any) -> Results:
    distributed = import_extra("distributed", "dask")
    # A task, not scattered data: the scheduler can run it again when the worker that held it dies.
    shared = client.submit(pickle.loads, pickle.dumps(function), pure=False)
    executor = client.get_executor(pure=False)
    try:
        # Pickled, because Dask searches the lists and tuples in arguments for tasks of its own.
        yield from _windowed(
            lambda task: executor.submit(_call_pickled, shared, pickle.dumps(task)), tasks, _REMOTE_WINDOW, {}
        )
    except distributed.KilledWorker:
        raise GVMError(
            "Dask's workers kept dying on one task. Their logs say why; check their memory."
        ) from None
    except CancelledError:
        raise GVMError("the Dask cluster dropped the work. Its scheduler may have stopped.") from None


def _call_pickled(function: Callable[[Any], Any], task: bytes) -> Any:
    return function(pickle.loads(task))
