"""The options that every kind of inference takes, in one place."""

from typing import Any, NamedTuple

from pyhf_gvm.infer.calculator import TEST_STATS
from pyhf_gvm.infer.correction import Correction
from pyhf_gvm.infer.fitter import OPTIMIZERS, Fitter, choice
from pyhf_gvm.infer.toy_runs import ToyOptions

FIT_SETTINGS = ("init_pars", "par_bounds", "fixed_params")
CALCTYPES = ("asymptotics", "toybased")


class Setup(NamedTuple):
    fitter: Fitter
    correction: Correction
    toys: ToyOptions


class Method(NamedTuple):
    """The options that can be checked without a model."""

    optimizer: str
    correction: Correction
    toys: ToyOptions


class Procedure(NamedTuple):
    """How a test of the parameter of interest finds its p-values."""

    test_stat: str
    calctype: str
    clipped: bool

    @classmethod
    def of(
        cls,
        test_stat: str = "qtilde",
        calctype: str = "asymptotics",
        calc_base_dist: str = "normal",
        *,
        statistics: tuple[str, ...] = TEST_STATS,
    ) -> "Procedure":
        return cls(
            choice("test_stat", test_stat, statistics),
            choice("calctype", calctype, CALCTYPES),
            choice("calc_base_dist", calc_base_dist, ("normal", "clipped_normal")) == "clipped_normal",
        )


def method_of(
    *,
    bartlett: str = "conditional",
    optimizer: str = "newton",
    ntoys: int | None = None,
    seed: int | None = None,
    executor: Any = None,
    track_progress: bool = False,
    **unknown: Any,
) -> Method:
    if unknown:
        known = (*FIT_SETTINGS, *(method_of.__kwdefaults__ or ()))
        raise TypeError(f"unexpected option {min(unknown)!r}. The common ones are {', '.join(known)}.")
    toys = ToyOptions.of(ntoys, seed, executor, track_progress)
    return Method(choice("optimizer", optimizer, OPTIMIZERS), Correction.of(bartlett, toys), toys)


def set_up(
    data: Any,
    model: Any,
    init_pars: Any = None,
    par_bounds: Any = None,
    fixed_params: Any = None,
    **options: Any,
) -> Setup:
    """Check a call's data, model and options."""
    optimizer, correction, toys = method_of(**options)
    return Setup(Fitter.of(data, model, init_pars, par_bounds, fixed_params, optimizer), correction, toys)
