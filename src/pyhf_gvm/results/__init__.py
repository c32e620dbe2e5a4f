"""The types that inference returns: frozen records, which pickle and print as tables."""

from pyhf_gvm.results.average_parts import (
    ConfidenceSet,
    Experiment,
    LeftOut,
    LinearEstimate,
    MeasurementSummary,
    ObservableAverage,
    Pair,
    SourceSummary,
)
from pyhf_gvm.results.averages import Average
from pyhf_gvm.results.estimates import FitResult, Interval, Intervals, LikelihoodScan, Strain, TermFit
from pyhf_gvm.results.grids import Contours, Grid, GridPoint
from pyhf_gvm.results.hypotheses import (
    ChiSquareTest,
    ClsScan,
    Coverage,
    CoverageRow,
    HypotestResult,
    Limit,
    Rate,
    Significance,
    ToySet,
)
from pyhf_gvm.results.impacts import Breakdown, Impact, Impacts, Side
from pyhf_gvm.results.regions import RegionLimit, RegionLimits, Split
from pyhf_gvm.results.result import Result
from pyhf_gvm.results.studies import Outcome, Sensitivity, SensitivityRow, SettingPoint, SettingScan
from pyhf_gvm.results.subsets import Comparison
from pyhf_gvm.results.table import Table
from pyhf_gvm.results.tensions import EpsilonSelection, Reference, SelectionStep, Tension
from pyhf_gvm.results.toy_counts import ToyCount
from pyhf_gvm.results.yields import ChannelYields, Yields

__all__ = [
    "Average",
    "Breakdown",
    "ChannelYields",
    "ChiSquareTest",
    "ClsScan",
    "Comparison",
    "ConfidenceSet",
    "Contours",
    "Coverage",
    "CoverageRow",
    "EpsilonSelection",
    "Experiment",
    "FitResult",
    "Grid",
    "GridPoint",
    "HypotestResult",
    "Impact",
    "Impacts",
    "Interval",
    "Intervals",
    "LeftOut",
    "LikelihoodScan",
    "Limit",
    "LinearEstimate",
    "MeasurementSummary",
    "ObservableAverage",
    "Outcome",
    "Pair",
    "Rate",
    "Reference",
    "RegionLimit",
    "RegionLimits",
    "Result",
    "SelectionStep",
    "Sensitivity",
    "SensitivityRow",
    "SettingPoint",
    "SettingScan",
    "Side",
    "Significance",
    "SourceSummary",
    "Split",
    "Strain",
    "Table",
    "Tension",
    "TermFit",
    "ToyCount",
    "ToySet",
    "Yields",
]
