"""HistFactory's interpolation between the down, nominal and up variations. Compiled.

Each interpolation returns a value and its first two derivatives.
"""

import cython

if not cython.compiled:
    from pyhf_gvm.linalg.memory import Bool, Index, Vector, fabs

_ON_CORNER = cython.declare(cython.double, 1e-5)
"""A fit often ends there, so the slope is the mean of the two sides', and not one that rounding picks."""


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def smooth_modulus(alpha: float) -> tuple[float, float, float]:
    """|α| as code4p rounds it."""
    if fabs(alpha) >= 1:
        return fabs(alpha), 1.0 if alpha > 0 else -1.0, 0.0
    square = alpha * alpha
    return (
        square * (15 + square * (-10 + 3 * square)) / 8,
        alpha * (30 + square * (-40 + 18 * square)) / 8,
        (30 + square * (-120 + 90 * square)) / 8,
    )


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def cornered_modulus(alpha: float, rounding: float) -> tuple[float, float, float]:
    """|α| as in code0 and code1. While fitting, a parabola replaces it within `rounding` of 0."""
    if not rounding and fabs(alpha) < _ON_CORNER:
        return fabs(alpha), 0.0, 0.0
    if fabs(alpha) >= rounding:
        return fabs(alpha), 1.0 if alpha > 0 else -1.0, 0.0
    return (alpha * alpha / rounding + rounding) / 2, alpha / rounding, 1 / rounding


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def norm_polynomial(c: Vector, stride: Index, alpha: float) -> tuple[float, float, float]:
    """code4 within |α| < 1, and two derivatives, by Horner's scheme. Its coefficients are `stride` apart."""
    value = c[5 * stride] * alpha + c[4 * stride]
    slope = c[5 * stride]
    half_second = 0.0
    for power in range(4):
        half_second = half_second * alpha + slope
        slope = slope * alpha + value
        value = value * alpha + c[(3 - power) * stride]
    return value * alpha + 1, slope * alpha + value, 2 * (half_second * alpha + slope)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def parameter_of(source: Index) -> Index:
    """A source is 2 × its parameter, plus 1 if its code has a corner."""
    return source >> 1


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def has_corner(source: Index) -> Bool:
    return source & 1
