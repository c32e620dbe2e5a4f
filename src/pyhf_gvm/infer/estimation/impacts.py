"""Which parameters matter: how far the parameter of interest moves with each, and with groups of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array, Indices
from pyhf_gvm.calibration.first_order import CONDITIONAL
from pyhf_gvm.calibration.recipes import DEFAULT_RECIPE
from pyhf_gvm.errors import naming
from pyhf_gvm.infer.estimation.responses import curved_responses
from pyhf_gvm.infer.estimation.uncertainties import FitDetails
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.arguments import (
    AnyModel,
    Flags,
    Numbers,
    ParBounds,
    Workers,
    check_top,
    with_shared_docs,
)
from pyhf_gvm.infer.profiling.setup import Method
from pyhf_gvm.results.impacts import Impact, Impacts
from pyhf_gvm.results.result import reported
from pyhf_gvm.search.minimum import local_minimum, next_local_minimum
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.names import Groups, Patterns, as_list
from pyhf_gvm.spec.selection import indices_matching

_UNDERESTIMATE = 1.5
"""A parameter is refitted unless its impact would have to be this many times its estimate to be listed."""
_MOST_RUNNERS_UP = 10
"""Beyond twice as many as are listed, so that the cost does not grow with the model."""
_COLUMNS_AT_ONCE = 50


class _Leader(NamedTuple):
    parameter: int
    slopes: Array
    """How all the parameters follow it."""
    postfit: list[float]
    """The shifts of the parameter of interest, with it up and down."""


@with_shared_docs
def impacts(
    data: Numbers,
    model: AnyModel,
    *,
    groups: Groups | None = None,
    top: int | None = None,
    init_pars: Numbers | None = None,
    par_bounds: ParBounds | None = None,
    fixed_params: Flags | None = None,
    bartlett: str = DEFAULT_RECIPE,
    optimizer: str = "newton",
    ntoys: int | None = None,
    seed: int | None = None,
    executor: Workers | None = None,
    track_progress: bool = False,
) -> Impacts:
    """Rank parameters by how far each one moves the parameter of interest.

    Each is held one nominal width, and one fitted width, above and below its best value, while the others are
    refitted. These fits stay near the best fit, so an impact is a local quantity.

    Parameters
    ----------
    $data_and_model
    groups : mapping, optional
        The names or wildcards in each group. A group's impact is what fixing it removes from the uncertainty,
        in quadrature.
    top : int, optional
        How many parameters to list. Those that the covariance shows to be far behind are not refitted, which
        saves most of the time on a large model. The default is all.
    $fit_settings
    $bartlett
    $optimizer
    $toy_options

    Returns
    -------
    Impacts
        The parameters, with the largest post-fit impact first, and the groups.

    Raises
    ------
    $errors

    See Also
    --------
    breakdown : Parts that add up to the total.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> for each in gvm.infer.impacts(data, model, top=2).parameters:
    ...     print(f"{each.name}: {each.postfit_up:+.2f} {each.postfit_down:+.2f}")
    JET_scale: -0.24 +0.24
    JET_resolution: -0.14 +0.12
    """
    check_top(top)
    method = Method.of(bartlett, optimizer, ntoys, seed, executor, track_progress)
    fitter, calibration, _ = method.set_up(data, model, init_pars, par_bounds, fixed_params)
    poi = fitter.floating_index()
    labels = fitter.model.labels
    fixed = fitter.problem.fixed
    members = {name: _members(fitter.model, name, patterns, poi) for name, patterns in (groups or {}).items()}
    best = fitter.best()
    refits = _Refits(FitDetails(fitter, best, calibration), poi)
    rows = tuple(refits.row(*leader) for leader in refits.leaders(top))
    found = doubts.of_fits(fitter, best) + doubts.of_rivals(fitter, best)
    if poi in fitter.resting(best):
        found.append(f"{labels[poi]} rests on its bound, which hides the impacts that push against it.")
    by_group = {name: refits.group_impact(each[~fixed[each]]) for name, each in members.items()}
    return reported(
        Impacts(labels[poi], float(best.x[poi]), float(refits.errors[poi]), rows, by_group, doubts=found)
    )


class _Refits:
    """The fits stay in the best fit's valley: an impact is local."""

    def __init__(self, details: FitDetails, poi: int) -> None:
        self.details, self.poi, self.fitter, self.x = details, poi, details.fitter, details.best.x
        self.covariance = details.covariance
        self.errors = details.uncertainty()
        self.widths = details.prefit_width()
        self.prefit = details.prefit()
        self.with_poi = self.covariance.columns(np.array([poi]))[:, 0].copy()
        likelihood = self.fitter.likelihood
        self.epsilons = likelihood.constraints.spread(
            np.array([t.epsilon for t in likelihood.terms.terms]), 0
        )

    def leaders(self, top: int | None) -> list[_Leader]:
        """By their post-fit impact."""
        is_ranked = ~self.fitter.problem.fixed & np.isfinite(self.errors)
        is_ranked[self.poi] = False
        estimates = self._estimates()
        if self.covariance.profiled:
            # At an edge the covariance says little of a free parameter, whose interval is lopsided.
            free = np.flatnonzero(is_ranked & (self.widths == 0))
            estimates[free[np.argsort(-estimates[free])[:_MOST_RUNNERS_UP]]] = np.inf
        order = np.flatnonzero(is_ranked)[np.argsort(-estimates[is_ranked], kind="stable")]
        top = top or len(order)
        order = order[: 2 * top + _MOST_RUNNERS_UP]
        # Near the vertex of c², the estimates are in the right order but far too small.
        most = 1e100 if self.fitter.model.signal_path else _UNDERESTIMATE
        found: list[_Leader] = []
        for first in range(0, len(order), _COLUMNS_AT_ONCE):
            indices = order[first : first + _COLUMNS_AT_ONCE]
            for index, column in zip(indices.tolist(), self.covariance.columns(indices).T, strict=True):
                if len(found) >= top and most * estimates[index] <= _size(found[top - 1]):
                    return found[:top]
                slopes = column / column[index] if column[index] > 0 else np.zeros_like(self.x)
                postfit = self._shifts(index, slopes, self._postfit_moves(index))
                found.append(_Leader(index, slopes, postfit))
                if len(found) >= top:
                    found.sort(key=_size, reverse=True)
        return sorted(found, key=_size, reverse=True)[:top]

    def _estimates(self) -> Array:
        """From the covariance, and from the part of an interpolated parameter's effect that is not linear."""
        errors = np.where(np.isfinite(self.errors), self.errors, 0)
        linear = self.with_poi * errors / np.maximum(self.covariance.variances, 1e-300)
        up, down = curved_responses(self.fitter, self.x, self.with_poi, errors)
        return np.maximum(np.abs(up + linear), np.abs(down - linear))

    def _postfit_moves(self, index: int) -> Sequence[float]:
        if self.covariance.profiled and not self.widths[index]:
            # Near a bound a free parameter's interval is lopsided, and its error would overshoot one end.
            low, high = self.covariance.one_sigma_search(index, self.fitter.problem.fixed).central_piece()
            if np.isfinite([low, high]).all():
                return high - self.x[index], low - self.x[index]
        return self.errors[index], -self.errors[index]

    def _shifts(self, index: int, slopes: Array, moves: Sequence[float]) -> list[float]:
        """Of the parameter of interest, for each move of this one."""
        problem, descend, shifts = self.fitter.problem, local_minimum, []
        for move in moves:
            value = min(max(self.x[index] + move, problem.lower[index]), problem.upper[index])
            if value == self.x[index]:
                shifts.append(0.0)
                continue
            held = problem.holding(index, value)
            found = self.details.refit(held, self.x + (value - self.x[index]) * slopes, descend)
            descend = next_local_minimum
            shifts.append(float(found.x[self.poi] - self.x[self.poi]))
        return shifts

    def row(self, index: int, slopes: Array, postfit: list[float]) -> Impact:
        width = float(self.widths[index])
        pull = (self.x[index] - self.prefit[index]) / width if width else self.x[index]
        prefit = self._shifts(index, slopes, (width, -width))
        name = self.fitter.model.labels[index]
        error = float(self.errors[index]) / (width or 1)
        return Impact(
            name, float(pull), error, width > 0, *prefit, *postfit, epsilon=float(self.epsilons[index])
        )

    def group_impact(self, members: Indices) -> float:
        """What fixing these removes. The correction's widening goes to the terms that cause it."""
        likelihood, with_poi = self.fitter.likelihood, self.with_poi
        slopes = np.linalg.lstsq(self.covariance.among(members), with_poi[members], rcond=None)[0]
        removed = float(with_poi[members] @ slopes)
        if excess := self.details.bartlett_factor() - 1:
            tested = np.array([self.poi])
            shares = CONDITIONAL.ratio_excess(likelihood, self.fitter.problem, tested, self.x).clip(0)
            by_parameter = likelihood.constraints.spread(shares / likelihood.terms.size, 0)
            removed += with_poi[self.poi] * excess * by_parameter[members].sum() / (shares.sum() or 1)
        return float(np.sqrt(max(removed, 0)))


def _size(leader: _Leader) -> float:
    return max(map(abs, leader.postfit))


def _members(model: CompiledModel, group: str, patterns: Patterns, poi: int) -> Indices:
    with naming(f'group "{group}"'):
        found = {
            index for pattern in as_list(patterns) for index in indices_matching(pattern, model.parameters)
        }
    return np.array(sorted(found - {poi}), dtype=np.intp)
