"""Time every public function and command on a small and a large generated input, with ε = 0.3 throughout."""

import timing  # isort: skip

import json
import logging
import sys
import tempfile
from functools import partial
from pathlib import Path

import pyhf
from inputs import binned_workspace, large_combination, signal_patchset

import pyhf_gvm as gvm

EVERYTHING = {"*": 0.3}
infer = gvm.infer


def on_workspace(bins, systematics, folder):
    path = Path(folder, "workspace.json")
    gvm.Workspace(binned_workspace(bins, systematics, seed=7)).with_epsilon(EVERYTHING).save(path)
    workspace = gvm.Workspace.load(path)
    model = workspace.model()
    posed, toys = (workspace.data(model), model), {"ntoys": 100, "seed": 0}
    identity = [[float(i == j) for j in range(min(bins, 50))] for i in range(min(bins, 50))]
    jobs = {
        "inspect": lambda: gvm.Workspace.load(path).model(),
        "patch --epsilon sys_*=0.2": lambda: workspace.with_epsilon({"sys_*": 0.2}).with_covariance(
            "extra", identity, ["channel_0"], "top"
        ),
        "prune -s fakes": lambda: workspace.prune(samples=["fakes"]),
        "rename -s top ttbar": lambda: workspace.rename(samples={"top": "ttbar"}),
        "sort": lambda: gvm.Workspace.sorted(workspace),
        "combine {} -j outer": lambda: gvm.Workspace.combine(workspace, workspace, "outer"),
        "fit": lambda: infer.fit(*posed).uncertainty,
        "cls": lambda: infer.cls(1.0, *posed),
        "limit": lambda: infer.upper_limit(*posed),
        "significance": lambda: infer.significance(*posed),
        "interval": lambda: infer.interval(*posed),
        "gof": lambda: infer.goodness_of_fit(*posed),
        "joint --at mu=1 --at staterror_channel_0[0]=1": lambda: infer.joint_test(
            *posed, {"mu": 1, "staterror_channel_0[0]": 1}
        ),
        "profile": lambda: infer.likelihood_scan(*posed),
        "impacts --top 20": lambda: infer.impacts(*posed, top=20),
        "sensitivity": lambda: infer.sensitivity(*posed),
        "scan --source staterror_channel_0": lambda: infer.epsilon_scan(workspace, "staterror_channel_0"),
        "scan --source sys_3 --target limit": lambda: infer.epsilon_scan(workspace, "sys_3", target="limit"),
        "yields": lambda: infer.yields(*posed),
        "yields --prefit": lambda: infer.yields(*posed, prefit=True),
        "breakdown": lambda: infer.breakdown(*posed),
        "fit --asimov 1": lambda: infer.fit(infer.asimov_data(model, 1.0), model).uncertainty,
        "fit --mask channel_0[1] --fix sys_3": lambda: _fit(
            workspace.with_mask("channel_0[1]").with_parameters(fix="sys_3")
        ),
        "interval --parameter mu --parameter sys_3": lambda: infer.intervals(*posed, ["mu", "sys_3"]),
        "regions --region channel_0[1]": lambda: infer.region_limits(*posed, "channel_0[1]"),
        "toys --ntoys 100": lambda: infer.toys(1.0, *posed, **toys),
        "coverage --ntoys 100": lambda: infer.coverage(*posed, **toys),
        f"report -o {folder}/report.html": None,
    }
    return (
        _time(jobs, path)
        | _on_split(bins, systematics, folder)
        | _on_stored_results(workspace, folder)
        | _on_simplified(bins, folder)
    )


def _fit(workspace):
    model = workspace.model()
    return infer.fit(workspace.data(model), model).uncertainty


def _on_split(bins, systematics, folder):
    """Two channels, each with half of the bins."""
    halves = [gvm.Workspace(binned_workspace(bins // 2, systematics, seed=seed)) for seed in (7, 8)]
    names = {name: f"other_{name}" for name in halves[1].channels}
    own = {name: f"other_{name}" for name, kind in halves[1].modifiers if kind in ("staterror", "shapesys")}
    workspace = gvm.Workspace.combine(halves[0], halves[1].rename(own, channels=names), "outer").with_epsilon(
        EVERYTHING
    )
    workspace.save(path := Path(folder, "halves.json"))
    model = workspace.model()
    return _time({"split": lambda: infer.split_poi(workspace.data(model), model)}, path)


def _on_stored_results(workspace, folder):
    """Commands that read what another one wrote, and `grid` and `export`, which need other inputs."""
    plain, patchset, grid, toys = (
        Path(folder, f"{name}.json") for name in ("plain", "patchset", "grid", "toys")
    )
    workspace.with_epsilon({"*": 0}).save(plain)
    signal = workspace["channels"][0]["samples"][0]["data"]
    patchset.write_text(json.dumps(signal_patchset(signal, pyhf.utils.digest(json.loads(plain.read_text())))))
    timing.command("pyhf-gvm", "toys", plain, "--ntoys", 100, "-o", toys)
    timing.command("pyhf-gvm", "grid", plain, patchset, "-o", grid)
    archive = Path(folder, "submission.zip")
    on_plain = {
        f"grid {patchset} --epsilon *=0.3": lambda: infer.grid(plain, patchset, epsilon=EVERYTHING),
        "export": lambda: gvm.Workspace.load(plain).to_pyhf(),
    }
    return (
        _time(on_plain, plain)
        | _time({"show": lambda: infer.read_grid(grid)}, grid)
        | _time({f"hepdata -o {archive}": lambda: gvm.hepdata.write(archive, infer.read_grid(grid))}, grid)
        | _time({"merge": lambda: infer.toy_result(infer.merge_toys([infer.read_toys(toys)]))}, toys)
    )


def _on_simplified(bins, folder):
    path, yields = Path(folder, "simplified.json"), [100.0 + number for number in range(bins)]
    covariance = [[25.0 * 0.5 ** abs(i - j) for j in range(bins)] for i in range(bins)]
    likelihood = {"observed": yields, "background": yields, "covariance": covariance, "signal": [3.0] * bins}
    path.write_text(json.dumps(likelihood))
    return _time({"build": lambda: gvm.Workspace.simplified(**likelihood)}, path)


def on_combination(measurements, sources, folder):
    path = Path(folder, "combination.json")
    path.write_text(json.dumps(large_combination(measurements, sources, seed=7)))
    jobs = {
        "convert": lambda: gvm.Combination.load(path).to_workspace(),
        "average": lambda: gvm.Combination.load(path).average(),
        "tension": lambda: gvm.Combination.load(path).tension(),
        "diagnose": lambda: infer.select_epsilon(gvm.Combination.load(path)),
        "scan --source source_1": lambda: infer.epsilon_scan(gvm.Combination.load(path), "source_1"),
        f"report -o {folder}/report.html": None,
    }
    return _time(jobs, path)


def _time(jobs, path):
    times = {}
    for line, job in jobs.items():
        name, *options = line.format(path).split()
        process = timing.timed(partial(timing.command, "pyhf-gvm", name, path, *options), budget=0.1)[1]
        print(name, process, file=sys.stderr, flush=True)
        flags = [
            word for word in options if word in ("--target", "--prefit", "--asimov", "--mask", "--parameter")
        ]
        times[" ".join([name, *flags[:1]])] = (
            "–" if job is None else f"{timing.timed(job, budget=0.3)[1]:.4f}"
        ) + f" / {process:.1f}"
    return times


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for run, what, sizes in (
        (on_workspace, "bins, {} systematics", [(10, 15), (150, 60)]),
        (on_combination, "measurements, {} sources", [(6, 5), (60, 40)]),
    ):
        with tempfile.TemporaryDirectory() as scratch:
            small, large = (run(*size, scratch) for size in sizes)
        header = ["seconds: Python / command", *(f"{count} {what.format(other)}" for count, other in sizes)]
        timing.print_table(header, [(name, small[name], large[name]) for name in small])
