"""The Gamma Variance Model's term: N Gaussian constraints that share one unknown variance scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
"""Of floats."""
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Term:
    """A group of parameters with a correlation, an error on their error, or both."""

    name: str
    indices: Indices
    correlation: Array | None
    epsilon: float


def log_term(pull_squared: Array, estimate: Array, k: Array, size: Array) -> Array:
    """A term's share of −2 ln L, with its scale profiled. k = 2ε²."""
    return (size + 1 / k) * np.log1p(k * pull_squared / estimate)


def profiled_scale(pull_squared: Array, estimate: Array, k: Array, size: Array) -> Array:
    """The variance scale that maximises the likelihood at fixed parameters."""
    return (estimate + k * pull_squared) / (1 + k * size)


def scale_penalty(scale: Array, estimate: Array, k: Array, size: Array | float) -> Array:
    """What a scale costs: `log_term` is the minimum over s of Q/s plus this."""
    ratio = scale * (1 + k * size) / estimate
    return (size + 1 / k) * (np.log(ratio) + 1 / ratio - 1)


class ScaledTerms:
    """The terms with ε > 0, as arrays. Their parameters lie term after term in `members`."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self.terms = [term for term in terms if term.epsilon > 0]
        self.count = len(self.terms)
        # Below this, ε changes no digit, and 1/k could overflow.
        self.epsilon = np.array([max(term.epsilon, 1e-100) for term in self.terms])
        self.k = 2 * self.epsilon**2
        sizes = np.array([len(term.indices) for term in self.terms], dtype=np.intp)
        self.size = sizes.astype(float)
        self.members = np.concatenate([np.zeros(0, np.intp), *(term.indices for term in self.terms)])
        self.starts = np.cumsum(sizes) - sizes
        self.term_of_member = np.repeat(np.arange(self.count), sizes)
        self.joint = np.flatnonzero(sizes > 1)
        self.single = np.flatnonzero(sizes == 1)
        self.single_members = self.members[self.starts[self.single]]
        self.joint_members = self.members[sizes[self.term_of_member] > 1]
        self.joint_of_member = np.repeat(np.arange(len(self.joint)), sizes[self.joint])

    def total(self, values: Array) -> Array:
        """Sum over each term's parameters: (batch, parameters, ...) to (batch, terms, ...)."""
        picked = values[:, self.members]
        return np.add.reduceat(picked, self.starts, axis=1) if len(self.joint) else picked

    def spread(self, values: Array, parameters: int, elsewhere: float = 1.0) -> Array:
        """Give each parameter its term's value: (batch, terms) to (batch, parameters)."""
        spread = np.full((len(values), parameters), elsewhere)
        spread[:, self.members] = values[:, self.term_of_member]
        return spread
