"""What HS3 files and formula factors cost, beside their plain twins."""

import logging
import tempfile
import time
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


def with_formulas(spec):
    """The same model, with each normfactor as a formula that is not linear to look at."""
    settings = {each["name"]: each for each in spec["measurements"][0]["config"]["parameters"]}
    for modifier in (m for c in spec["channels"] for s in c["samples"] for m in s["modifiers"]):
        if modifier["type"] == "normfactor":
            name = modifier["name"]
            modifier.update(
                type="formula", data={"expression": f"`{name}`*(1 + `{name}`^2)/(`{name}`^2 + 1)"}
            )
            settings[name] = {"name": name, "inits": [1], "bounds": [[0, 1e30]], **settings.get(name, {})}
    spec["measurements"][0]["config"]["parameters"] = list(settings.values())
    return gvm.Workspace({**spec, "version": "pyhf-gvm-1"})


def costs(workspace, folder):
    plain, hs3 = Path(folder) / "plain.json", Path(folder) / "hs3.json"
    workspace.save(plain)
    write_json(hs3, workspace.to_hs3(0))
    model, other = workspace.model(), with_formulas(gvm.Workspace.load(plain)).model()
    datasets = new_data(workspace.data(model), model.config.nmaindata, CALLS)
    return [
        ratio(lambda _: gvm.Workspace.load(plain), lambda _: gvm.Workspace.load(hs3), range(CALLS)),
        ratio(
            lambda _: gvm.Workspace.load(plain).model(),
            lambda _: gvm.Workspace.load(hs3).model(),
            range(CALLS),
        ),
        ratio(lambda data: gvm.infer.fit(data, model), lambda data: gvm.infer.fit(data, other), datasets),
    ]


def main():
    logging.disable(logging.WARNING)
    workspaces = {path.stem: gvm.Workspace.load(path) for path in published_workspaces()}
    workspaces["1,000 bins, 200 systematics"] = gvm.Workspace(binned_workspace(1000, 200))
    print("| file | HS3: load | HS3: load and build | formulae: fit |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        rows = {name: costs(workspace, folder) for name, workspace in workspaces.items()}
    rows["geometric mean"] = list(map(geometric_mean, zip(*rows.values(), strict=True)))
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(f'{each:.2f}×' for each in row)} |")


if __name__ == "__main__":
    main()
