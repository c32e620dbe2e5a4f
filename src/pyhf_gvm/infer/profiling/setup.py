"""The options that every kind of inference takes, in one place."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.calibration.recipes import DEFAULT_RECIPE, RECIPES, analytic_calibration
from pyhf_gvm.calibration.toy_runs import ToyOptions
from pyhf_gvm.infer.profiling.fitter import OPTIMIZERS, Fitter, choice
from pyhf_gvm.infer.profiling.statistic import TEST_STATS
from pyhf_gvm.infer.profiling.toy_calibration import ToyCalibration
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.problems import pose

FIT_SETTINGS = ("init_pars", "par_bounds", "fixed_params")
CALCTYPES = ("asymptotics", "toybased")


class Setup(NamedTuple):
    fitter: Fitter
    calibration: Calibration
    toys: ToyOptions

    def model_as_posed(self) -> CompiledModel:
        """With the call's starting values, bounds and fixed parameters as its own, to derive others from."""
        model, problem = self.fitter.model, self.fitter.problem
        lower, upper = (
            np.where(problem.fixed, *pair)
            for pair in ((model.lower, problem.lower), (model.upper, problem.upper))
        )
        return replace(model, init=self.fitter.start, lower=lower, upper=upper, fixed=problem.fixed)

    def for_model(self, data: Any, model: CompiledModel) -> "Setup":
        """The same method."""
        return Method(self.fitter.optimizer, self.calibration.recipe, self.toys).set_up(data, model)


class Method(NamedTuple):
    """The options that can be checked without a model."""

    optimizer: str
    recipe: str
    toys: ToyOptions

    def set_up(self, data: Any, model: CompiledModel, *fit_settings: Any) -> Setup:
        fitter = Fitter(model, *pose(model, data, *fit_settings), self.optimizer)
        if self.recipe == "toys" and model.likelihood.terms.count:
            return Setup(fitter, ToyCalibration(self.recipe, self.toys, model), self.toys)
        return Setup(fitter, analytic_calibration(self.recipe, model.likelihood), self.toys)

    def in_this_process(self) -> "Method":
        """For the tasks of a scan. They are spread over the executor, so each draws its own toys."""
        return self._replace(toys=ToyOptions(self.toys.ntoys, self.toys.seed))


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
    bartlett: str = DEFAULT_RECIPE,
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
    return Method(choice("optimizer", optimizer, OPTIMIZERS), choice("bartlett", bartlett, RECIPES), toys)


def set_up(
    data: Any,
    model: Any,
    init_pars: Any = None,
    par_bounds: Any = None,
    fixed_params: Any = None,
    **options: Any,
) -> Setup:
    """Check a call's data, model and options."""
    return method_of(**options).set_up(data, as_compiled(model), init_pars, par_bounds, fixed_params)


def as_compiled(model: Any) -> CompiledModel:
    """The fast form of one of our models or of a stock pyhf one."""
    if isinstance(compiled := getattr(model, "compiled", model), CompiledModel):
        return compiled
    from pyhf_gvm.extension.internals import compiled_for

    return compiled_for(model)
