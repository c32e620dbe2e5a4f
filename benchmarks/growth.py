"""How time and memory grow, on generated inputs."""

import json
import tempfile
import tracemalloc
from pathlib import Path

from inputs import TOP_MASS, binned_workspace, large_combination
from timing import timed

import pyhf_gvm as gvm


def _peak_megabytes(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def _load_and_fit(path):
    workspace = gvm.Workspace.load(path)
    model = workspace.model()
    result = gvm.infer.fit(workspace.data(model), model)
    assert abs(result.bestfit[model.config.poi_index] - 1) < 1


def _combine(combination):
    workspace = combination.to_workspace()
    model = workspace.model()
    return gvm.infer.interval(workspace.data(model), model)


def rows():
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{bins}.json") for bins in (200, 2000)]
        for path in paths:
            path.write_text(json.dumps(binned_workspace(int(path.stem), 300)))
        small, large = (timed(lambda path=path: _load_and_fit(path), budget=4)[1] for path in paths)
        memory = _peak_megabytes(lambda: _load_and_fit(paths[1]))
    yield (
        "load and fit 2,000 bins",
        "200 bins",
        "at most 15×",
        f"{large / small:.1f}× ({large:.2f} s, {small:.2f} s)",
    )
    yield "its peak allocation", "", "under 2 GB", f"{memory:.0f} MB"

    specs = gvm.Combination.load(TOP_MASS).with_epsilon({"*": 0.3}).spec, large_combination(150, 100)
    small, large = (timed(lambda spec=spec: _combine(gvm.Combination(spec)), budget=4)[1] for spec in specs)
    measured = f"{large / small:.0f}× ({large:.2f} s, {small:.3f} s)"
    yield (
        "interval of 150 measurements × 100 sources, all with ε",
        "the top mass with all 25",
        "at most 100×",
        measured,
    )

    workspace = gvm.Workspace(binned_workspace(10, 10))
    model = workspace.model()
    data = workspace.data(model)
    few, many = (
        _peak_megabytes(lambda n=n: gvm.infer.toys(1.0, data, model, ntoys=n, seed=0)) for n in (1000, 20000)
    )
    yield (
        "peak allocation of 20,000 toys",
        "1,000 toys",
        "only the results grow",
        f"{many:.1f} MB, {few:.1f} MB",
    )
