"""CLs or an upper limit for every patch of a patchset."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Literal

from pyhf_gvm.calibration.recipes import DEFAULT_RECIPE
from pyhf_gvm.files.reading import FilePath
from pyhf_gvm.infer.profiling.arguments import (
    Flags,
    Numbers,
    ParBounds,
    Workers,
    with_shared_docs,
)
from pyhf_gvm.infer.workflows.grid_runs import PointTest, prepared_grid
from pyhf_gvm.infer.workflows.preparation import Preparation
from pyhf_gvm.results.grids import Grid
from pyhf_gvm.spec.edits import Epsilon
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.patches import Patch, PatchKey, Patchset
from pyhf_gvm.spec.settings import read_settings


@with_shared_docs
def grid(
    workspace: Json | FilePath,
    patchset: Patchset | Json | FilePath,
    *,
    quantity: Literal["cls", "limit"] = "cls",
    poi_test: float = 1.0,
    level: float = 0.05,
    patches: Iterable[Patch] = (),
    settings: Json | FilePath | None = None,
    epsilon: Mapping[str, Epsilon] | None = None,
    measurement: str | None = None,
    poi: str | None = None,
    asimov: float | None = None,
    asimov_signal: PatchKey | None = None,
    theory_uncertainty: float | None = None,
    checkpoint: FilePath | None = None,
    test_stat: str = "qtilde",
    calctype: str = "asymptotics",
    calc_base_dist: str = "normal",
    init_pars: Numbers | None = None,
    par_bounds: ParBounds | None = None,
    fixed_params: Flags | None = None,
    bartlett: str = DEFAULT_RECIPE,
    optimizer: str = "newton",
    ntoys: int | None = None,
    seed: int | None = None,
    executor: Workers | None = None,
    track_progress: bool = False,
) -> Grid:
    """Compute CLs or an upper limit for every signal of a patchset.

    For each point the signal is applied first, and then `patches`, `settings` and `epsilon`, so that
    wildcards reach the signal's own systematics. A point that fails keeps its row, with an error, and the
    others go on.

    Parameters
    ----------
    workspace : Workspace, mapping, str or path
        The background-only workspace, or its file.
    patchset : pyhf.PatchSet, mapping, str or path
        The signals, or their file. Its digest must match the workspace.
    quantity : {"cls", "limit"}, default "cls"
        Whether each point gets the result of `cls` or of `upper_limit`.
    poi_test : float, default 1
        The signal strength whose exclusion is asked about.
    $level
    patches : iterable of list, optional
        More JSON patches, for every point.
    settings : mapping, str or path, optional
        A settings file, or its content. It can also give the cross section of each signal.
    epsilon : mapping, optional
        Errors on errors, as for `Workspace.with_epsilon`.
    $measurement
    poi : str, optional
        The parameter of interest, in place of the measurement's.
    asimov : float, optional
        Replace the data by those expected with this strength of each point's own signal.
    asimov_signal : str or tuple, optional
        One patch, by name or values, whose Asimov data all the points are tested on instead.
    theory_uncertainty : float, optional
        The relative uncertainty of every cross section, for the signal-theory lines. The default is that of
        the cross sections in the settings.
    checkpoint : str or path, optional
        A file to which finished points are added. The same call then resumes where it stopped.
    $test_stat
    $calctype
    $calc_base_dist
    $fit_settings
    $bartlett
    $optimizer
    $toy_options

    Returns
    -------
    Grid
        A point for each patch, in the order of the patchset.

    Raises
    ------
    InputError
        If an argument is wrong, the checkpoint is of another run, or every point fails.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> background = gvm.examples.path("pipeline/BkgOnly.json")
    >>> signals = gvm.examples.path("pipeline/patchset.json")
    >>> result = gvm.infer.grid(background, signals, epsilon={"bkg_theory": 0.4})
    >>> sum(point.observed < 0.05 for point in result.points), len(result.points)
    (3, 12)
    """
    extra = [(f"extra patch {i}", getattr(each, "patch", each)) for i, each in enumerate(patches, start=1)]
    settings = read_settings(settings) if isinstance(settings, str | PathLike) else settings
    preparation = Preparation(measurement, poi, extra, settings, epsilon=epsilon or {}, asimov=asimov)
    test = PointTest(
        quantity=quantity,
        poi_test=poi_test,
        level=level,
        test_stat=test_stat,
        calctype=calctype,
        calc_base_dist=calc_base_dist,
        init_pars=init_pars,
        par_bounds=par_bounds,
        fixed_params=fixed_params,
        bartlett=bartlett,
        optimizer=optimizer,
        ntoys=ntoys,
        seed=seed,
    )
    return prepared_grid(
        workspace,
        patchset,
        preparation,
        test,
        asimov_signal=asimov_signal,
        theory_uncertainty=theory_uncertainty,
        checkpoint=checkpoint,
        executor=executor,
        track_progress=track_progress,
    )
