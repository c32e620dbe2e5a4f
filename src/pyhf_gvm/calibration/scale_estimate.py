"""One term's variance scale, from the likelihood with the nuisance parameters integrated out. Compiled.

The other terms keep their scales, and this term's measured directions are taken to be alike. For a scale r
times the present one, −2 ln L is then

    n ln(1 + b(r − 1)) + χ² / (1 + b(r − 1)) + ν (ln r + v/r),

with n directions of measured share b and residuals χ², ν = 1/k, and v over the present scale.

Its minimum would jump when the term starts to explain a tension. So the estimate is a mean of ln r, weighted
by L². That moves smoothly, and with the bias of the mean removed it is the minimum where that is exact.
"""

import cython

if not cython.compiled:
    from pyhf_gvm.likelihood.constraints import profiled_scale
    from pyhf_gvm.linalg.memory import INFINITY, Bool, exp, log, sqrt

_LEAST_SHARE = cython.declare(cython.double, 1e-6)
"""Below this, a pull is mostly the fit's own tolerance."""
_GRID_STEP = cython.declare(cython.double, 1.1)
"""In widths of the narrowest possible peak. The trapezoid rule is then good to better than 0.1%."""
_NO_WEIGHT = cython.declare(cython.double, 10.0)
"""In −2 ln L above the lowest point."""
_SMALL_SKEW = cython.declare(cython.double, 1e-4)
_SAFE_TENSION = cython.declare(cython.double, 3.0)
"""In χ²/ν. With a small skew, no tail can compete below this."""
_NARROW_K = cython.declare(cython.double, 1e-5)


@cython.cfunc
@cython.exceptval(check=False)
def typical_share(measured: float, square: float) -> float:
    """b, from tr B and tr B²."""
    return min(max(square / measured if measured > _LEAST_SHARE else 0, _LEAST_SHARE), 1)


@cython.cfunc
@cython.exceptval(check=False)
def plain_step(estimate: float, pull_squared: float, measured: float, k: float) -> float:
    """A change of ln s that goes downhill: s = (v + kQ)/(1 + k tr B). v and Q are over the present scale."""
    return log(profiled_scale(pull_squared, estimate, k, measured))


@cython.cfunc
@cython.exceptval(check=False)
def smooth_step(estimate: float, pull_squared: float, measured: float, share: float, k: float) -> float:
    """The change of ln s that leads to the weighted mean."""
    directions, residuals = measured / share, pull_squared / share
    start = plain_step(estimate, pull_squared, measured, k)
    is_skewed: Bool = k * k * share * (1 + directions + residuals) > _SMALL_SKEW
    if k < _NARROW_K or not (is_skewed or k * residuals > _SAFE_TENSION):
        return start
    bias = _mean_log_ratio(1, directions, directions, share, 1 / k, 0)
    return _mean_log_ratio(estimate, residuals, directions, share, 1 / k, start) - bias


@cython.cfunc
@cython.exceptval(check=False)
def _mean_log_ratio(
    estimate: float, residuals: float, directions: float, share: float, nu: float, start: float
) -> float:
    """Walk up and then down from the start, until nothing that lies further can have any weight."""
    preferred = max(residuals / max(directions, 1e-100), 1 - share, 1e-100)
    best_of_data = directions * log(preferred) + residuals / preferred
    best_of_estimate = nu * (log(estimate) + 1)
    lowest = INFINITY
    total = 0.0
    moment = 0.0
    for side in (1.0, -1.0):
        step = side * _GRID_STEP / sqrt(nu + directions)
        position = start + step / 2
        ratio, growth = exp(position), exp(step)
        while True:
            variance = 1 - share + share * ratio
            of_data = directions * log(variance) + residuals / variance
            of_estimate = nu * (position + estimate / ratio)
            height = of_data + of_estimate
            if height < lowest:
                rescaling = exp(height - lowest)
                lowest = height
                total = total * rescaling + 1
                moment = moment * rescaling + position
            else:
                weight = exp(lowest - height)
                total, moment = total + weight, moment + weight * position
            least_ahead = best_of_data if side * (preferred - variance) > 0 else of_data
            least_ahead += best_of_estimate if side * (estimate - ratio) > 0 else of_estimate
            if not least_ahead < lowest + _NO_WEIGHT:
                break
            position, ratio = position + step, ratio * growth
    return moment / total
