"""Time fits and hypothesis tests beside NextStat's, on new data at every call."""

import timing  # isort: skip

import logging

import nextstat
import numpy as np
from fresh_jobs import DRAWS, median_time
from inputs import new_data, published_workspaces

import pyhf_gvm as gvm


def cell(ours, theirs, is_right):
    return f"{ours * 1e3:.3g} ms, {theirs / ours:.1f}×" + ("" if is_right else " (differs)")


def row(path):
    workspace = gvm.Workspace.load(path)
    model, peer = workspace.model(), nextstat.HistFactoryModel.from_workspace(path.read_text())
    draws = new_data(workspace.data(model), model.config.nmaindata, DRAWS + 1)
    slices = model.config.channel_slices
    channels = [channel["channel_name"] for channel in peer.observed_main_by_channel()]
    peers = [peer.with_observed_main([n for name in channels for n in data[slices[name]]]) for data in draws]

    ours, values = median_time(lambda data: gvm.infer.fit(data, model).twice_nll, draws)
    minimiser = nextstat.MaximumLikelihoodEstimator()
    theirs, peer_values = median_time(lambda each: 2 * minimiser.fit_minimum(each).nll, peers)
    assert np.all(np.less(values, np.add(peer_values, 0.02))), (
        f"NextStat finds a lower minimum on {path.stem}"
    )
    fit = cell(ours, theirs, np.allclose(values, peer_values, rtol=0, atol=0.02))

    ours, values = median_time(lambda data: gvm.infer.hypotest(1.0, data, model), draws)
    try:
        theirs, peer_values = median_time(lambda each: nextstat.hypotest(1.0, each), peers)
    except ValueError:
        return path.stem, fit, "NextStat fails"
    return path.stem, fit, cell(ours, theirs, np.allclose(values, peer_values, rtol=0.02, atol=1e-6))


if __name__ == "__main__":
    logging.disable(logging.ERROR)
    nextstat.set_threads(1)
    timing.print_table(["file", "fit", "hypotest"], [row(path) for path in published_workspaces()])
