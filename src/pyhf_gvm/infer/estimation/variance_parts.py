"""How far a fitted parameter moves when each measurement moves by its own σ."""

from typing import Any

import numpy as np

from pyhf_gvm.arrays import Array, unit_vectors
from pyhf_gvm.calibration.first_order import CONDITIONAL
from pyhf_gvm.infer.estimation.responses import curved_responses
from pyhf_gvm.infer.estimation.uncertainties import FitDetails
from pyhf_gvm.likelihood.bins import SMALL_YIELD
from pyhf_gvm.likelihood.curvature import Curvature
from pyhf_gvm.likelihood.problem import Dataset
from pyhf_gvm.spec.binning import channel_slices
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.structure import gaussian_channels

_LEAST_REFITTED = 0.005
"""Of all the estimates together. A smaller part keeps its linear estimate."""
_TOLERANCE = 1e-9
"""In −2 ln L. The usual one would leave a thousandth of σ in each of many small parts."""
_MOST_REFITTED = 150
"""Measurements, the largest first. It keeps the number of fits from growing with the model."""


def gaussian_parts(model: CompiledModel) -> dict[str, list[tuple[slice, Any]]]:
    """By name: the bins and the matrix, in each channel that has such a part."""
    own = channel_slices(model.channel_sizes)
    parts: dict[str, list[tuple[slice, Any]]] = {}
    for channel in gaussian_channels(model.spec):
        for name, matrix in channel.get("parts", {}).items():
            parts.setdefault(name, []).append((own[channel["name"]], matrix))
    return parts


class VarianceParts:
    """Of the bins, of each constraint, and of a Gaussian channel's named parts.

    The first two have a row for the moves up, and one for those down. They add up only in a linear model.
    """

    def __init__(self, details: FitDetails, index: int) -> None:
        self._fitter, self._best, self._index = details.fitter, details.best, index
        self._details = details
        likelihood, x, data = self._fitter.likelihood, self._best.x, self._fitter.problem.data
        deviance, constraints = likelihood.deviance, likelihood.constraints
        deviance.at(x, data)
        self._scales = scales = deviance.terms()[1]
        softening = deviance.hessian_parts()[3]
        column, weights, pulls = self._response(scales)
        moved = deviance.effect(column)
        related = constraints.correlated
        pulls[related] += constraints.coupling @ column[related] / constraints.spread(scales)[related]
        self.in_channels = self._in_channels(moved)
        self.by_parameter = np.tile(column * pulls, (2, 1))
        self.of_bins = np.full(2, float(weights @ moved**2) - sum(self.in_channels.values()))
        widening = np.zeros(likelihood.size)
        if likelihood.terms.count:
            # At an edge the total does not come from the curvature.
            total = details.curvature_errors()[index] ** 2
            plain = total / details.factors[index] if details.covariance.profiled else column[index]
            widening = max(total - plain, 0) * self._shares_of_widening(column, softening)
        has_counts = likelihood.bins.any_poisson or len(constraints.poisson) > 0
        is_curved = has_counts or not likelihood.cells.is_linear
        if is_curved and index not in self._fitter.resting(self._best):
            self._refit(column, weights * moved**2, pulls)
        self.by_parameter += widening

    def _refit(self, column: Array, of_bins: Array, pulls: Array) -> None:
        """Replace the largest linear estimates."""
        fitter, x, constraints = self._fitter, self._best.x, self._fitter.likelihood.constraints
        errors = np.nan_to_num(np.sqrt(self._details.covariance.variances), posinf=0)
        curved = np.abs(curved_responses(fitter, x, column, errors)).max(axis=0)
        of_parameters = np.sqrt(np.abs(column * pulls)) + np.where(constraints.widths > 0, curved, 0)
        sizes = np.append(np.sqrt(of_bins) * fitter.likelihood.bins.is_poisson, of_parameters)
        largest = np.argsort(-sizes)[:_MOST_REFITTED]
        data = fitter.problem.at_scales(self._scales).data
        for place in largest[sizes[largest] > _LEAST_REFITTED * np.linalg.norm(sizes)].tolist():
            if place < len(of_bins):
                step = np.where(np.arange(len(of_bins)) == place, np.sqrt(data.counts[place]), 0)
                ends = [data._replace(counts=_moved(data.counts, side * step, step > 0)) for side in (1, -1)]
                self.of_bins += self._squared_moves(ends) - of_bins[place]
            else:
                place -= len(of_bins)
                step = constraints.one_sigma_of(place, self._scales)
                steps, is_count = constraints.expected(np.array([step, -step])), constraints.factors > 0
                ends = [data._replace(auxiliary=_moved(data.auxiliary, each, is_count)) for each in steps]
                bend = self._squared_moves(ends) - (step @ pulls) ** 2
                # The widening by ε comes from slopes. So a bend grows with its own parameter's variance.
                self.by_parameter[:, place] += np.where(bend > 0, self._details.factors[place], 1) * bend

    def _squared_moves(self, ends: list[Dataset]) -> Array:
        """The farthest up and the farthest down. If both ends go one way, the other is 0."""
        problems = [self._fitter.problem.with_data(data)._replace(tolerance=_TOLERANCE) for data in ends]
        x = self._best.x
        moves = [0.0, *(self._details.refit(each, x).x[self._index] - x[self._index] for each in problems)]
        return np.square([max(moves), min(moves)])

    def _response(self, scales: Array) -> tuple[Array, Array, Array]:
        """With the scales held: a column of the covariance, the bins' weights, and column × precision."""
        fitter, x, likelihood = self._fitter, self._best.x, self._fitter.likelihood
        data = fitter.problem.at_scales(scales).data
        held = fitter.problem.fixed
        unit = unit_vectors(len(x), np.array([self._index]))
        deviance = likelihood.deviance
        held[fitter.resting(self._best, [self._index])] = True
        if self._index in fitter.resting(self._best) or self._best.is_at_wall:
            # There the data can move only one way, so their expected scatter has to serve.
            deviance.at(x, data)
            deviance.use_fisher(held, SMALL_YIELD)
            column = deviance.solve(unit.ravel())
            weights = 1 / likelihood.bins.variances(deviance.expected(x))
            precision = deviance.hessian_parts()[1]
        else:
            no_walls = np.zeros(likelihood.bins.count, bool)
            column = Curvature(likelihood, data, x, held, no_walls).times(unit)[:, 0].copy()
            deviance.at(x, data)
            weights, precision, *_ = deviance.hessian_parts()
        return column, weights, column * precision

    def _in_channels(self, moved: Array) -> dict[str, float]:
        model = self._fitter.model
        if not (parts := gaussian_parts(model)):
            return {}
        weights = np.append(model.likelihood.bins.by_plain_yields(moved), 0)[model.binning.places]
        return {
            name: sum(float(weights[own] @ matrix @ weights[own]) for own, matrix in places)
            for name, places in parts.items()
        }

    def _shares_of_widening(self, column: Array, softening: Array) -> Array:
        """By parameter. To first order a term widens by its part of E[w], and by its own softer tail."""
        likelihood = self._fitter.likelihood
        tested = np.array([self._index])
        constraints, terms = likelihood.constraints, likelihood.terms
        excess = CONDITIONAL.ratio_excess(likelihood, self._fitter.problem, tested, self._best.x).clip(1e-100)
        softer = np.bincount(constraints.term_of, column * softening, terms.count + 1)[:-1] ** 2
        # Within a term, by each parameter's part.
        within = np.abs(self.by_parameter[0]) + 1e-100 * column[self._index]
        of_whole_term = np.bincount(constraints.term_of, within)[: terms.count]
        by_term = (excess * column[self._index] + softer) / of_whole_term
        shares = constraints.spread(by_term, 0) * within
        return np.asarray(shares / shares.sum())


def _moved(values: Array, step: Array, is_count: Array) -> Array:
    return np.where(is_count, (values + step).clip(0), values + step)
