"""Which systematics matter: by their impact, and by what an error on their error would do."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pyhf_gvm.errors import InputError, near_misses
from pyhf_gvm.infer import doubts
from pyhf_gvm.infer.fitter import Fitter
from pyhf_gvm.infer.fitting import describe
from pyhf_gvm.infer.intervals import confidence_sets
from pyhf_gvm.infer.options import set_up
from pyhf_gvm.infer.uncertainties import Uncertainties, piece_around_centre
from pyhf_gvm.numerics.edges import local_minimum
from pyhf_gvm.numerics.problem import Problem
from pyhf_gvm.numerics.terms import Array, Indices
from pyhf_gvm.results.estimates import Impact, Impacts, Sensitivity, SensitivityRow
from pyhf_gvm.results.result import reported
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.selection import matching
from pyhf_gvm.spec.structure import stored_terms
from pyhf_gvm.spec.terms import check_epsilon

_RANKED_IN_FULL = 500
_NO_K = 1e-200


def impacts(
    data: Any,
    model: Any,
    *,
    groups: Mapping[str, Sequence[str]] | None = None,
    top: int | None = None,
    **options: Any,
) -> Impacts:
    """Refit with each parameter moved up and down by its nominal and by its fitted width.

    `groups` maps a name to patterns of parameters. `top` keeps that many parameters; beyond 500
    parameters it also saves refitting the per-bin ones that the covariance shows to be far behind.
    """
    if top is not None and top < 1:
        raise InputError(f"top is {top}, but must be 1 or more.")
    fitter, correction, _ = set_up(data, model, **options)
    poi = fitter.floating_index()
    members = {
        name: _matching(fitter.model, name, patterns, poi) for name, patterns in (groups or {}).items()
    }
    best, rivals = fitter.best_with_rivals(np.array([doubts.RIVAL_MARGIN]))
    errors = Uncertainties(fitter, best, correction)
    result, covariance = describe(errors, correction.recipe, []), errors.covariance
    with_poi, error = covariance.columns(np.array([poi]))[:, 0], result.uncertainty
    ranked = np.flatnonzero(~result.fixed & np.isfinite(error) & (np.arange(len(error)) != poi))
    if top is not None and len(ranked) > _RANKED_IN_FULL:
        # An interpolated parameter can be one-sided, which the covariance doesn't see.
        linear = np.where(
            fitter.likelihood.layout.is_local, np.abs(with_poi) / np.fmax(error, 1e-300), np.inf
        )[ranked]
        ranked = ranked[np.argsort(-linear, kind="stable")[: np.isinf(linear).sum() + 2 * top + 10]]
    width = result.prefit_width
    moves = np.column_stack([width[ranked], -width[ranked], error[ranked], -error[ranked]])
    if covariance.profiled:
        # Near a bound a free parameter's interval is lopsided, and its error would overshoot one end.
        for row in np.flatnonzero(width[ranked] == 0):
            low, high = piece_around_centre(covariance.one_sigma_search(ranked[row], result.fixed))
            moves[row, 2:] = np.array([high, low]) - best.x[0, ranked[row]]
    shifts = _refit(fitter, best.x[0], poi, np.repeat(ranked, 4), moves.ravel()).reshape(-1, 4)
    constrained, unit = width > 0, np.where(width > 0, width, 1.0)
    pulls = (result.bestfit - result.prefit * constrained) / unit
    rows = [
        Impact(result.labels[i], float(pulls[i]), float(error[i] / unit[i]), bool(constrained[i]), *shift)
        for i, shift in zip(ranked, shifts.tolist(), strict=True)
    ]
    rows.sort(key=lambda row: -max(abs(row.postfit_up), abs(row.postfit_down)))
    found = doubts.of_fits(fitter, best.x[0]) + doubts.of_rivals(fitter, best, rivals)
    if result.labels[poi] in result.at_bound:
        found.append(
            f"{result.labels[poi]} rests on its bound, which hides the impacts that push against it."
        )
    by_group = _group_impacts(
        errors, poi, {name: each[~result.fixed[each]] for name, each in members.items()}
    )
    value, shown = float(best.x[0, poi]), tuple(rows[:top])
    return reported(Impacts(result.labels[poi], value, float(error[poi]), shown, by_group, doubts=found))


def _group_impacts(errors: Uncertainties, poi: int, groups: Mapping[str, Indices]) -> dict[str, float]:
    """What fixing each group removes. The correction's widening goes to the terms that cause it."""
    likelihood, covariance = errors.fitter.likelihood, errors.covariance
    with_poi, terms = covariance.columns(np.array([poi]))[:, 0], likelihood.terms
    widening = np.zeros(likelihood.size)
    if groups and (excess := errors.bartlett_factor() - 1):
        shares = errors.correction.excess_shares(likelihood, errors.fitter.problem, errors.best.x, poi)
        widening = with_poi[poi] * excess * terms.spread((shares / terms.size)[None], likelihood.size, 0)[0]
    impacts = {}
    for name, members in groups.items():
        slopes = np.linalg.lstsq(covariance.columns(members)[members], with_poi[members], rcond=None)[0]
        impacts[name] = float(np.sqrt(max(with_poi[members] @ slopes + widening[members].sum(), 0)))
    return impacts


def _refit(fitter: Fitter, best: Array, poi: int, moved: Indices, moves: Array) -> Array:
    """The shifts of the parameter of interest. The fits stay in the best fit's valley: an impact is local."""
    shifts = np.zeros(len(moves))
    needed = np.flatnonzero(moves)
    for part in fitter.likelihood.batches(len(needed)):
        rows = needed[part]
        problem, place = fitter.problem.select(np.zeros_like(rows)), (np.arange(len(rows)), moved[rows])
        values = (best[moved[rows]] + moves[rows]).clip(problem.lower[place], problem.upper[place])
        problem.lower[place] = problem.upper[place] = values
        found, _ = local_minimum(fitter.likelihood, problem, np.tile(best, (len(rows), 1)))
        if len(failed := np.flatnonzero(~found.converged)):
            found.assign(failed, fitter.conditional(problem.select(failed), found.x[failed]))
        shifts[rows] = found.x[:, poi] - best[poi]
    return shifts


def _matching(model: CompiledModel, group: str, patterns: Sequence[str], poi: int) -> Indices:
    found: set[int] = set()
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        known = [*model.parameters.sets, *model.labels]
        names = [pattern] if pattern in known else matching(pattern, known)
        matches = {index for name in names for index in model.parameters.indices(name)}
        if not matches:
            raise InputError(
                f'group "{group}": "{pattern}" matches no parameter.'
                + near_misses(pattern, model.parameters.sets)
            )
        found |= matches
    return np.array(sorted(found - {poi}), dtype=np.intp)


def sensitivity(
    data: Any,
    model: Any,
    *,
    epsilon: float = 0.3,
    **options: Any,
) -> Sensitivity:
    """Give each systematic in turn this ε, and rank them by how much the result changes.

    The others keep the ε that they have. The uncertainty is half the one-sigma set's total length.
    """
    if check_epsilon(epsilon) == 0:
        raise InputError("epsilon is 0, which changes nothing. Try 0.3.")
    fitter, correction, _ = set_up(data, model, **options)
    correction = correction.analytic
    (base,), profile = confidence_sets(fitter, None, None, correction)
    names, trials = _trials(replace(fitter, start=profile.best.x), epsilon)
    rows = []
    error = sum(high - low for low, high in base.pieces) / 2
    for part in trials.likelihood.batches(len(names)):
        some = replace(trials, problem=trials.problem.select(part), start=trials.start[part])
        for name, found in zip(names[part], confidence_sets(some, None, None, correction)[0], strict=True):
            changed = sum(high - low for low, high in found.pieces) / 2
            widening = changed / error - 1 if changed != error else 0.0
            rows.append(
                SensitivityRow(name, found.value, changed, (found.value - base.value) / error, widening)
            )
    rows.sort(key=lambda row: -np.hypot(row.shift, row.widening))
    return reported(Sensitivity(base.parameter, base.value, error, epsilon, tuple(rows), doubts=base.doubts))


def _trials(fitter: Fitter, epsilon: float) -> tuple[list[str], Fitter]:
    """One problem for each systematic, on a model where every one has a term that k switches on."""
    model, data = fitter.model, fitter.problem.data
    stored = list(stored_terms(model.spec))
    covered = {
        index for entry in stored for name in entry["parameters"] for index in model.parameters.indices(name)
    }
    for owner in model.parameters.sets.values():
        rest = [model.labels[index] for index in owner.indices if index not in covered]
        if owner.constraint == "normal" and rest:
            name = owner.name if len(rest) == owner.size else f"{owner.name} (the rest)"
            stored.append({"name": name, "parameters": rest, "independent": owner.kind == "staterror"})
    wide = model.with_terms([{**entry, "epsilon": epsilon} for entry in stored])
    entry_of = {
        i: n
        for n, entry in enumerate(stored)
        for name in entry["parameters"]
        for i in model.parameters.indices(name)
    }
    terms = wide.likelihood.terms
    entries = np.array([entry_of[first] for first in terms.members[terms.starts]], dtype=np.intp)
    k, estimates = np.full(terms.count, _NO_K), np.ones(terms.count)
    existing = np.isin(terms.members[terms.starts], fitter.likelihood.terms.members)
    k[existing], estimates[existing] = data.k[0], data.estimates[0]
    tried = np.unique(entries)
    is_tried = entries == tried[:, None]
    items = np.zeros(len(tried), dtype=np.intp)
    batch = data.select(items)._replace(
        k=np.where(is_tried, 2 * epsilon**2, k), estimates=np.tile(estimates, (len(tried), 1))
    )
    problem = Problem(batch, fitter.problem.lower[items], fitter.problem.upper[items])
    return [stored[n]["name"] for n in tried], Fitter(wide, problem, fitter.start[items], fitter.optimizer)
