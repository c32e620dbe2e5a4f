"""An uncertainty in parts that add in quadrature: global impacts (Pinto et al., arXiv:2307.04007).

Each part is how far the fit moves when one measurement, of a bin or an auxiliary one, moves by its own σ.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pyhf_gvm.arrays import Array, unit_vectors
from pyhf_gvm.calibration.first_order import CONDITIONAL
from pyhf_gvm.calibration.recipes import DEFAULT_RECIPE
from pyhf_gvm.errors import FitError, naming
from pyhf_gvm.infer.estimation.uncertainties import FitDetails
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.arguments import (
    AnyModel,
    Flags,
    Numbers,
    ParBounds,
    Workers,
    with_shared_docs,
)
from pyhf_gvm.infer.profiling.setup import Method
from pyhf_gvm.likelihood.curvature import Curvature
from pyhf_gvm.likelihood.problem import NO_K
from pyhf_gvm.results.impacts import REST, Breakdown
from pyhf_gvm.results.result import reported
from pyhf_gvm.spec.binning import channel_slices
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.names import Groups, as_list, matching
from pyhf_gvm.spec.selection import indices_matching
from pyhf_gvm.spec.structure import gaussian_channels, statistical_modifiers, stored_terms

_ROUGH = 0.1
"""The parts are scaled to the total. Beyond this change of them, the model is too far from linear."""


@with_shared_docs
def breakdown(
    data: Numbers,
    model: AnyModel,
    *,
    groups: Groups | None = None,
    parameter: str | None = None,
    init_pars: Numbers | None = None,
    par_bounds: ParBounds | None = None,
    fixed_params: Flags | None = None,
    bartlett: str = DEFAULT_RECIPE,
    optimizer: str = "newton",
    ntoys: int | None = None,
    seed: int | None = None,
    executor: Workers | None = None,
    track_progress: bool = False,
) -> Breakdown:
    """Split an uncertainty into a statistical part and systematic ones, which add in quadrature.

    The parts are global impacts (Pinto et al., arXiv:2307.04007): how far the fitted value moves when one
    measurement moves by its own σ. For a linear model this is BLUE's breakdown. In a non-linear one the parts
    are scaled to add up, with a doubt if that changes them by over 10%. Free factors are determined by the
    data, so they count as statistical. The widening by an ε goes to the group that has it.

    Parameters
    ----------
    $data_and_model
    groups : mapping, optional
        The names or wildcards in each group. A parameter counts for the first group that matches it, or else
        for "(rest)". By default each systematic is a group.
    $parameter
    $fit_settings
    $bartlett
    $optimizer
    $toy_options

    Returns
    -------
    Breakdown
        The parts. Their total is the uncertainty that `fit` gives.

    Raises
    ------
    $errors

    See Also
    --------
    impacts : What holding a parameter does. Those numbers do not add up.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> print(gvm.infer.breakdown(data, model, groups={"detector": ["JET_*", "btag"], "theory": "rare_*"}))
    Uncertainty of mu = 1.129 ± 0.214
    part               uncertainty  share of the variance (%)  has ε
    -----------------  -----------  -------------------------  -----
    statistical              0.162                       57.5
    detector                 0.075                       12.4
    theory                   0.102                       23.0  yes
    (rest)                   0.057                       7.16
    (all systematics)        0.139                       42.5
    (total)                  0.214                      100.0
    """
    method = Method.of(bartlett, optimizer, ntoys, seed, executor, track_progress)
    fitter, calibration, _ = method.set_up(data, model, init_pars, par_bounds, fixed_params).about(parameter)
    compiled = fitter.model
    index = fitter.floating_index(parameter)
    group_of_parameter, group_of_part = _grouping(compiled, groups)
    best = fitter.best()
    details = FitDetails(fitter, best, calibration)
    name = compiled.labels[index]
    total = float(details.uncertainty()[index])
    if not 0 < total < math.inf:
        raise FitError(f'the data do not determine "{name}", so its uncertainty has no parts.')
    parts = _Parts(details, index, total)
    variances = dict.fromkeys([None, *(groups or ())], 0.0)
    for group, variance in zip(group_of_parameter, parts.by_parameter.tolist(), strict=True):
        variances[group] = variances.get(group, 0.0) + variance
    for part, variance in parts.in_channels.items():
        variances[group_of_part[part]] = variances.get(group_of_part[part], 0.0) + variance
    statistical = math.sqrt(max(parts.of_bins + variances.pop(None), 0))
    errors = {str(group): math.copysign(math.sqrt(abs(each)), each) for group, each in variances.items()}
    if groups:
        order = sorted(errors, key=lambda group: group == REST)
    else:
        order = sorted(errors, key=lambda group: -abs(errors[group]))
    with_epsilon = {group_of_parameter[member] for member in fitter.likelihood.terms.members.tolist()}
    found = doubts.of_fits(fitter, best) + doubts.of_rivals(fitter, best, index)
    if index in fitter.resting(best):
        found.append(f"{name} rests on its bound, so the parts are only shares of a one-sided uncertainty.")
    elif abs(parts.scaling - 1) > _ROUGH:
        found.append(f"The fit is far from linear: the parts were scaled by {parts.scaling:.2f} to add up.")
    ranked = {group: errors[group] for group in order}
    widened = tuple(group for group in order if group in with_epsilon)
    return reported(Breakdown(name, float(best.x[index]), total, statistical, ranked, widened, doubts=found))


def _grouping(model: CompiledModel, groups: Groups | None) -> tuple[list[str | None], dict[str, str]]:
    """The group of each parameter, and of each part of a Gaussian channel. None is the statistical part."""
    parameters = model.parameters
    part_names = list(_gaussian_parts(model))
    terms = {
        term["name"]: [index for name in term["parameters"] for index in parameters.indices(name)]
        for term in stored_terms(model.spec)
    }
    of_parameter: dict[int, str | None] = dict.fromkeys(
        np.flatnonzero(model.fixed | (model.likelihood.constraints.widths == 0)).tolist()
    )
    of_part: dict[str, str] = {}
    if not groups:
        correlated = {term.name for term in model.terms if term.correlation is not None}
        of_parameter = {index: name for name in correlated for index in terms[name]} | of_parameter
    for group, patterns in (groups or {}).items():
        for pattern in as_list(patterns):
            others = matching(pattern, [*part_names, *terms])
            with naming(f'group "{group}"'):
                members = indices_matching(pattern, parameters, may_be_empty=bool(others))
            members += [index for name in others for index in terms.get(name, ())]
            of_parameter = dict.fromkeys(members, group) | of_parameter
            of_part = dict.fromkeys(others, group) | of_part
    of_parameter |= {i: None for name in statistical_modifiers(model.spec) for i in parameters.indices(name)}
    return (
        [of_parameter.get(i, REST if groups else owner.name) for i, owner in enumerate(parameters.owners)],
        {name: of_part.get(name, REST if groups else name) for name in part_names},
    )


def _gaussian_parts(model: CompiledModel) -> dict[str, list[tuple[slice, Any]]]:
    """By name: the bins and the matrix, in each channel that has such a part."""
    own = channel_slices(model.channel_sizes)
    parts: dict[str, list[tuple[slice, Any]]] = {}
    for channel in gaussian_channels(model.spec):
        for name, matrix in channel.get("parts", {}).items():
            parts.setdefault(name, []).append((own[channel["name"]], matrix))
    return parts


class _Parts:
    """Variances that add up to the total: of the bins, of each constraint, and of a channel's named parts."""

    def __init__(self, details: FitDetails, index: int, total: float) -> None:
        self._fitter, self._best, self._index = details.fitter, details.best, index
        likelihood, x, data = self._fitter.likelihood, self._best.x, self._fitter.problem.data
        deviance, constraints = likelihood.deviance, likelihood.constraints
        deviance.at(x, data)
        scales = deviance.terms()[1]
        softening = deviance.hessian_parts()[3]
        column, weights, pulls = self._response(scales)
        moved = deviance.effect(column)
        related = constraints.correlated
        pulls[related] += constraints.coupling @ column[related] / constraints.spread(scales)[related]
        # At an edge the total does not come from the curvature.
        plain = total**2 / details.factors[index] if details.covariance.profiled else column[index]
        plain = min(plain, total**2) if likelihood.terms.count else total**2
        ratio = plain / (weights @ moved**2 + column @ pulls)
        self.scaling = math.sqrt(ratio)
        self.by_parameter = ratio * column * pulls
        self.in_channels = {name: ratio * each for name, each in self._in_channels(moved).items()}
        self.of_bins = ratio * float(weights @ moved**2) - sum(self.in_channels.values())
        if likelihood.terms.count:
            self.by_parameter += (total**2 - plain) * self._shares_of_widening(column, softening)

    def _response(self, scales: Array) -> tuple[Array, Array, Array]:
        """With the scales held: a column of the covariance, the bins' weights, and column × precision."""
        fitter, x, likelihood = self._fitter, self._best.x, self._fitter.likelihood
        data = fitter.problem.data._replace(estimates=scales, k=np.full(len(scales), NO_K))
        held = fitter.problem.fixed
        unit = unit_vectors(len(x), np.array([self._index]))
        deviance = likelihood.deviance
        held[fitter.resting(self._best, [self._index])] = True
        if self._index in fitter.resting(self._best) or self._best.is_at_wall:
            # There the data can move only one way, so their expected scatter has to serve.
            deviance.at(x, data)
            deviance.use_fisher(held, 0.1)
            column = deviance.solve(unit.ravel())
            weights = 1 / np.where(likelihood.bins.is_poisson, deviance.expected(x).clip(0.1), 1)
            precision = deviance.hessian_parts()[1]
        else:
            no_walls = np.zeros(likelihood.bins.count, bool)
            column = Curvature(likelihood, data, x, held, no_walls).times(unit)[:, 0].copy()
            deviance.at(x, data)
            weights, precision, *_ = deviance.hessian_parts()
        return column, weights, column * precision

    def _in_channels(self, moved: Array) -> dict[str, float]:
        model = self._fitter.model
        if not (parts := _gaussian_parts(model)):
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
        within = np.abs(self.by_parameter) + 1e-100 * column[self._index]
        of_whole_term = np.bincount(constraints.term_of, within)[: terms.count]
        by_term = (excess * column[self._index] + softer) / of_whole_term
        shares = constraints.spread(by_term, 0) * within
        return np.asarray(shares / shares.sum())
