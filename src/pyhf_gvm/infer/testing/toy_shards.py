"""The toys of a hypothesis test, drawn whole or in shards that batch jobs can share out."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from pyhf_gvm.calibration.recipes import DEFAULT_RECIPE
from pyhf_gvm.errors import InputError
from pyhf_gvm.infer.profiling.arguments import (
    AnyModel,
    Flags,
    Numbers,
    ParBounds,
    Workers,
    choice,
    with_shared_docs,
)
from pyhf_gvm.infer.profiling.fitter import Fitter
from pyhf_gvm.infer.profiling.setup import Method
from pyhf_gvm.infer.profiling.statistic import TEST_STATS
from pyhf_gvm.infer.testing.calculator import Hypotheses
from pyhf_gvm.infer.testing.toy_tests import draw_toy_set, result_of
from pyhf_gvm.results.hypotheses import HypotestResult, ToySet
from pyhf_gvm.results.result import reported


@with_shared_docs
def toys(
    poi_test: float,
    data: Numbers,
    model: AnyModel,
    init_pars: Numbers | None = None,
    par_bounds: ParBounds | None = None,
    fixed_params: Flags | None = None,
    *,
    test_stat: str = "qtilde",
    shard: tuple[int, int] = (0, 1),
    bartlett: str = DEFAULT_RECIPE,
    optimizer: str = "newton",
    ntoys: int | None = None,
    seed: int | None = None,
    executor: Workers | None = None,
    track_progress: bool = False,
) -> ToySet:
    """Draw and fit the toys of a hypothesis test, or one shard of them.

    Use this to keep the toys, or to share them out among batch jobs. Shards with the same `ntoys` and `seed`
    merge into exactly the toys of a single run. For a result alone, `cls` with ``calctype="toybased"`` is
    simpler.

    Parameters
    ----------
    poi_test : float
        The signal strength to test.
    $data_and_model
    $fit_settings
    $test_stat
    shard : tuple of int, default (0, 1)
        Which part to draw, counted from 0, and how many parts there are. Toys are dealt in blocks of 100, and
        `ntoys` is the size of the whole run. Several shards need a `seed`.
    $bartlett
    $optimizer
    $toy_options

    Returns
    -------
    ToySet
        The calibrated statistic of each toy, under each hypothesis.

    Raises
    ------
    $errors

    See Also
    --------
    merge_toys, toy_result, write_toys

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> print(gvm.infer.toys(1.0, data, model, shard=(0, 2), ntoys=200, seed=1))
    Toys at mu = 1
    statistic  seed  toys here  toys in the run  failed fits
    ---------  ----  ---------  ---------------  -----------
    qtilde        1        100              200            0
    """
    if not 0 <= shard[0] < shard[1]:
        raise InputError(
            f"shard is {shard[0]} of {shard[1]}, but shards are counted from 0 to {shard[1] - 1}."
        )
    if seed is None and shard[1] > 1:
        raise InputError("shards need a seed, the same for all of them.")
    method = Method.of(bartlett, optimizer, ntoys, seed, executor, track_progress)
    fitter, calibration, toy_options = method.set_up(data, model, init_pars, par_bounds, fixed_params)
    hypotheses = Hypotheses.of(fitter, choice("test_stat", test_stat, TEST_STATS))
    drawn = draw_toy_set(hypotheses, hypotheses.checked(poi_test), calibration, toy_options, shard)
    return reported(replace(drawn, fingerprint=_fingerprint(hypotheses.fitter)))


def merge_toys(shards: Iterable[ToySet]) -> ToySet:
    """Join shards of one run of toys.

    Parameters
    ----------
    shards : iterable of ToySet
        From `toys` or `read_toys`, in any order. Some may be missing.

    Returns
    -------
    ToySet
        All their toys, in the order of the run.

    Raises
    ------
    InputError
        If a toy is there twice, or a shard is of another model, data set, test or seed.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> shards = [gvm.infer.toys(1.0, data, model, shard=(i, 2), ntoys=200, seed=1) for i in range(2)]
    >>> len(gvm.infer.merge_toys(shards).tested)
    200
    """
    shards = list(shards)
    if not shards:
        raise InputError("there are no toy sets to merge.")
    for position, shard in enumerate(shards[1:], start=2):
        for key in ("fingerprint", "poi", "poi_test", "test_stat", "bartlett", "seed", "ntoys"):
            mine, first = getattr(shard, key), getattr(shards[0], key)
            if mine != first:
                what = (
                    "another model, or other data or fit settings"
                    if key == "fingerprint"
                    else f"{key} {mine}, not {first}"
                )
                raise InputError(f"toy set {position} is from another run than the first: it has {what}.")
    numbers = np.array([number for shard in shards for number in shard.numbers], dtype=np.intp)
    order = np.argsort(numbers)
    if (repeated := np.flatnonzero(np.diff(numbers[order]) == 0)).size:
        raise InputError(
            f"toy {numbers[order][repeated[0]]} is a duplicate: a shard is given twice, or shards overlap."
        )
    return replace(
        shards[0],
        numbers=tuple(numbers[order].tolist()),
        tested=np.concatenate([shard.tested for shard in shards])[order],
        alternative=np.concatenate([shard.alternative for shard in shards])[order],
    )


def toy_result(toy_set: ToySet) -> HypotestResult:
    """Compute CLs, or the discovery p-value, from the toys at hand.

    Toys whose fit failed are left out. A p-value that no toy reaches is given as an upper bound at 95% CL.

    Parameters
    ----------
    toy_set : ToySet
        From `toys`, `merge_toys` or `read_toys`.

    Returns
    -------
    HypotestResult
        The observed value with its Monte Carlo error, and the expected band.

    Raises
    ------
    FitError
        If over 10% of the fits failed, or no toy without signal is as extreme as the data.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> result = gvm.infer.toy_result(gvm.infer.toys(1.0, data, model, ntoys=500, seed=1))
    >>> print(f"{result.cls:.2f} ± {result.cls_error:.2f}")
    0.22 ± 0.02
    """
    return reported(result_of(toy_set))


def _fingerprint(fitter: Fitter) -> str:
    """Single precision for what is computed, whose last digits may differ between machines."""
    likelihood, problem = fitter.likelihood, fitter.problem
    cells, constraints = likelihood.cells, likelihood.constraints
    given = [*problem.data, problem.lower, problem.upper, fitter.start, cells.nominal]
    computed = [
        *cells.shifts,
        *cells.norms,
        *cells.factors,
        *(cells.clipping or ()),
        *((*cells.formulas.tape, cells.formulas.of_cell) if cells.formulas else ()),
        likelihood.bins.packed_roots,
    ]
    computed += [constraints.widths, constraints.coupling, constraints.term_of]
    digest = hashlib.sha256("\n".join(fitter.model.labels).encode())
    for arrays, precision in ((given, "<f8"), (computed, "<f4")):
        for array in arrays:
            digest.update(np.asarray(array, precision).tobytes())
    return digest.hexdigest()
