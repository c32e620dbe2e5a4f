"""The main measurement's density where some channels are Gaussian, or some bins are masked."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from pyhf.probability import Independent, Poisson, Simultaneous

from pyhf_gvm.arrays import Array, Mask
from pyhf_gvm.extension.backends import array_module, standard_normals
from pyhf_gvm.extension.partitions import Partition
from pyhf_gvm.spec.parameters import Json


class MixedMainModel:
    """pyhf's main model, which gives the yields, under another density."""

    def __init__(self, stock: Any, gaussian: Sequence[Json], is_masked: Mask) -> None:
        self._stock = stock
        is_counted = ~is_masked
        parts = []
        self._densities: list[Callable[[Any], Any]] = []
        for each in gaussian:
            own = stock.config.channel_slices[each["name"]]
            is_counted[own] = False
            kept = np.flatnonzero(~is_masked[own])
            root = np.linalg.cholesky(np.array(each["covariance"], dtype=float)[np.ix_(kept, kept)])
            parts.append(own.start + kept)
            self._densities.append(partial(MultivariateNormal, root=root, whitener=np.linalg.inv(root)))
        parts += [np.flatnonzero(is_counted), np.flatnonzero(is_masked)]
        self._densities += [_counts, Ignored]
        self._densities = [density for density, part in zip(self._densities, parts, strict=True) if len(part)]
        self._partition = Partition([part for part in parts if len(part)])

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_stock"), name)

    def make_pdf(self, pars: Any) -> Simultaneous:
        yields = self._partition.split(self._stock.expected_data(pars))
        densities = [density(own) for density, own in zip(self._densities, yields, strict=True)]
        return Simultaneous(densities, self._partition, self._stock.batch_size)

    def logpdf(self, maindata: Any, pars: Any) -> Any:
        return self.make_pdf(pars).log_prob(maindata)


def _counts(rates: Any) -> Independent:
    return Independent(Poisson(rates))


class Ignored:
    """Masked bins: they have their yields, and any data are as likely."""

    def __init__(self, mean: Any) -> None:
        self.mean = mean

    def log_prob(self, value: Any) -> Any:
        return array_module().zeros(np.broadcast_shapes(value.shape, self.mean.shape)[:-1])

    def expected_data(self) -> Any:
        return self.mean

    def sample(self, sample_shape: Sequence[int] = ()) -> Any:
        return self.mean + np.zeros((*sample_shape, 1))


class MultivariateNormal:
    """With the covariance root rootᵀ; the whitener is the root's inverse."""

    def __init__(self, mean: Any, root: Array, whitener: Array) -> None:
        self.mean, self.root, self.whitener = mean, root, whitener

    def log_prob(self, value: Any) -> Any:
        pulls = (value - self.mean) @ self.whitener.T
        return -(pulls**2).sum(axis=-1) / 2 - np.log(np.sqrt(2 * np.pi) * np.diag(self.root)).sum()

    def expected_data(self) -> Any:
        return self.mean

    def sample(self, sample_shape: Sequence[int] = ()) -> Any:
        return self.mean + standard_normals((*sample_shape, *self.mean.shape)) @ self.root.T
