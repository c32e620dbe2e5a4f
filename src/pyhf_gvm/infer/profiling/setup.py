"""The options that every kind of inference takes, in one place."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.calibration.recipes import DEFAULT_RECIPE, RECIPES, analytic_calibration
from pyhf_gvm.calibration.toy_runs import ToyOptions
from pyhf_gvm.infer.profiling.arguments import (
    AnyModel,
    Flags,
    Numbers,
    ParBounds,
    Workers,
    choice,
)
from pyhf_gvm.infer.profiling.fitter import OPTIMIZERS, Fitter
from pyhf_gvm.infer.profiling.statistic import TEST_STATS
from pyhf_gvm.infer.profiling.toy_calibration import ToyCalibration
from pyhf_gvm.spec.binning import masked_poi
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.problems import pose
from pyhf_gvm.spec.signals import mask_hides_signal

CALCTYPES = ("asymptotics", "toybased")


class Setup(NamedTuple):
    """One call's model and data, and how to treat them."""

    fitter: Fitter
    calibration: Calibration
    toys: ToyOptions

    def model_as_posed(self) -> CompiledModel:
        """With the call's starting values, bounds and fixed parameters as its own, to derive others from."""
        model, problem = self.fitter.model, self.fitter.problem
        lower = np.where(problem.fixed, model.lower, problem.lower)
        upper = np.where(problem.fixed, model.upper, problem.upper)
        return replace(model, init=self.fitter.start, lower=lower, upper=upper, fixed=problem.fixed)

    def about(self, *tested: str | None) -> Setup:
        """For a result about these parameters, or about none. None stands for the POI.

        If a mask hides the signal, a POI that floats on what is left of it makes every prediction vague. So
        it is held, unless it is what was asked about.
        """
        fitter, model = self.fitter, self.fitter.model
        poi, wish = model.poi_index, masked_poi(model.spec)
        if poi is None or model.binning.is_whole or {None, model.poi_name} & {*tested}:
            return self
        if fitter.problem.fixed[poi]:
            is_hidden = model.idle()[poi] and not model.parameters.is_fixed[poi]
        else:
            is_hidden = wish != "free" and mask_hides_signal(model, fitter.problem, fitter.start, poi)
        if not is_hidden:
            return self
        start = fitter.start.copy()
        # Published files state pyhf's default start of 1, which is nobody's choice of a signal.
        if start[poi] == 1 and wish != "set":
            start[poi] = np.clip(0, model.lower[poi], model.upper[poi])
        held = Fitter(model, fitter.problem.holding(poi, start[poi]), start, fitter.optimizer)
        held.holds_hidden_poi = True
        return self._replace(fitter=held)

    def for_model(self, data: Numbers, model: CompiledModel) -> Setup:
        """The same method."""
        return Method(self.fitter.optimizer, self.calibration.recipe, self.toys).set_up(data, model)


class Method(NamedTuple):
    """The options that can be checked without a model."""

    optimizer: str
    recipe: str
    toys: ToyOptions

    @classmethod
    def of(
        cls,
        bartlett: str = DEFAULT_RECIPE,
        optimizer: str = "newton",
        ntoys: int | None = None,
        seed: int | None = None,
        executor: Workers | None = None,
        track_progress: bool = False,
    ) -> Method:
        toys = ToyOptions.of(ntoys, seed, executor, track_progress)
        return cls(choice("optimizer", optimizer, OPTIMIZERS), choice("bartlett", bartlett, RECIPES), toys)

    def set_up(
        self,
        data: Numbers,
        model: AnyModel,
        init_pars: Numbers | None = None,
        par_bounds: ParBounds | None = None,
        fixed_params: Flags | None = None,
    ) -> Setup:
        """Check a call's data, model and fit settings."""
        compiled = as_compiled(model)
        problem, start = pose(compiled, data, init_pars, par_bounds, fixed_params)
        fitter = Fitter(compiled, problem, start, self.optimizer)
        if self.recipe == "toys" and compiled.likelihood.terms.count:
            return Setup(fitter, ToyCalibration(self.recipe, self.toys, compiled), self.toys)
        return Setup(fitter, analytic_calibration(self.recipe, compiled.likelihood), self.toys)

    def in_this_process(self) -> Method:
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
    ) -> Procedure:
        return cls(
            choice("test_stat", test_stat, statistics),
            choice("calctype", calctype, CALCTYPES),
            choice("calc_base_dist", calc_base_dist, ("normal", "clipped_normal")) == "clipped_normal",
        )


def as_compiled(model: AnyModel) -> CompiledModel:
    """The fast form of one of our models or of a stock pyhf one."""
    if isinstance(compiled := getattr(model, "compiled", model), CompiledModel):
        return compiled
    from pyhf_gvm.extension.internals import compiled_for

    return compiled_for(model)
