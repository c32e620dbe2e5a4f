"""The Gamma Variance Model's term: N Gaussian constraints that share one unknown variance scale."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array, Indices


class Term(NamedTuple):
    """A group of parameters with a correlation, an error on their error, or both."""

    name: str
    indices: Indices
    correlation: Array | None
    epsilon: float


class ScaledTerms:
    """The terms with ε > 0, as arrays. Their parameters lie term after term in `members`."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self.terms = [term for term in terms if term.epsilon > 0]
        self.count = len(self.terms)
        # Below this, ε changes no digit, and 1/k could overflow.
        self.k = np.array([2 * max(term.epsilon, 1e-100) ** 2 for term in self.terms])
        self.size = np.array([len(term.indices) for term in self.terms], dtype=np.intp)
        self.members = np.concatenate([np.zeros(0, np.intp), *(term.indices for term in self.terms)])
        self.first_member = np.concatenate([[0], np.cumsum(self.size)])
