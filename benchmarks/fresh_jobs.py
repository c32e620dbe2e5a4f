"""Jobs on new data at every call, through the released API alone, so that any release can run them.

    python benchmarks/fresh_jobs.py GROUP

prints {input: {job: [seconds, answers]}}. `against_release.py` runs this under each release.
"""

import timing  # isort: skip

import json
import logging
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from inputs import (
    TOP_MASS,
    dense_workspace,
    generated_workspace,
    large_combination,
    new_data,
    published_workspaces,
)

import pyhf_gvm as gvm

DRAWS = 7
TOYS = 100
RECIPE = {"bartlett": "conditional"}


def median_time(job, inputs):
    """The first input only warms up."""
    answers, times = [], []
    for each in inputs:
        start = time.perf_counter()
        answers.append(float(job(each)))
        times.append(time.perf_counter() - start)
    return float(np.median(times[1:])), answers


def _load(path, epsilon):
    workspace = gvm.Workspace.load(path)
    workspace = workspace.with_epsilon({"*": epsilon}) if epsilon else workspace
    model = workspace.model()
    return workspace.data(model), model


def _on_workspace(path, epsilon):
    observed, model = _load(path, epsilon)
    draws = new_data(observed, model.config.nmaindata, DRAWS + 1)
    toys = partial(gvm.infer.toys, 1.0, model=model, ntoys=TOYS, seed=1, **RECIPE)
    return {
        "fit": median_time(lambda data: gvm.infer.fit(data, model, **RECIPE).twice_nll, draws),
        "hypotest": median_time(lambda data: gvm.infer.hypotest(1.0, data, model, **RECIPE), draws),
        "limit": median_time(lambda data: gvm.infer.upper_limit(data, model, **RECIPE).observed, draws),
        "toys": median_time(lambda data: toys(data).statistic, draws[:2]),
        "load and fit": median_time(lambda each: gvm.infer.fit(*_load(each, epsilon)).twice_nll, [path] * 6),
    }


def published(epsilon):
    return [(path.stem, _on_workspace(path, epsilon)) for path in published_workspaces()]


def _uncertainties(spec):
    workspace = gvm.Workspace(spec)
    model = workspace.model()
    draws = new_data(workspace.data(model), model.config.nmaindata, 3)
    return median_time(lambda data: gvm.infer.fit(data, model).uncertainty.sum(), draws)


def _command(*arguments):
    """Through this interpreter's path, as the installed script would run the installed release."""
    return timing.command("python", "-c", "from pyhf_gvm.presentation.cli import main; main()", *arguments)


def _report(path):
    output = path.with_suffix(".html")
    _command("report", path, "-o", output, "--bartlett", RECIPE["bartlett"])
    return output.exists()


@contextmanager
def without_figures():
    """This alone reaches past the released API."""
    from pyhf_gvm.presentation import plot
    from pyhf_gvm.presentation.report.page import Page

    nothing = dict.fromkeys(set(plot.__all__) - {"Style"}, lambda *_, **__: None)
    with patch.dict(vars(plot), nothing), patch.object(Page, "figure"):
        yield


def _report_undrawn(path):
    from pyhf_gvm.presentation.cli import main

    output = path.with_suffix(".html")
    with without_figures():
        main(
            ["report", str(path), "-o", str(output), "--bartlett", RECIPE["bartlett"]], standalone_mode=False
        )
    return output.exists()


def large():
    generated = generated_workspace(100, 20, 1000, 20)
    yield "2,000 bins, 1,000 systematics", {"fit with uncertainties": _uncertainties(generated)}
    yield "10,000 bins × 500 dense systematics", {"fit with uncertainties": _uncertainties(dense_workspace())}
    top_mass = gvm.Combination.load(TOP_MASS)
    settings = [top_mass.with_epsilon({"*": epsilon}) for epsilon in np.linspace(0.29, 0.31, DRAWS + 1)]
    yield (
        "the top mass, ε on all sources",
        {"average": median_time(lambda each: each.average(**RECIPE).goodness_of_fit.statistic, settings)},
    )
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{seed}.json") for seed in range(2)]
        for path, size in zip(paths, [(3, 2), (60, 40)], strict=True):
            path.write_text(json.dumps(large_combination(*size)))
        jobs = {"report, whole process": _report, "its computing": _report_undrawn}
        yield "60 measurements × 40 sources", {name: median_time(job, paths) for name, job in jobs.items()}


def _cls_command(path):
    output = _command("cls", path)
    return json.loads(output)["CLs_obs"]


def start_up():
    example = Path(__file__).parents[1] / "examples" / "workspace.json"
    yield "the example", {"`cls`, whole process": median_time(_cls_command, [example] * (DRAWS + 1))}


GROUPS = {
    "plain": partial(published, 0),
    "epsilon": partial(published, 0.3),
    "large": large,
    "start_up": start_up,
}

if __name__ == "__main__":
    logging.disable(logging.ERROR)
    json.dump(dict(GROUPS[sys.argv[1]]()), sys.stdout)
