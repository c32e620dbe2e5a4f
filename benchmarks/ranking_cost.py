"""What the rankings cost, in fits, and whether they name the leaders of a full ranking."""

import timing  # isort: skip

import logging
from functools import partial

from inputs import generated_workspace, published_workspaces

import pyhf_gvm as gvm

LEADERS = 3


def workspaces():
    for path in published_workspaces():
        yield path.stem, gvm.Workspace.load(path)
    for channels in (10, 30):
        name = f"{20 * channels} bins, {10 * channels} systematics"
        yield name, gvm.Workspace(generated_workspace(channels, 20, 10 * channels, 20))


def leaders(result):
    rows = result.rows if hasattr(result, "rows") else result.parameters
    return [row.name for row in rows[:LEADERS]]


def row(name, workspace):
    model = workspace.model()
    data = workspace.data(model)
    _, fit = timing.timed(lambda: gvm.infer.fit(data, model))
    _, with_errors = timing.timed(lambda: gvm.infer.fit(data, model).uncertainty)
    cells = [name, f"{with_errors / fit:.0f}"]
    for rank in (
        partial(gvm.infer.impacts, data, model, top=20),
        partial(gvm.infer.sensitivity, data, model, target="interval"),
        partial(gvm.infer.sensitivity, data, model),
    ):
        result, seconds = timing.timed(rank)
        cells.append(f"{seconds / fit:.0f}" + "†" * (leaders(result) != leaders(rank(top=None))))
    return cells


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    header = [
        "input",
        "fit with uncertainties",
        "`impacts(top=20)`",
        "`sensitivity` of the interval",
        "`sensitivity`",
    ]
    timing.print_table(header, [row(*each) for each in workspaces()])
    print(f"† The first {LEADERS} are not those of a full ranking.")
