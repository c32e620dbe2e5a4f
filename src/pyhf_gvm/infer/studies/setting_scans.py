"""A result and the fit quality against an error on the error, or against a correlation."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from pyhf_gvm.calibration.recipes import DEFAULT_RECIPE
from pyhf_gvm.errors import InputError
from pyhf_gvm.infer.profiling.arguments import (
    Workers,
    with_shared_docs,
)
from pyhf_gvm.infer.profiling.setup import Method
from pyhf_gvm.infer.studies.adjustables import Adjustable, as_adjustable
from pyhf_gvm.infer.studies.scan_points import Change, Goal, run_scan
from pyhf_gvm.results.studies import SettingScan
from pyhf_gvm.spec.names import Patterns, as_list
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.stored_terms import check_epsilon

EPSILONS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6)
# A workspace's parameters cannot be fully correlated.
CORRELATIONS = (0.0, 0.2, 0.4, 0.6, 0.8, 0.99)
FACTORS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.25, 1.5)

_NO_CHANGE: Change = ((), 0.0)


@with_shared_docs
def epsilon_scan(
    subject: Adjustable | Json,
    sources: Patterns = "*",
    values: Iterable[float] = EPSILONS,
    *,
    together: bool = False,
    measurement: str | None = None,
    parameter: str | None = None,
    cl: float | None = None,
    target: str = "interval",
    poi_test: float = 1.0,
    level: float = 0.05,
    against: Patterns = (),
    bartlett: str = DEFAULT_RECIPE,
    optimizer: str = "newton",
    ntoys: int | None = None,
    seed: int | None = None,
    executor: Workers | None = None,
    track_progress: bool = False,
) -> SettingScan:
    """Follow a result as the error on the error of some sources grows.

    The sources that are not varied keep their own ε. For a significance, a tension, a CLs or a limit, the
    scan also finds the ε at which 5σ, 3σ or the exclusion is lost. Its tests and limits are asymptotic.

    Parameters
    ----------
    $subject
    sources : str or list of str, default "*"
        Names or wildcards: of a combination's sources, or of a workspace's parameters and terms.
    values : iterable of float, default 0, 0.1, …, 0.6
        The values of ε.
    together : bool, default False
        Whether to vary all the sources at once. By default each has a curve of its own.
    $measurement
    $parameter
    $cl
    $scan_options
    $bartlett
    $optimizer
    $toy_options

    Returns
    -------
    SettingScan
        The curves. A point that fails is listed in its `notes`, and the others stand.

    Raises
    ------
    InputError
        If an argument is wrong, or a name matches nothing.
    FitError
        If no point can be fitted.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> combination = gvm.examples.combination()
    >>> print(gvm.infer.epsilon_scan(combination, "syst", [0, 0.2, 0.4]))
    mu against ε: 68.27% confidence sets
    source    ε   value     low    high     χ²  ndof    p-value  scales
    ------  ---  ------  ------  ------  -----  ----  ---------  ------
    syst      0  12.550  11.843  13.257  37.76     3   3.17e-08       0
    syst    0.2  11.037  10.146  11.929   26.1     3  9.089e-06       4
    syst    0.4  10.335   9.436  11.264   12.7     3   0.005324       4
    With pyhf-gvm's own calibration (adjusted).
    """
    adjustable = as_adjustable(subject, measurement)
    epsilons = [check_epsilon(value) for value in values]
    patterns = as_list(sources)
    names = adjustable.select(patterns)
    curves = {_title(patterns): tuple(names)} if together else {name: (name,) for name in names}
    changes = {
        (title, epsilon): _epsilon_change(adjustable, varied, epsilon)
        for title, varied in curves.items()
        for epsilon in epsilons
    }
    goal = Goal.of(parameter, cl, target, poi_test, level, against)
    method = Method.of(bartlett, optimizer, ntoys, seed, executor, track_progress)
    return run_scan("epsilon", partial(_at_epsilon, adjustable), changes, goal, method)


@with_shared_docs
def epsilon_factor_scan(
    subject: Adjustable | Json,
    values: Iterable[float] = FACTORS,
    *,
    measurement: str | None = None,
    parameter: str | None = None,
    cl: float | None = None,
    target: str = "interval",
    poi_test: float = 1.0,
    level: float = 0.05,
    against: Patterns = (),
    bartlett: str = DEFAULT_RECIPE,
    optimizer: str = "newton",
    ntoys: int | None = None,
    seed: int | None = None,
    executor: Workers | None = None,
    track_progress: bool = False,
) -> SettingScan:
    """Follow a result as every ε is multiplied by one factor, so that their ratios stay.

    Parameters
    ----------
    $subject
    values : iterable of float, default 0, 0.25, …, 1.5
        The factors. At 1 the subject is as it stands, and at 0 it has no ε.
    $measurement
    $parameter
    $cl
    $scan_options
    $bartlett
    $optimizer
    $toy_options

    Returns
    -------
    SettingScan
        One curve, named "all".

    Raises
    ------
    InputError
        If an argument is wrong, or nothing has an ε.
    FitError
        If no point can be fitted.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> combination = gvm.examples.combination()
    >>> scan = gvm.infer.epsilon_factor_scan(combination, [0, 1, 2], target="tension")
    >>> [round(point.outcome.observed, 1) for point in scan.curves["all"]]
    [5.5, 4.4, 2.8]
    """
    factors = [float(value) for value in values]
    if outside := [value for value in factors if not 0 <= value < np.inf]:
        raise InputError(f"a factor on epsilon is {outside[0]:g}, but must be finite and not negative.")
    changes = {("all", value): (("all",), value) for value in factors}
    goal = Goal.of(parameter, cl, target, poi_test, level, against)
    method = Method.of(bartlett, optimizer, ntoys, seed, executor, track_progress)
    return run_scan("factor", partial(_at_factor, as_adjustable(subject, measurement)), changes, goal, method)


@with_shared_docs
def correlation_scan(
    subject: Adjustable | Json,
    sources: Patterns,
    values: Iterable[float] = CORRELATIONS,
    *,
    between: tuple[Patterns, Patterns] | None = None,
    measurement: str | None = None,
    parameter: str | None = None,
    cl: float | None = None,
    target: str = "interval",
    poi_test: float = 1.0,
    level: float = 0.05,
    against: Patterns = (),
    bartlett: str = DEFAULT_RECIPE,
    optimizer: str = "newton",
    ntoys: int | None = None,
    seed: int | None = None,
    executor: Workers | None = None,
    track_progress: bool = False,
) -> SettingScan:
    """Follow a result as one correlation changes.

    In a combination this is the correlation of the matching sources between the measurements. In a workspace
    it is the correlation within a term, or among the matching parameters. The measurements keep one common
    scale throughout, also at a correlation of 0.

    Parameters
    ----------
    $subject
    sources : str or list of str
        Names or wildcards.
    values : iterable of float, default 0, 0.2, …, 0.8, 0.99
        The correlations. A workspace's parameters cannot be fully correlated.
    between : pair of str, optional
        In a combination: two sets of measurements, such as ``("ATLAS*", "CMS*")``. Only the correlation
        between them is varied.
    $measurement
    $parameter
    $cl
    $scan_options
    $bartlett
    $optimizer
    $toy_options

    Returns
    -------
    SettingScan
        One curve. A value that leaves no valid model is listed in its `notes`.

    Raises
    ------
    InputError
        If an argument is wrong, or a name matches nothing.
    FitError
        If no point can be fitted.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> combination = gvm.Combination.load(gvm.examples.path("combination/table.csv"))
    >>> scan = gvm.infer.correlation_scan(combination, "jet scale", [0, 0.9], between=("North*", "South*"))
    >>> [round(point.interval.half_width, 2) for point in scan.curves["jet scale"]]
    [0.4, 0.48]
    """
    correlations = [float(value) for value in values]
    if outside := [value for value in correlations if not abs(value) <= 1]:
        raise InputError(f"a correlation to scan is {outside[0]:g}, but must be from -1 to 1.")
    names = tuple(as_list(sources))
    changes = {(_title(names), value): (names, value) for value in correlations}
    vary = partial(_at_correlation, as_adjustable(subject, measurement), between)
    goal = Goal.of(parameter, cl, target, poi_test, level, against)
    method = Method.of(bartlett, optimizer, ntoys, seed, executor, track_progress)
    return run_scan("correlation", vary, changes, goal, method)


def _title(patterns: Sequence[str]) -> str:
    return "all" if list(patterns) == ["*"] else ", ".join(patterns)


def _epsilon_change(subject: Adjustable, names: tuple[str, ...], epsilon: float) -> Change:
    """Each curve passes through the subject as it stands, which then needs only one fit."""
    return _NO_CHANGE if all(subject.has_epsilon(name, epsilon) for name in names) else (names, epsilon)


def _at_epsilon(subject: Adjustable, names: tuple[str, ...], epsilon: float) -> Adjustable:
    return subject.with_epsilon(dict.fromkeys(names, epsilon)) if names else subject


def _at_factor(subject: Adjustable, names: tuple[str, ...], factor: float) -> Adjustable:
    return subject.with_epsilon_factor(factor)


def _at_correlation(subject: Adjustable, between: Any, names: tuple[str, ...], value: float) -> Adjustable:
    return subject.with_correlation(names, value, between=between, keep_scales=True)
