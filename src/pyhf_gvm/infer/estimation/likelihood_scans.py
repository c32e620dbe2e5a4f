"""The profile likelihood on a grid of one or two parameters."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.calibration.recipes import DEFAULT_RECIPE
from pyhf_gvm.errors import InputError
from pyhf_gvm.infer.estimation.intervals import confidence_set
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.arguments import (
    AnyModel,
    Flags,
    Numbers,
    ParBounds,
    Workers,
    with_shared_docs,
)
from pyhf_gvm.infer.profiling.fitter import Fitter
from pyhf_gvm.infer.profiling.setup import Method
from pyhf_gvm.infer.profiling.statistic import Profile
from pyhf_gvm.parallel.execution import run_tasks
from pyhf_gvm.results.estimates import LikelihoodScan
from pyhf_gvm.results.result import reported

MAX_POINTS = 1_000_000
_TASK = 200
_SHOWN_CL = 0.99
_MATTERS = 25
"""Beyond 5σ a bound decides nothing that is read off a scan."""


@with_shared_docs
def likelihood_scan(
    data: Numbers,
    model: AnyModel,
    parameters: Mapping[str, Numbers | None] | None = None,
    *,
    points: int = 41,
    init_pars: Numbers | None = None,
    par_bounds: ParBounds | None = None,
    fixed_params: Flags | None = None,
    bartlett: str = DEFAULT_RECIPE,
    optimizer: str = "newton",
    ntoys: int | None = None,
    seed: int | None = None,
    executor: Workers | None = None,
    track_progress: bool = False,
) -> LikelihoodScan:
    """Compute the profile likelihood ratio on a grid of one or two parameters.

    The corrected ratio can be compared with the χ² thresholds for that many parameters, as long as none of
    them is near a bound.

    Parameters
    ----------
    $data_and_model
    parameters : mapping, optional
        The values to scan, by name. Where they are None, they span that parameter's 99% confidence set. The
        default is such a scan of the parameter of interest.
    points : int, default 41
        How many values to take where none are given.
    $fit_settings
    $bartlett
    $optimizer
    $toy_options

    Returns
    -------
    LikelihoodScan
        The raw and the corrected ratio, with one axis for each parameter.

    Raises
    ------
    $errors

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> print(gvm.infer.likelihood_scan(data, model, {"mu": [0.0, 1.0, 2.0]}))
    Profile likelihood ratio
       mu    raw  corrected
    -----  -----  ---------
    0.000  1.109      1.106
    1.000  0.855      0.854
    2.000  7.144      7.135
    """
    method = Method.of(bartlett, optimizer, ntoys, seed, executor, track_progress)
    setup = method.in_this_process().set_up(data, model, init_pars, par_bounds, fixed_params)
    fitter, calibration, _ = setup.about(*parameters) if parameters else setup
    wanted = parameters or {fitter.model.labels[fitter.floating_index()]: None}
    if len(wanted) > 2:
        raise InputError(f"a scan takes one or two parameters, not {len(wanted)}. For more, use joint_test.")
    sizes = [points if values is None else np.size(values) for values in wanted.values()]
    if min(sizes) < 1 or math.prod(sizes) > MAX_POINTS:
        raise InputError(
            f"the scan has {' × '.join(map(str, sizes))} points, but must have from 1 to {MAX_POINTS:,}."
        )
    tested = np.array([fitter.floating_index(name) for name in wanted])
    axes = tuple(
        _span(fitter, name, points, calibration.analytic)
        if values is None
        else np.array(values, dtype=float).ravel()
        for name, values in wanted.items()
    )
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
    if not np.isfinite(grid).all():
        raise InputError("the values to scan must be finite.")
    for index, values in zip(tested.tolist(), axes, strict=True):
        fitter.require_within_bounds(index, values)
    profile = Profile(fitter, tested, calibration, fitter.best())
    tasks = np.array_split(grid, math.ceil(len(grid) / _TASK))
    progress = "scan" if track_progress else None
    done = dict(run_tasks(partial(_scan_part, profile), tasks, executor=executor, progress=progress))
    deviances, factors, lowest, bestfits, found = zip(
        *(done[index] for index in range(len(tasks))), strict=True
    )
    scan = LikelihoodScan(
        parameters=tuple(wanted),
        values=axes,
        bestfit=tuple(bestfits[int(np.argmin(lowest))].tolist()),
        raw=(np.concatenate(deviances) - min(lowest)).clip(0).reshape(sizes),
        bartlett_factor=np.concatenate(factors).reshape(sizes),
        bartlett=calibration.recipe,
        doubts=doubts.merged(*found),
    )
    return reported(scan)


def _scan_part(profile: Profile, values: Array) -> tuple[Array, Array, float, Array, list[str]]:
    """The deviances and factors at these points; the best fit, which they may have lowered; and doubts."""
    profile = Profile(profile.fitter, profile.tested, profile.calibration, profile.best)
    ratios = [profile.at(point) for point in values]
    best = profile.best
    shown = [ratio.fit for ratio in ratios if ratio.corrected < _MATTERS]
    deviances, factors = np.array([(ratio.fit.deviance, ratio.factor) for ratio in ratios]).T
    found = doubts.of_fits(profile.fitter, best, shown, profile.tested.tolist())
    return deviances, factors, best.deviance, best.x[profile.tested], found


def _span(fitter: Fitter, name: str, points: int, calibration: Calibration) -> Array:
    found, search = confidence_set(fitter, name, _SHOWN_CL, calibration)
    reach = 20 * search.width
    low = found.pieces[0][0]
    high = found.pieces[-1][1]
    low = low if math.isfinite(low) else found.value - reach
    high = high if math.isfinite(high) else found.value + reach
    pad = (high - low) / 10
    return np.linspace(
        max(low - pad, search.bounds[0]),
        min(high + pad, search.bounds[1]),
        points,
    )
