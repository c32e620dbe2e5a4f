"""One seed gives the same toys wherever they are drawn. The cluster is real, on loopback."""

from functools import partial

import numpy as np
import pytest
from command_line import BACKGROUND, PATCHSET, SIGNAL, answer, refusal, signal_workspace
from worker_tasks import die_once, square

from pyhf_gvm import InputError, infer
from pyhf_gvm.parallel.execution import run_tasks
from pyhf_gvm.spec.edits import with_epsilon
from pyhf_gvm.spec.workspaces import compile_workspace

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            local_directory=str(tmp_path_factory.mktemp("dask")),
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


@pytest.fixture(scope="module")
def draw():
    model, data = compile_workspace(with_epsilon(signal_workspace(), {"bkg_theory": 0.3}))
    return partial(infer.toys, 1.0, data, model, ntoys=600, seed=11)


def assert_same(toys, expected):
    assert toys.numbers == expected.numbers
    np.testing.assert_array_equal([toys.tested, toys.alternative], [expected.tested, expected.alternative])


def test_toys_are_the_same_wherever_they_run(client, draw):
    expected = draw()
    assert len(set(expected.alternative)) > 300
    for executor in (2, client, client.scheduler.address, client.get_executor()):
        assert_same(draw(executor=executor), expected)
    assert_same(infer.merge_toys(draw(shard=(i, 4), executor=client) for i in (2, 0, 3, 1)), expected)


def test_the_commands_reach_a_cluster_by_its_address(client):
    for command in (["grid", BACKGROUND, PATCHSET], ["toys", *SIGNAL, "--ntoys", 200], ["profile", *SIGNAL]):
        assert answer(*command, "--scheduler", client.scheduler.address) == answer(*command)


def test_an_address_of_no_known_kind_gets_one_message():
    assert "no Dask scheduler" in refusal("toys", *SIGNAL, "--scheduler", "nonsense://127.0.0.1:0")


def test_an_error_on_a_worker_reaches_the_caller(client):
    with pytest.raises(InputError, match="-3 is negative"):
        list(run_tasks(square, [1, -3], executor=client))


def test_toys_are_the_same_when_a_worker_is_killed_part_way(client, draw, tmp_path):
    marker = tmp_path / "died"

    class Killer(distributed.WorkerPlugin):
        """Kills the first worker that starts a task after it has finished two."""

        finished = 0

        def transition(self, key, start, finish, **details):
            self.finished += (start, finish) == ("executing", "memory")
            if finish == "executing" and self.finished >= 2:
                die_once(marker, str, key)

    client.register_plugin(Killer())
    assert_same(draw(executor=client), draw())
    assert marker.exists()
