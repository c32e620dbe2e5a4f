"""Where else a minimum may lie, given one. Two things make a likelihood non-convex.

A one-sided or very lopsided systematic can explain an excess at two values of α. A log term can explain
a tension with a large scale, or leave it to the others.
"""

import numpy as np

from pyhf_gvm.numerics.bartlett import unmeasured_share
from pyhf_gvm.numerics.interpolation import ALPHAS
from pyhf_gvm.numerics.likelihood import Likelihood, Point, Slope
from pyhf_gvm.numerics.problem import Problem
from pyhf_gvm.numerics.terms import Array, Indices, Mask, scale_penalty
from pyhf_gvm.numerics.yields import LinearYields

Starts = tuple[Indices, Array]
"""The item that each starting point is for, and the points."""

_MOST_ALPHAS = 6
_NEARLY_AS_LOW = 0.5
_MOST_SUSPECTS = 6
_SMALL_TERM = 20
_RANDOM_STARTS = 12
_SCREEN_SLACK = 2.0
_SCALE_STEPS = np.linspace(0, 1, 25)
_DISTRUSTED = 1e4


def alpha_starts(likelihood: Likelihood, problem: Problem, at: Point, left: Array | None) -> Starts:
    """Points where one α has jumped to another valley. `left` is the minimum before this one, if any.

    With each bin's force held, the likelihood is nearly a sum of one function for each α. The deviance
    is convex in the yields, so if every α is at the lowest point of its function, the minimum is global.
    """
    curved, constraints, terms = likelihood.curved, likelihood.constraints, likelihood.terms
    if curved is None or not len(indices := curved.interpolated):
        return np.zeros(0, np.intp), at.x[:0]

    def for_alphas(values: Array) -> Array:
        return values.take(indices, axis=1)[..., None]

    move = ALPHAS - (alpha := for_alphas(at.x))
    gradient, stiffness = for_alphas(at.pulls.weighted), constraints.inverse_variance[indices, None]
    if terms.count:
        scales = for_alphas(terms.spread(at.pulls.scales, likelihood.size))
        gradient, stiffness = gradient / scales, stiffness / scales
    gain = 2 * curved.response(at.x, at.values, likelihood.bins.unwhitened(at.force))
    cost = move * (2 * gradient + stiffness * move)
    if terms.count:
        # `cost` is the change of Q/ŝ. Where the response is about linear, tails are left to `scale_starts`.
        power = for_alphas(terms.spread(terms.size + 1 / at.data.k, likelihood.size, 1e100))
        bent = gain < np.minimum(-3 * gradient * move, 0)
        cost = np.where(bent | (np.abs(ALPHAS) <= 2), power * np.log1p(cost / power), cost)
    rise, distance = gain + cost, np.abs(move)
    if not np.count_nonzero(close := (rise < _NEARLY_AS_LOW * (distance > 0.75)) & (distance > 0.2)):
        return np.zeros(0, np.intp), at.x[:0]
    # The sum is only nearly one of separate functions, so a dip that is nearly as low counts too.
    lower = close & (rise < 0)
    lower[..., 1:-1] |= close[..., 1:-1] & (rise[..., 1:-1] < np.minimum(rise[..., :-2], rise[..., 2:]))
    # On the same side of 0, a lower point with no hill before it is no valley: the bins resist it.
    hill = rise > 1e-3
    is_past_hill = np.logical_or.accumulate(hill & (move > 0), axis=2)
    is_past_hill[..., ::-1] |= np.logical_or.accumulate((hill & (move < 0))[..., ::-1], axis=2)
    lower &= is_past_hill | (ALPHAS * alpha <= 1e-6)
    if left is not None:
        # An α that has just jumped would only go back.
        lower &= np.abs(for_alphas(left) - alpha) < 0.8
    lower &= (for_alphas(problem.lower) <= ALPHAS) & (for_alphas(problem.upper) >= ALPHAS)
    rise = np.where(lower, rise, np.inf)
    item, which = _lowest(rise.min(axis=2), below=_NEARLY_AS_LOW, most=_MOST_ALPHAS)
    # The held forces overrate a long way, so start beyond ±1 only if nothing nearer will do.
    rise = rise[item, which]
    rise = np.where(np.isfinite(rise) & (np.abs(ALPHAS) > 1), np.abs(ALPHAS), rise)
    starts = at.x[item]
    starts[np.arange(len(item)), indices[which]] = ALPHAS[rise.argmin(axis=1)]
    return item, starts


def scale_starts(likelihood: Likelihood, problem: Problem, at: Point, margin: Array) -> Starts:
    """Points where other terms are in their tails, if they may come within `margin` of this minimum."""
    terms, data = likelihood.terms, at.data
    nothing = np.zeros(0, np.intp), at.x[:0]
    if not terms.count:
        return nothing
    # A log term is convex while kQ < v, so a likelihood that can't afford to leave there has one minimum.
    affordable = (terms.size + 1 / data.k) * np.log(2) < (at.deviance + margin)[:, None]
    if not affordable.any():
        return nothing
    slope, held = likelihood.slope(at), problem.fixed
    tail_depth = data.k * at.pulls.squared / data.estimates
    rise, scale = _rise_in_tail(likelihood, at, slope, held, affordable, margin)
    suspects = _lowest(rise - margin[:, None], below=_SCREEN_SLACK, most=_MOST_SUSPECTS)
    is_linear = likelihood.curved is None
    # Restarts are cheap in a linear model, where small terms can flip together before any is in its tail.
    calm_depth = np.where(is_linear & (terms.size < _SMALL_TERM), 0.4, 1.0)
    strained = _lowest(calm_depth - tail_depth, below=0.0, most=_MOST_SUSPECTS)
    if not len(suspects[0]) + len(strained[0]):
        return nothing

    fitted = at.pulls.scales
    calm = data.estimates / (1 + data.k * terms.size)
    trials = [_one_changed(fitted, suspects, scale), _one_changed(fitted, strained, calm)]
    if terms.count > 1:
        is_strained = np.isin(suspects[0], strained[0])
        trials.append(_one_changed(calm, (suspects[0][is_strained], suspects[1][is_strained]), scale))
    if terms.count > 1 and is_linear:
        tense, patterns = np.union1d(suspects[0], strained[0]), _distrust_patterns(likelihood)
        scales = np.where(patterns, _DISTRUSTED * fitted[tense, None], calm[tense, None])
        trials.append((np.repeat(tense, len(patterns)), scales.reshape(-1, terms.count)))
    item, scales = (np.concatenate(part) for part in zip(*trials, strict=True))
    parts = likelihood.batches(len(item))
    return item, np.concatenate(
        [_best_for_scales(likelihood, at, slope, held, item[p], scales[p]) for p in parts]
    )


def scattered_starts(likelihood: Likelihood, at: Point, start: Array, wanted: Mask) -> Starts:
    """Points at random, for fits so poor that the screens, which linearise, can't be trusted."""
    bins, sigmas = likelihood.bins.count, likelihood.constraints.sigmas
    item = (wanted & (at.deviance > bins + 4 * bins**0.5 + 12)).nonzero()[0]
    if likelihood.curved is None or not len(item) or not len(normal := likelihood.constraints.normal):
        return np.zeros(0, np.intp), at.x[:0]
    rng = np.random.default_rng(0)
    count = min(max(likelihood.main.batch_size, _RANDOM_STARTS // 2), 4 * _RANDOM_STARTS)
    kicks = rng.standard_normal((count, likelihood.size)) * rng.choice([0.3, 1, 2], (count, 1))
    kicks[np.arange(count), rng.choice(normal, count)] = rng.choice([-8, -4, 4, 8], count)
    origins = np.where(np.arange(count)[:, None] % 2, at.x[item, None], start[item, None])
    return np.repeat(item, count), (origins + kicks * sigmas).reshape(-1, likelihood.size)


def _rise_in_tail(
    likelihood: Likelihood, at: Point, slope: Slope, held: Mask, affordable: Mask, margin: Array
) -> tuple[Array, Array]:
    """How far above this minimum each term's own tail dips, as its scale alone grows; and that scale."""
    terms, data, fitted = likelihood.terms, at.data, at.pulls.scales
    cost = at.pulls.squared / fitted
    # The Gaussian part is convex in s and can fall no further than to 0. That bound is all that a joint
    # term gets; it is tested where the tangent reaches the floor.
    penalty = scale_penalty(fitted, data.estimates, data.k, terms.size)
    gaussian = (at.deviance - penalty.sum(axis=1))[:, None]
    scale = fitted * (1 + gaussian / np.maximum(cost, 1e-12))
    rise = scale_penalty(scale, data.estimates, data.k, terms.size) - penalty - gaussian
    rise[~affordable] = np.inf
    item, term = np.nonzero((rise < margin[:, None] + _SCREEN_SLACK) & (terms.size == 1))
    if len(item):
        # For one parameter the fall is known exactly, in the linearised model.
        information = likelihood.fisher(at.x, at.yields, slope.jacobian, fitted, held)
        measured = np.maximum(1 - unmeasured_share(likelihood, information, fitted)[item, term, None], 1e-9)
        own_cost, own_scale = cost[item, term, None], fitted[item, term, None]
        ratio = (2 + own_cost / measured**2) ** _SCALE_STEPS
        curve = scale_penalty(
            ratio * own_scale, data.estimates[item, term, None], data.k[item, term, None], 1.0
        )
        curve -= penalty[item, term, None] + own_cost * (ratio - 1) / (1 + measured * (ratio - 1))
        # A shoulder counts as a dip: with other scales moving too, it can become one.
        steps = np.diff(curve, axis=1)
        dips = np.where(steps < 0.3 * np.maximum.accumulate(steps, axis=1), curve[:, 1:], np.inf)
        rise[item, term] = dips.min(axis=1)
        scale[item, term] = (ratio * own_scale)[np.arange(len(item)), 1 + dips.argmin(axis=1)]
    return rise, scale


def _distrust_patterns(likelihood: Likelihood) -> Mask:
    """Sets of terms to start in their tails: all but one bin's, and some at random. (patterns, terms)"""
    terms, layout = likelihood.terms, likelihood.layout
    randomly = np.random.default_rng(0).random((_RANDOM_STARTS, terms.count)) < 0.5
    patterns = [np.zeros((1, terms.count), dtype=bool), randomly]
    if isinstance(yields := likelihood.main.yields, LinearYields) and not layout.slots:
        acts = terms.total(np.abs(yields.constant_jacobian.shared[0][:, layout.position])) > 0
        patterns.append(~acts)
    return np.unique(np.concatenate(patterns), axis=0)


def _one_changed(
    scales: Array, chosen: tuple[Indices, Indices], replacements: Array
) -> tuple[Indices, Array]:
    item, term = chosen
    changed = scales[item]
    changed[np.arange(len(item)), term] = replacements[item, term]
    return item, changed


def _best_for_scales(
    likelihood: Likelihood, at: Point, slope: Slope, held: Mask, item: Indices, scales: Array
) -> Array:
    """The minimum of the linearised model with the scales held."""
    x = at.x[item]
    information = likelihood.fisher(x, at.yields[item], slope.jacobian.select(item), scales, held[item])
    gradient = likelihood.constraints.gradient(x, at.data.select(item), at.pulls.weighted[item], scales)
    return x - information.solve(gradient[..., None], at.force[item, :, None])[..., 0]


def _lowest(scores: Array, *, below: float, most: int) -> tuple[Indices, Indices]:
    """The (item, column) pairs of each item's few lowest scores."""
    if not (scores < below).any():
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    order = scores.argsort(axis=1)[:, :most]
    item, rank = np.nonzero(np.take_along_axis(scores, order, axis=1) < below)
    return item, order[item, rank]
