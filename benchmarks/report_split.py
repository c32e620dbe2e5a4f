"""How the time of the report on atlas_1lbb divides between computing and drawing."""

import timing  # isort: skip

import logging
import os
import time
from pathlib import Path

from fresh_jobs import without_figures

import pyhf_gvm as gvm
from pyhf_gvm.presentation import plot
from pyhf_gvm.presentation.report.workspace_page import workspace_report


def seconds(workspace):
    model, start = workspace.model(), time.perf_counter()
    workspace_report("", workspace.data(model), model.compiled, plot.Style(), {}, bartlett="adjusted")
    return time.perf_counter() - start


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    plain, rows = gvm.Workspace.load(Path(os.environ["PYHF_GVM_DATA"], "workspaces", "atlas_1lbb.json")), []
    seconds(plain)
    for epsilon in (0, 0.3, 0.5):
        whole = seconds(workspace := plain.with_epsilon({"*": epsilon}))
        with without_figures():
            computing = seconds(workspace)
        rows.append((epsilon, f"{computing:.2f} s", f"{whole - computing:.2f} s"))
    timing.print_table(["ε on everything", "computing", "drawing"], rows)
