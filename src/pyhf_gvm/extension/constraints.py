"""The auxiliary measurements' density, with correlations and errors on errors.

This is the reference that the fast likelihood is tested against, so the two share no code.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyhf
from pyhf.probability import Simultaneous

from pyhf_gvm.extension.backends import array_module, standard_normals
from pyhf_gvm.extension.partitions import Partition
from pyhf_gvm.likelihood.terms import Term


class ConstraintModel:
    """Stands in for pyhf's, whose Poisson constraints it keeps."""

    def __init__(self, stock: Any, terms: Sequence[Term]) -> None:
        self.config, self.batch_size = stock.config, stock.batch_size
        self.constraints_gaussian = stock.constraints_gaussian
        self.constraints_poisson = stock.constraints_poisson
        parameters: list[int] = []
        widths, is_normal = [], []
        for name in self.config.auxdata_order:
            each = self.config.param_set(name)
            own = self.config.par_slice(name)
            is_normal += [each.pdf_type == "normal"] * each.n_parameters
            if each.pdf_type == "normal":
                parameters += range(own.start, own.stop)
                widths += each.width()
        self.shape = _Shape(np.array(parameters), np.array(widths, dtype=float), terms)
        ours = np.array(is_normal + [True] * len(self.shape.k))
        self.partition = Partition([np.flatnonzero(part) for part in (ours, ~ours) if part.any()])

    def has_pdf(self) -> bool:
        return True

    def make_pdf(self, pars: Any) -> Simultaneous:
        pars = pyhf.get_backend()[0].astensor(pars)
        parts = [
            GammaVariance(pars[..., self.shape.parameters], self.shape),
            self.constraints_poisson.make_pdf(pars),
        ]
        return Simultaneous([part for part in parts if part], self.partition, self.batch_size)

    def logpdf(self, auxdata: Any, pars: Any) -> Any:
        return self.make_pdf(pars).log_prob(auxdata)


class _Shape:
    """What does not depend on the parameters' values. Positions count the normal constraints only."""

    def __init__(self, parameters: Any, widths: Any, terms: Sequence[Term]) -> None:
        self.parameters, self.widths = parameters, widths
        positions = [np.searchsorted(parameters, term.indices) for term in terms]
        self.roots = [
            (own, np.linalg.cholesky(term.correlation))
            for own, term in zip(positions, terms, strict=True)
            if term.correlation is not None
        ]
        self.whiteners = [(own, np.linalg.inv(root)) for own, root in self.roots]
        # Whitened pulls are appended to the raw ones; this says where each parameter's ends up.
        whitened = np.arange(len(widths))
        if self.roots:
            correlated = np.concatenate([own for own, _ in self.roots])
            whitened[correlated] = len(widths) + np.arange(len(correlated))
        scaled = [(whitened[own], term) for own, term in zip(positions, terms, strict=True) if term.epsilon]
        self.k = np.array([max(2 * term.epsilon**2, 1e-200) for _, term in scaled])
        self.sizes = np.array([len(own) for own, _ in scaled], dtype=int)
        self.unscaled = np.setdiff1d(whitened, [each for own, _ in scaled for each in own]).astype(int)
        # Terms of one size are summed together: (which terms, (terms, size) pulls).
        same_size = [np.flatnonzero(self.sizes == size) for size in np.unique(self.sizes)]
        self.batches = [(which, np.array([scaled[i][0] for i in which])) for which in same_size]
        log_roots = sum(np.log(np.diag(root)).sum() for _, root in self.roots)
        self.log_determinant = len(widths) * np.log(2 * np.pi) + 2 * np.log(widths).sum() + 2 * log_roots


class GammaVariance:
    """The density of (u, v), with each term's scale profiled. It samples at a scale of 1."""

    def __init__(self, means: Any, shape: _Shape) -> None:
        self.means, self.shape = means, shape

    def log_prob(self, value: Any) -> Any:
        xp = array_module()
        shape = self.shape
        u, v = value[..., : len(shape.widths)], value[..., len(shape.widths) :]
        pulls = (u - self.means) / shape.widths
        squares = (
            xp.concatenate([pulls, *(pulls[..., own] @ w.T for own, w in shape.whiteners)], axis=-1) ** 2
        )
        total = shape.log_determinant + squares[..., shape.unscaled].sum(axis=-1)
        for which, members in shape.batches:
            k = shape.k[which]
            pull_squared = squares[..., members].sum(axis=-1)
            total = total + ((shape.sizes[which] + 1 / k) * xp.log1p(k * pull_squared / v[..., which])).sum(
                axis=-1
            )
        return -total / 2

    def expected_data(self) -> Any:
        xp = array_module()
        return xp.concatenate([self.means, xp.ones((*self.means.shape[:-1], len(self.shape.k)))], axis=-1)

    def sample(self, sample_shape: Sequence[int] = ()) -> Any:
        xp = array_module()
        k = self.shape.k
        pulls = standard_normals((*sample_shape, *self.means.shape))
        for own, root in self.shape.roots:
            pulls[..., own] = pulls[..., own] @ root.T
        v = np.random.gamma(1 / (2 * k), 2 * k, (*pulls.shape[:-1], len(k)))  # noqa: NPY002
        return xp.concatenate([self.means + pulls * self.shape.widths, xp.asarray(v)], axis=-1)
