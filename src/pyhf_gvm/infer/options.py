"""The options that every kind of inference takes, in one place."""

from typing import Any, NamedTuple

from pyhf_gvm.infer.correction import Correction
from pyhf_gvm.infer.fitter import Fitter
from pyhf_gvm.infer.toy_runs import DEFAULT_TOYS, ToyOptions


class Setup(NamedTuple):
    fitter: Fitter
    correction: Correction
    toys: ToyOptions


def set_up(
    data: Any,
    model: Any,
    init_pars: Any = None,
    par_bounds: Any = None,
    fixed_params: Any = None,
    *,
    bartlett: str = "conditional",
    optimizer: str = "newton",
    ntoys: int = DEFAULT_TOYS,
    seed: int | None = None,
    executor: Any = None,
    track_progress: bool = False,
    **unknown: Any,
) -> Setup:
    """Check a call's data, model and options."""
    if unknown:
        known = ("init_pars", "par_bounds", "fixed_params", *(set_up.__kwdefaults__ or ()))
        raise TypeError(f"unexpected option {min(unknown)!r}. The common ones are {', '.join(known)}.")
    toys = ToyOptions.of(ntoys, seed, executor, track_progress)
    fitter = Fitter.of(data, model, init_pars, par_bounds, fixed_params, optimizer)
    return Setup(fitter, Correction.of(bartlett, toys), toys)
