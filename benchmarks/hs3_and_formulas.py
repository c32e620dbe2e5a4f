"""What HS3 files and formula factors cost, beside their plain twins."""

import logging
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

from inputs import binned_workspace, new_data, published_workspaces

import pyhf_gvm as gvm
from pyhf_gvm.files.writing import write_json

CALLS = 21


def ratio(first, second, arguments):
    """The median time of the second over that of the first, called in turn."""
    times = {first: [], second: []}
    for argument in arguments:
        for job, own in times.items():
            start = time.perf_counter()
            job(argument)
            own.append(time.perf_counter() - start)
    return median(times[second]) / median(times[first])


FORMULAS = {
    "μ·(1 + μ²)/(μ² + 1)": ("{0}*(1 + {0}^2)/({0}^2 + 1)", 0),
    "√μ": ("sqrt({0})", 0),
    "μ + 0.2·μ²": ("{0} + 0.2*{0}^2", -1e30),
}
"""Each takes the place of the POI as a factor. With its lower bound."""


def with_formula(path, text, lowest):
    spec = dict(gvm.Workspace.load(path))
    config = spec["measurements"][0]["config"]
    poi = config["poi"]
    for modifier in (m for c in spec["channels"] for s in c["samples"] for m in s["modifiers"]):
        if modifier["name"] == poi:
            modifier.update(type="formula", data={"expression": text.format(f"`{poi}`")})
    others = [each for each in config["parameters"] if each["name"] != poi]
    config["parameters"] = [*others, {"name": poi, "inits": [1], "bounds": [[lowest, 1e30]]}]
    return gvm.Workspace({**spec, "version": "pyhf-gvm-1"}).model()


def fit(model, data):
    return gvm.infer.fit(data, model)


def costs(workspace, folder):
    plain, hs3 = Path(folder) / "plain.json", Path(folder) / "hs3.json"
    workspace.save(plain)
    write_json(hs3, workspace.to_hs3(0))
    model = workspace.model()
    others = [with_formula(plain, *each) for each in FORMULAS.values()]
    datasets = new_data(workspace.data(model), model.config.nmaindata, CALLS)
    return [
        ratio(lambda _: gvm.Workspace.load(plain), lambda _: gvm.Workspace.load(hs3), range(CALLS)),
        ratio(
            lambda _: gvm.Workspace.load(plain).model(),
            lambda _: gvm.Workspace.load(hs3).model(),
            range(CALLS),
        ),
        *(ratio(partial(fit, model), partial(fit, other), datasets) for other in others),
    ]


def main():
    logging.disable(logging.WARNING)
    workspaces = {path.stem: gvm.Workspace.load(path) for path in published_workspaces()}
    workspaces["1,000 bins, 200 systematics"] = gvm.Workspace(binned_workspace(1000, 200))
    print(f"| file | HS3: load | HS3: load and build | {' | '.join(FORMULAS)} |\n{'| --- ' * 6}|")
    with tempfile.TemporaryDirectory() as folder:
        rows = {name: costs(workspace, folder) for name, workspace in workspaces.items()}
    rows["geometric mean"] = list(map(geometric_mean, zip(*rows.values(), strict=True)))
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(f'{each:.2f}×' for each in row)} |")


if __name__ == "__main__":
    main()
