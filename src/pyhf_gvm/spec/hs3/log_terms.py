"""A constraint term as the expression of a generic_dist, and back.

With Q = (θ − u)ᵀ C⁻¹ (θ − u) over n parameters and k = 2ε², the density is (1 + kQ)^(−(n + 1/k)/2), or
exp(−Q/2) without ε. It is recognised by its values, however it is written.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.errors import InputError
from pyhf_gvm.likelihood.tapes import Formula, Tape
from pyhf_gvm.likelihood.terms import Term
from pyhf_gvm.spec.formulas import MAX_CHARACTERS
from pyhf_gvm.spec.hs3.expressions import root_number

_DIGITS = 12
"""What is left of a number that went through an expression. Rounding to them gives ε = 0.3 back as 0.3."""
_SHORTEST_PRODUCT = 20


class LogTerm(NamedTuple):
    centres: list[float]
    sigmas: list[float]
    correlation: list[list[float]] | None
    epsilon: float


def expression_of(term: Term, offsets: Sequence[str], sigmas: Array) -> str:
    """`offsets` has the text of θ − u for each of the term's parameters."""
    size = len(offsets)
    if term.correlation is None:
        weights = {(i, i): 1 / sigmas[i] ** 2 for i in range(size)}
    elif size * size * _SHORTEST_PRODUCT > 2 * MAX_CHARACTERS:
        raise _too_long(term)
    else:
        inverse = np.linalg.inv(term.correlation) / np.outer(sigmas, sigmas)
        weights = {(i, j): inverse[i, j] * (1 if i == j else 2) for i in range(size) for j in range(i + 1)}
    square = "+".join(f"{root_number(w)}*({offsets[i]})*({offsets[j]})" for (i, j), w in weights.items())
    if len(square) > MAX_CHARACTERS // 2:
        raise _too_long(term)
    if not (k := 2 * term.epsilon**2):
        return f"exp(-0.5*({square}))"
    return f"pow(1.0+{root_number(k)}*({square}),{root_number(-(size + 1 / k) / 2)})"


def _too_long(term: Term) -> InputError:
    return InputError(
        f'HS3 cannot express this workspace. It would lose term "{term.name}", whose {len(term.indices)} '
        f"parameters need an expression of over {MAX_CHARACTERS // 2:,} characters."
    )


def is_flat(density: Formula) -> bool:
    """Whether it constrains nothing."""
    places = np.outer(np.cos(np.arange(len(density.parameters))), [0.0, 0.3, -1.7, 40.0, -1e4])
    with np.errstate(all="ignore"):
        values = np.atleast_1d(density.evaluated(list(places), np))
    return bool(values[0] > 0 and (values == values[0]).all())


def recognised(density: Formula) -> LogTerm | None:
    """The term that has this density, up to a constant factor, if there is one."""
    nodes = density.nodes
    last = len(density.nodes) - 1
    while nodes[last].operation in ("multiply", "divide"):
        left, right = nodes[last].left, nodes[last].right
        if nodes[right].constant > 0:
            last = left
        elif nodes[left].constant > 0 and nodes[last].operation == "multiply":
            last = right
        else:
            return None
    outer = nodes[last]
    size = len(density.parameters)
    if outer.operation not in ("exp", "power") or outer.left < size:
        return None
    with np.errstate(all="ignore"):
        if not (found := _quadratic(density._replace(nodes=nodes[: outer.left + 1]))):
            return None
        centres, least, hessian = found
        if outer.operation == "exp":
            return _term(centres, -hessian, 0.0)
        inverse_k = -2 * nodes[outer.right].constant - size
        if not (inverse_k > 0 and least > 0):
            return None
        return _term(centres, hessian * inverse_k / (2 * least), math.sqrt(0.5 / inverse_k))


def _quadratic(formula: Formula) -> tuple[Array, float, Array] | None:
    """Its stationary point, its value there and its Hessian. None if it is no quadratic."""
    size = len(formula.parameters)
    tape = Tape.of([formula], {name: place for place, name in enumerate(formula.parameters)})

    def gradient(x: Array) -> Array:
        return tape.linearised(x)[1][0]

    at_zero = gradient(np.zeros(size))
    hessian = np.array([gradient(unit) - at_zero for unit in np.eye(size)])
    if not np.isfinite(hessian).all() or np.linalg.slogdet(hessian)[0] == 0:
        return None
    centres = np.linalg.solve(hessian, -at_zero)
    least = float(tape.linearised(centres)[0][0])
    for reach in (0.3, -3.0, 30.0, -1000.0):
        step = reach * np.cos(np.arange(1, size + 1)) / np.sqrt(np.abs(np.diag(hessian)))
        if not np.isclose(
            tape.linearised(centres + step)[0][0] - least, step @ hessian @ step / 2, rtol=1e-7
        ):
            return None
    return centres, least, hessian


def _term(centres: Array, precision: Array, epsilon: float) -> LogTerm | None:
    if not np.isfinite(precision).all() or np.linalg.eigvalsh(precision)[0] <= 0:
        return None
    covariance = np.linalg.inv(precision)
    sigmas = np.sqrt(np.diag(covariance))
    correlation = (covariance / np.outer(sigmas, sigmas)).round(_DIGITS)
    return LogTerm(
        [
            _rounded(centre) if abs(centre) > 1e-12 * sigma else 0.0
            for centre, sigma in zip(centres, sigmas, strict=True)
        ],
        list(map(_rounded, sigmas)),
        correlation.tolist() if np.count_nonzero(correlation) > len(sigmas) else None,
        _rounded(epsilon),
    )


def _rounded(value: float) -> float:
    return float(f"{value:.{_DIGITS}g}")
