"""The top-mass ε scan, by us and by the authors' toolkit."""

import warnings
from functools import partial

import numpy as np
from gvm_combinations import GVMCombination, build_input_data
from inputs import TOP_MASS
from timing import timed

import pyhf_gvm as gvm

SOURCES = ["LHCbJES", "btag", "ME", "LHCJES1", "LHCJES2", "method", "CMSbHad", "LHCrad"]
EPSILONS = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6]


def _by_scan(bartlett):
    scan = gvm.infer.epsilon_scan(gvm.Combination.load(TOP_MASS), SOURCES, EPSILONS, bartlett=bartlett)
    return {source: [point.interval.pieces[0] for point in curve] for source, curve in scan.curves.items()}


def _point_by_point(piece_of, bartlett):
    combination = gvm.Combination.load(TOP_MASS)
    return {
        source: [piece_of(combination.with_epsilon({source: epsilon}), bartlett) for epsilon in EPSILONS]
        for source in SOURCES
    }


def _of_compiled(combination, bartlett):
    model, data = combination.compiled()
    return gvm.infer.interval(data, model, bartlett=bartlett).pieces[0]


def _of_workspace(combination, bartlett):
    workspace = combination.to_workspace()
    model = workspace.model()
    return gvm.infer.interval(workspace.data(model), model, bartlett=bartlett).pieces[0]


def _of_average(combination, bartlett):
    (observable,) = combination.average(bartlett=bartlett).observables.values()
    return observable.intervals[0]


WAYS = {
    "`epsilon_scan`": _by_scan,
    "`interval` on each `compiled()`": partial(_point_by_point, _of_compiled),
    "`interval` on each `to_workspace()`": partial(_point_by_point, _of_workspace),
    "each `average()`, with its leave-one-out fits": partial(_point_by_point, _of_average),
}


def _theirs():
    combination, found = GVMCombination(build_input_data(str(TOP_MASS))), {}
    for source in SOURCES:
        for epsilon in EPSILONS:
            data = combination.get_input_data(copy=True)
            data.uncertain_systematics = {source: epsilon} if epsilon else {}
            found.setdefault(source, []).append(combination.set_input_data(data).confidence_interval()[:2])
    return found


def top_mass_rows():
    """They add a ridge to indefinite matrices, so only other sources must agree."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        theirs, their_time = timed(_theirs)
    for name, way in WAYS.items():
        published, published_time = timed(partial(way, "published"))
        for source in ("LHCbJES", "method"):
            assert np.allclose(published[source], theirs[source], rtol=0, atol=3e-3)
        times = (timed(partial(way, "adjusted"))[1], published_time)
        yield name, *(f"{each * 1e3:.0f} ms, {their_time / each:.0f}×" for each in times)
