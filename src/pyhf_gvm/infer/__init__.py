"""Inference that allows for errors on errors, in the style of `pyhf.infer`.

Most functions take the data and a model, in that order, and return a frozen result that prints as a table.
Each result has `doubts`: a sentence for every reason to distrust its numbers, which is also logged as a
warning. The calibration allows for ε. With few events, ask for toys as well.
"""

from pyhf_gvm.infer.estimation.best_fit import fit
from pyhf_gvm.infer.estimation.breakdowns import breakdown
from pyhf_gvm.infer.estimation.expected_yields import asimov_data, yields
from pyhf_gvm.infer.estimation.impacts import impacts
from pyhf_gvm.infer.estimation.intervals import interval, intervals
from pyhf_gvm.infer.estimation.likelihood_scans import likelihood_scan
from pyhf_gvm.infer.studies.epsilon_needs import select_epsilon
from pyhf_gvm.infer.studies.sensitivities import sensitivity
from pyhf_gvm.infer.studies.setting_scans import correlation_scan, epsilon_factor_scan, epsilon_scan
from pyhf_gvm.infer.studies.signal_regions import region_limits
from pyhf_gvm.infer.studies.splits import split_poi
from pyhf_gvm.infer.testing.chi_square_tests import goodness_of_fit, joint_test
from pyhf_gvm.infer.testing.coverage import coverage
from pyhf_gvm.infer.testing.hypotests import cls, hypotest, significance
from pyhf_gvm.infer.testing.toy_shards import merge_toys, toy_result, toys
from pyhf_gvm.infer.testing.upper_limits import cls_scan, upper_limit
from pyhf_gvm.infer.workflows.grid_files import read_grid
from pyhf_gvm.infer.workflows.paragraphs import method
from pyhf_gvm.infer.workflows.signal_grids import grid
from pyhf_gvm.infer.workflows.toy_files import read_toys, write_toys

__all__ = [
    "asimov_data",
    "breakdown",
    "cls",
    "cls_scan",
    "correlation_scan",
    "coverage",
    "epsilon_factor_scan",
    "epsilon_scan",
    "fit",
    "goodness_of_fit",
    "grid",
    "hypotest",
    "impacts",
    "interval",
    "intervals",
    "joint_test",
    "likelihood_scan",
    "merge_toys",
    "method",
    "read_grid",
    "read_toys",
    "region_limits",
    "select_epsilon",
    "sensitivity",
    "significance",
    "split_poi",
    "toy_result",
    "toys",
    "upper_limit",
    "write_toys",
    "yields",
]
