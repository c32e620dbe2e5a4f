"""The picture in the README: an average of four measurements, as one of them moves away.

python outlier_figure.py FILE.png
"""

import sys

import numpy as np
from matplotlib.figure import Figure

import pyhf_gvm as gvm

OTHERS = [10.8, 9.1, 10.3]
FOURTH = np.linspace(10, 24, 57)


def interval(fourth, epsilon):
    combination = gvm.Combination(
        {
            "measurements": [{"name": n, "value": v} for n, v in zip("ABCD", [*OTHERS, fourth], strict=True)],
            "sources": [
                {"name": "stat", "shifts": [1] * 4},
                {"name": "syst", "shifts": [1] * 4, "epsilon": epsilon},
            ],
        }
    )
    workspace = combination.to_workspace()
    model = workspace.model()
    return gvm.infer.interval(workspace.data(model), model)


figure = Figure(figsize=(6.4, 3.1), layout="constrained")
axes = figure.subplots()
for epsilon, label, colour in [
    (0, "errors taken as exact", "0.45"),
    (0.4, "systematic errors known to 40%", "C0"),
]:
    results = [interval(fourth, epsilon) for fourth in FOURTH.tolist()]
    low, high = np.transpose([(each.pieces[0][0], each.pieces[-1][1]) for each in results])
    axes.fill_between(FOURTH, low, high, color=colour, alpha=0.25, linewidth=0)
    axes.plot(FOURTH, [each.value for each in results], color=colour, label=f"{label} (ε = {epsilon:g})")
axes.set(xlabel="the fourth measurement", ylabel="average, with its 68% interval", xlim=FOURTH[[0, -1]])
axes.set_title("Three measurements near 10, and a fourth. Each is ± 1 (stat) ± 1 (syst).", fontsize="medium")
axes.legend(loc="upper left", frameon=False)
figure.savefig(sys.argv[1], dpi=110)
