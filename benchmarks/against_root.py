"""Check HS3 against ROOT, in both directions: python against_root.py ROOTS_PYTHON [random models].

Get ROOT with `micromamba create -p ENV -c conda-forge root_base`; its Python is then ENV/bin/python.
We write each model, and ROOT imports it and evaluates it at random points. ROOT then exports it, and we read
that. The table has the largest error in a difference of −2 ln L between two points, relative to its size.
ROOT 6.34's export loses some constraints of the random models, so there its last column misses.
"""

import json
import logging
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from inputs import published_workspaces

import pyhf_gvm as gvm
from pyhf_gvm.spec.hs3.names import Names
from pyhf_gvm.spec.hs3.reading import read_analysis

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from hs3_models import random_points, rich_workspace, twice_nll

POINTS, TOLERANCE = 6, 1e-6
FIT_TOLERANCE = 1e-3
"""For a likelihood ratio, which also depends on where Minuit stops."""


def run_in_root(python, name, argument):
    search_path = f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"} | {
        "PATH": search_path
    }
    script = Path(__file__).with_name(name)
    done = subprocess.run([python, script, argument], env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stdout[-600:] + done.stderr[-600:])
    return done.stdout


def in_root(python, folder, document, points):
    """ROOT's values, and the file that it writes."""
    file, export, request = (Path(folder) / name for name in ("ours.json", "roots.json", "request.json"))
    file.write_text(json.dumps(document))
    request.write_text(json.dumps({"file": str(file), "export": str(export), "points": points}))
    run_in_root(python, "root_side.py", request)
    return np.array(json.loads(request.read_text())), export


def mismatch(ours, theirs):
    return np.max(np.abs(np.diff(ours) / np.diff(theirs) - 1))


def positive_points(workspace, model):
    """ROOT clips a sample's histosys at 0, and HS3 doesn't, so points where one is negative are left out."""
    clipped, rng = workspace.model(clip_sample_data=0).compiled, np.random.default_rng(1)
    for reach in (1.0, 0.5, 0.2, 0.1, 0.03):
        points = random_points(model, rng, 200, reach)
        # With such a control count, ROOT's Poisson term is all rounding error.
        is_noisy = model.likelihood.constraints.factors > 1e6
        points[:, is_noisy] = model.init[is_noisy]
        kept = [x for x in points if np.allclose(model.expected(x), clipped.expected(x), rtol=1e-12, atol=0)]
        if len(kept) >= POINTS:
            return np.array(kept[:POINTS]), reach
    return points[:POINTS], 0


def compare(python, workspace):
    model = workspace.model().compiled
    points, reach = positive_points(workspace, model)
    names = Names(model).parameters
    named = [dict(zip(names, x.tolist(), strict=True)) for x in points]
    with tempfile.TemporaryDirectory() as folder:
        roots, export = in_root(python, folder, workspace.to_hs3(), named)
        written = mismatch(twice_nll(workspace, model, points), roots)
        if not export.exists():
            return reach, written, None
        try:
            spec, labels = read_analysis(json.loads(export.read_text()))
        except gvm.InputError as error:
            return reach, written, str(error)
    again = gvm.Workspace(spec)
    other = again.model().compiled
    moved = np.tile(other.init, (POINTS, 1))
    for name, column in zip(names, points.T, strict=True):
        if name in labels:
            moved[:, other.labels.index(labels[name])] = column
    return reach, written, mismatch(twice_nll(again, other, moved), roots)


def histfactory_ratios(python):
    """ROOT's likelihood ratio for a model that it built, and ours. Unlike points, fits see what is fixed."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "native.json"
        roots = float(run_in_root(python, "root_histfactory.py", path).split()[-1])
        workspace = gvm.Workspace.load(path)
    model = workspace.model()
    return roots, gvm.infer.significance(workspace.data(model), model).observed ** 2


def main():
    logging.disable(logging.WARNING)
    python, count = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 20
    models = {f"random {seed}": rich_workspace(seed) for seed in range(count)}
    for path in published_workspaces():
        models[path.stem] = plain = gvm.Workspace.load(path)
        models[f"{path.stem}, ε = 0.5"] = plain.with_epsilon({"*": 0.5})
    misses = 0
    try:
        roots, ours = histfactory_ratios(python)
        print(f"HistFactory's own model: a likelihood ratio of {roots:.6f} in ROOT, and {ours:.6f} here.\n")
        misses += not abs(ours / roots - 1) < FIT_TOLERANCE
    except RuntimeError as error:
        # ROOT 6.34 cannot export HistFactory's own shapefactor.
        if "cannot find constraint" not in str(error):
            raise
    print("| model | spread of the points | ROOT reads ours | we read ROOT's |\n| --- | --- | --- | --- |")
    for name, workspace in models.items():
        if any(part not in name for part in sys.argv[3:]):
            continue
        reach, *errors = compare(python, workspace)
        misses += sum(isinstance(each, str) or not each < TOLERANCE for each in errors if each)
        cells = " | ".join(f"{each:.0e}" if isinstance(each, float) else each or "–" for each in errors)
        print(f"| {name} | {reach:g}σ | {cells} |", flush=True)
    raise SystemExit(f"{misses} comparisons miss their tolerance." if misses else 0)


if __name__ == "__main__":
    main()
