"""The confidence sets of an average's observables and derived quantities, each in the cheapest exact way."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration.distributions import sigmas
from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.combination.conversion import compiled_model
from pyhf_gvm.combination.predictions import Predictions
from pyhf_gvm.combination.reduced_models import ReducedModels
from pyhf_gvm.combination.state import State
from pyhf_gvm.combination.summaries import Weighting
from pyhf_gvm.infer.estimation.intervals import confidence_set
from pyhf_gvm.infer.profiling.fitter import Fitter
from pyhf_gvm.likelihood.problem import Minimum
from pyhf_gvm.results.average_parts import ConfidenceSet
from pyhf_gvm.spec.problems import pose

_FEW_OBSERVABLES, _SEARCH_BUDGET = 10, 2e9
"""More observables than that get a full search each only while observables × parameters³ is within this."""


def needs_full_search(state: State, parameters: int) -> bool:
    """Whether each observable's set must come from the whole likelihood, or may as well."""
    count = len(state.quoted.observables)
    is_large = count > _FEW_OBSERVABLES and count * parameters**3 > _SEARCH_BUDGET
    is_linear = not (state.quoted.predictions.formulas or state.inputs.is_curved)
    return not is_linear or (state.has_epsilon and not is_large)


class LinearFunctions(NamedTuple):
    """Confidence sets for linear functions of the observables, around the best fit."""

    state: State
    quoted: Weighting
    fitted: Weighting
    fitter: Fitter
    best: Minimum
    cl: float

    def sets(self, values: Array, gradients: Array | None, calibration: Calibration) -> list[ConfidenceSet]:
        """The functions have these values at the best fit. Without gradients, they are the observables."""
        level = sigmas((1 - self.cl) / 2)
        if self.state.is_blue:
            half_widths = level * self.quoted.inputs.blue.errors_of(gradients)
            found = [([(-each, each)], 1.0) for each in half_widths.tolist()]
        elif gradients is not None and self.state.inputs.is_curved:
            found = [self._as_parameter(gradient, calibration) for gradient in gradients]
        else:
            models = ReducedModels(self.quoted, self.fitted, self.fitter, self.best, calibration)
            found = models.sets(gradients, level)
        return [
            ConfidenceSet([(float(value + low), float(value + high)) for low, high in pieces], factor)
            for value, (pieces, factor) in zip(values.tolist(), found, strict=True)
        ]

    def _as_parameter(
        self, gradient: Array, calibration: Calibration
    ) -> tuple[list[tuple[float, float]], float]:
        """The function's change from the best fit replaces the observable that it depends on most."""
        inputs, names = self.state.inputs, self.state.inputs.observables
        best = self.best.x[list(map(self.fitter.model.parameters.index, names))]
        replaced = int(np.abs(gradient * inputs.blue.errors).argmax())
        to_new = np.eye(len(names))
        to_new[replaced] = gradient
        design = inputs.predictions.linearised(best)[1] @ np.linalg.inv(to_new)
        changes = replace(
            inputs,
            values=inputs.values - inputs.predictions.at(best),
            predictions=Predictions(names, (None,) * len(design), design),
            point=None,
        )
        model = compiled_model(changes, self.state.terms)
        fitter = Fitter(model, *pose(model, self.state.data_for(model, changes.values)))
        found, _ = confidence_set(fitter, names[replaced], self.cl, calibration)
        return found.pieces, found.bartlett_factor
