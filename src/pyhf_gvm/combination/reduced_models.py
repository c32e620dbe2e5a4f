"""Confidence sets from small models, each of one quantity and the terms that matter to it.

With the other scales held, everything else is Gaussian, and is integrated out exactly. The small model gives
the set's shape. Its size is then matched to the corrected error of the whole model, in which every term
counts.
"""

import math
from dataclasses import replace

import numpy as np

from pyhf_gvm._compiled import Functions
from pyhf_gvm.arrays import Array, Indices
from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.combination.linear_likelihood import LinearLikelihoods
from pyhf_gvm.combination.summaries import Weighting
from pyhf_gvm.infer.estimation.set_search import highest_piece, search_set
from pyhf_gvm.infer.profiling.fitter import Fitter
from pyhf_gvm.infer.profiling.statistic import Profile
from pyhf_gvm.likelihood.curvature import Curvature
from pyhf_gvm.likelihood.problem import Dataset, Minimum, Problem
from pyhf_gvm.likelihood.terms import Term
from pyhf_gvm.results.pieces import Piece

_MOST_TERMS, _MOST_PARAMETERS = 12, 60
_NEGLIGIBLE = 3e-4
"""Of k δ^(3/2), for a term with the share δ of the variance: how far it distorts the parabola."""
_NO_INFORMATION = 1e-9


class ReducedModels:
    """For linear functions of the observables. `fitted` is the combination at the scales of the best fit."""

    def __init__(
        self, quoted: Weighting, fitted: Weighting, fitter: Fitter, best: Minimum, calibration: Calibration
    ) -> None:
        self._quoted, self._fitted, self._calibration = quoted, fitted, calibration
        self._fitter, self._best, parameters = fitter, best, fitter.model.parameters
        self._observables = np.array(list(map(parameters.index, fitted.inputs.observables)))
        self._column_of = np.full(len(best.x), -1)
        for name in parameters.sets.keys() & fitted.columns.keys():
            self._column_of[parameters.indices(name)] = fitted.columns[name]
        fitter.likelihood.deviance.at(best.x, fitter.problem.data)
        self._scales = fitter.likelihood.deviance.terms()[1]
        self._shapes: dict[int, LinearLikelihoods] = {}

    def sets(self, gradients: Array | None, level: float) -> list[tuple[list[Piece], float]]:
        """Each function's set around its best value, and its Bartlett factor. By default, observables'."""
        quoted, fitted = (
            each.effects if gradients is None else gradients @ each.effects
            for each in (self._quoted, self._fitted)
        )
        widths = self._fitted.inputs.blue.errors_of(gradients)
        errors, factors = _corrected_errors(
            self._fitter, self._best.x, self._calibration, self._observables, gradients
        )
        # As quoted too: an outlier that has lost its weight can still make another piece.
        shares = np.maximum(self._shares(quoted, widths), self._shares(fitted, widths))
        found = []
        for row, weights in enumerate(self._fitter.problem.data.k * shares.clip(max=1) ** 1.5):
            pieces = self._shape(self._leaders(weights), fitted[row] / widths[row], level)
            found.append(
                ([(low * errors[row], high * errors[row]) for low, high in pieces], float(factors[row]))
            )
        return found

    def _shares(self, effects: Array, widths: Array) -> Array:
        """(functions, terms)"""
        terms = self._fitter.likelihood.terms
        squares = (effects[:, self._column_of[terms.members]] / widths[:, None]) ** 2
        return np.add.reduceat(squares, terms.first_member[:-1], axis=1)

    def _leaders(self, weights: Array) -> Indices:
        sizes = self._fitter.likelihood.terms.size
        candidates = np.flatnonzero((weights > _NEGLIGIBLE) & (sizes <= _MOST_PARAMETERS))
        leaders = candidates[np.argsort(-weights[candidates])][:_MOST_TERMS]
        return leaders[sizes[leaders].cumsum() <= _MOST_PARAMETERS]

    def _shape(self, chosen: Indices, effects: Array, level: float) -> list[Piece]:
        """The set in units of the corrected error."""
        if not len(chosen):
            return [(-level, level)]
        fitter = self._reduced(chosen, effects)
        margin = highest_piece(self._calibration.largest_factor(fitter.likelihood, fitter.problem), level)
        tested = np.array([0])
        search = search_set(Profile(fitter, tested, self._calibration, fitter.best(margin)), level)
        (error,), _ = _corrected_errors(fitter, search.best.x, self._calibration, tested, None)
        return [(low / error, high / error) for low, high in search.pieces]

    def _reduced(self, chosen: Indices, effects: Array) -> Fitter:
        """Its first parameter is the function's distance from its best value, in its own σ."""
        whole, data = self._fitter.likelihood.terms, self._fitter.problem.data
        members = np.concatenate([whole.terms[term].indices for term in chosen])
        columns = self._column_of[members]
        size = len(members) + 1
        widths = np.sqrt(np.r_[1, self._scales[chosen].repeat(whole.size[chosen])])
        covariance = np.eye(size)
        covariance[0, 1:] = covariance[1:, 0] = -effects[columns]
        covariance[1:, 1:] -= self._fitted.measured_among(columns)
        # Without these terms' own constraints, what is left is the information of all the rest.
        is_constrained = np.append(0.0, np.ones(size - 1))
        start = np.r_[0, self._best.x[members]]
        strengths, directions = np.linalg.eigh(np.linalg.inv(covariance) - np.diag(is_constrained))
        roots = np.sqrt(np.where(strengths > _NO_INFORMATION, strengths, 0))
        # The data that balance the constraints' pull at the best fit.
        along = start / widths @ directions
        values = along * (roots + np.divide(1, roots, out=np.zeros(size), where=roots > 0))
        places = np.split(np.arange(1, size), whole.size[chosen].cumsum()[:-1])
        terms = [Term("", own, None, math.sqrt(k / 2)) for own, k in zip(places, data.k[chosen], strict=True)]
        if size not in self._shapes:
            self._shapes[size] = LinearLikelihoods(size, is_constrained)
        likelihood = self._shapes[size].of(directions * roots / widths[:, None], np.eye(size), terms)
        own_data = Dataset(values, np.zeros(size), data.estimates[chosen], data.k[chosen])
        problem = Problem(own_data, np.full(size, -np.inf), np.full(size, np.inf), 1e-6)
        return Fitter(
            replace(self._fitter.model, likelihood=likelihood, init=start, poi_name=None), problem, start
        )


def _corrected_errors(
    fitter: Fitter, best: Array, calibration: Calibration, among: Indices, gradients: Array | None
) -> tuple[Array, Array]:
    """The curvature errors times the roots of the Bartlett factors, and those factors."""
    likelihood = fitter.likelihood
    problem = fitter.problem
    size = len(best)
    curvature = Curvature(
        likelihood, problem.data, best, problem.fixed, np.zeros(likelihood.bins.count, bool)
    )
    if gradients is None:
        variances = curvature.variances()[among]
        functions = Functions(size, np.arange(len(among) + 1), among, np.ones(len(among)))
    else:
        variances = (gradients @ curvature.among(among) * gradients).sum(axis=1)
        first = np.arange(len(gradients) + 1) * len(among)
        functions = Functions(size, first, np.tile(among, len(gradients)), gradients.ravel())
    factors = calibration.each_function(likelihood, problem, best, functions)
    return np.sqrt(variances * factors), factors
