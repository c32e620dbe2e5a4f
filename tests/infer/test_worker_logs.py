"""What a task logs on a worker reaches the caller's logging, once and at the caller's level."""

import logging
import subprocess
import sys
from functools import partial

import pytest
from command_line import BACKGROUND, PATCHSET
from workspace_checks import example

from pyhf_gvm import InputError
from pyhf_gvm.parallel.execution import run_tasks
from pyhf_gvm.spec.edits import with_epsilon


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_warn_as_the_parent_does_and_obey_quiet(method):
    script = (
        f"import multiprocessing; multiprocessing.set_start_method({method!r}); "
        "from pyhf_gvm.presentation.cli import main; main()"
    )

    def warnings(*flags):
        arguments = [*flags, "grid", BACKGROUND, PATCHSET, "--epsilon", "*=0.2", "--jobs", "2"]
        done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, check=True)
        return done.stderr.decode()

    loud = warnings()
    assert loud.count("skips parameters") == loud.count('Warning: "*" skips parameters') == 1
    assert warnings("--quiet") == ""


@pytest.fixture(params=["processes", "dask processes", "dask threads"])
def executor(request, tmp_path):
    if request.param == "processes":
        yield 2
        return
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=2,
            processes=request.param == "dask processes",
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            local_directory=str(tmp_path),
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_messages_arrive_once_at_the_callers_level_even_from_a_failed_task(executor, caplog):
    def heard():
        messages = [record.getMessage() for record in caplog.records if record.name.startswith("pyhf_gvm")]
        caplog.clear()
        return sorted(messages)

    tell = logging.getLogger("pyhf_gvm.task").info
    list(run_tasks(tell, "abc", executor=executor))
    assert heard() == []
    with caplog.at_level(logging.INFO, "pyhf_gvm"):
        list(run_tasks(tell, "abc", executor=executor))
    assert heard() == ["a", "b", "c"]
    with pytest.raises(InputError, match="nothing"):
        list(run_tasks(partial(with_epsilon, example()), [{"*": 0.2, "nothing": 0.2}], executor=executor))
    assert heard() == ['"*" skips parameters with no Gaussian constraint: mu (normfactor).']
