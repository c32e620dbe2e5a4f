from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count, islice

import numpy as np
import pytest
from threadpoolctl import threadpool_limits
from worker_tasks import always_die, blas_threads, die_once, square

from pyhf_gvm.errors import GVMError, InputError
from pyhf_gvm.parallel.execution import check_executor, run_tasks

SQUARES = [(number, number**2) for number in range(20)]


@pytest.fixture(params=[None, 1, 2, "threads"])
def executor(request):
    with ThreadPoolExecutor(2) as threads:
        yield threads if request.param == "threads" else request.param


def test_each_task_is_answered_once_under_its_index(executor):
    assert sorted(run_tasks(square, range(20), executor=executor, progress="squares")) == SQUARES


def test_endless_tasks_are_taken_a_window_at_a_time(executor):
    tasks = count()
    results = run_tasks(square, tasks, executor=executor)
    assert all(result == index**2 for index, result in islice(results, 5))
    results.close()
    assert next(tasks) < 2000


def test_an_error_in_a_task_reaches_the_caller(executor):
    with pytest.raises(InputError, match="-3 is negative"):
        list(run_tasks(square, [1, -3, 2], executor=executor))


@pytest.mark.parametrize("executor", [0, -1, 2.5, object(), "nonsense", "4", ""])
def test_other_executors_are_refused(executor):
    with pytest.raises(InputError, match="positive number of processes"):
        run_tasks(square, [1], executor=executor)
    with pytest.raises(InputError, match="positive number of processes"):
        check_executor(executor)


@pytest.mark.parametrize("executor", [None, 1, np.int64(3), "tcp://host.invalid:8786", "host.invalid:8786"])
def test_checking_an_executor_connects_to_nothing(executor):
    assert check_executor(executor) is None


def test_the_tasks_of_a_killed_process_are_run_again(tmp_path):
    marker = tmp_path / "died"
    assert sorted(run_tasks(partial(die_once, marker, square), range(20), executor=2)) == SQUARES
    assert marker.exists()


def test_a_task_that_always_kills_its_process_ends_the_run():
    with pytest.raises(GVMError, match="worker processes died"):
        list(run_tasks(always_die, range(3), executor=2))


def test_workers_have_one_blas_thread():
    blas_threads(None)
    with threadpool_limits(2):
        assert dict(run_tasks(blas_threads, range(2), executor=2)) == {0: 1, 1: 1}
