"""The top-mass ε scan, by us and by the authors' toolkit."""

import warnings

import numpy as np
from gvm_combinations import GVMCombination, build_input_data
from inputs import TOP_MASS
from timing import timed

import pyhf_gvm as gvm

SOURCES = ["LHCbJES", "btag", "ME", "LHCJES1", "LHCJES2", "method", "CMSbHad", "LHCrad"]
EPSILONS = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6]


def _ours():
    scan = gvm.infer.epsilon_scan(gvm.Combination.load(TOP_MASS), SOURCES, EPSILONS, bartlett="published")
    return {source: [point.interval.pieces[0] for point in curve] for source, curve in scan.curves.items()}


def _theirs():
    combination, found = GVMCombination(build_input_data(str(TOP_MASS))), {}
    for source in SOURCES:
        for epsilon in EPSILONS:
            data = combination.get_input_data(copy=True)
            data.uncertain_systematics = {source: epsilon} if epsilon else {}
            found.setdefault(source, []).append(combination.set_input_data(data).confidence_interval()[:2])
    return found


def top_mass_scan():
    """Our seconds and theirs. They add a ridge to indefinite matrices, so only other sources must agree."""
    ours, our_time = timed(_ours)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        theirs, their_time = timed(_theirs)
    for source in ("LHCbJES", "method"):
        assert np.allclose(ours[source], theirs[source], rtol=0, atol=3e-3)
    return our_time, their_time
