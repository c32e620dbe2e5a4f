"""pyhf's `clip_sample_data` and `clip_bin_data`, with a corner that a fit can round off. Compiled."""

import cython

if not cython.compiled:
    from pyhf_gvm.linalg.memory import INFINITY, fabs, hypot

_ON_FLOOR = cython.declare(cython.double, 1e-5)
"""In events. A fit often ends on the corner, and rounding must not decide which slope it has there."""


@cython.cfunc
@cython.exceptval(check=False)
def floored(value: float, floor: float, rounding: float) -> tuple[float, float, float]:
    """max(value, floor), or a hyperbola that hugs it; its slope; and its *sharpness*, f″/f′²."""
    if rounding == 0 or floor == -INFINITY:
        return max(value, floor), 1.0 if value > floor - _ON_FLOOR else 0.0, 0.0
    excess = value - floor
    root = hypot(excess, rounding)
    height = (root + excess if excess > 0 else rounding * rounding / (root + fabs(excess))) / 2
    return floor + height, height / root, rounding * rounding / (2 * root * height * height)
