"""Asymmetric errors: their likelihood, and PDG's rule.

An error +a −b has the *odd* part (a + b)/2 and the *even* part (a − b)/2. The odd part is an ordinary shift.
Call that shift z, in its own σ. In the likelihood a formula of z bends it, so that the truth lies a above the
measured value at z = −1, and b below it at z = 1.
"""

from typing import Literal, NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.spec.formulas import quoted
from pyhf_gvm.spec.parameters import Json

Rule = Literal["barlow", "histosys", "pdg", "mean"]
"""The likelihood of a statistical error, that of any other, PDG's rule, or the odd part alone."""

_LEAST_SIDE = 1e-4
"""Of the other side. At exactly 0, a one-sided error would have no slope, and PDG's rule no finite weight."""


class TwoSides(NamedTuple):
    """What makes a source asymmetric, and how to treat that."""

    even: Array
    """For each measurement."""
    rule: Rule

    @property
    def is_likelihood(self) -> bool:
        return self.rule in ("barlow", "histosys")


def pdg_error(lower: Array, upper: Array, distance: Array) -> Array:
    """The lower error for an average that far below the value, the upper above it, and linear in between."""
    lower, upper = np.maximum(lower, _LEAST_SIDE * upper), np.maximum(upper, _LEAST_SIDE * lower)
    span = np.where(lower + upper > 0, lower + upper, 1.0)
    return lower + (upper - lower) * ((distance + lower) / span).clip(0, 1)


def bending_sample(name: str, source: str, responses: Array, odd: Array, sides: TwoSides) -> Json:
    """A sample that adds the even part. The source's parameters have these (parameters, bins) `responses`."""
    formulas = ["0"] * len(odd)
    for row in np.flatnonzero(sides.even * odd).tolist():
        z = _shift_in_sigmas(source, responses[:, row] / odd[row])
        if sides.rule == "barlow":
            formulas[row] = _linear_variance(z, float(odd[row] / sides.even[row]))
        else:
            formulas[row] = _rounded_modulus(z)
    modifier = {"name": name, "type": "formula", "data": {"expression": formulas}}
    return {"name": name, "data": -sides.even, "modifiers": [modifier]}


def _shift_in_sigmas(source: str, coefficients: Array) -> str:
    used = np.flatnonzero(coefficients).tolist()
    return "(" + "+".join(f"{coefficients[i]:.12g}*{quoted(f'{source}[{i}]')}" for i in used) + ")"


def _rounded_modulus(z: str) -> str:
    """|z| as a histosys rounds it within ±1."""
    square = f"min({z}^2,1)"
    return f"{square}*(15+{square}*(3*{square}-10))/8+max(abs({z}),1)-1"


def _linear_variance(z: str, ratio: float) -> str:
    """It makes z² = d²/(ab + (a − b)d), for a truth d above the value. `ratio` is odd/even.

    That is the likelihood of Barlow, Brazzale and Volobouev, arXiv:2411.15499.
    """
    product = max(1 - ratio**-2, 4 * _LEAST_SIDE)
    return f"{z}*({z}-{ratio!r}*(sqrt({product!r}+({z}/{ratio!r})^2)-1))"
