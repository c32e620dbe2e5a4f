"""The main measurement's density where some channels are Gaussian."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pyhf.probability import Independent, Poisson, Simultaneous

from pyhf_gvm.arrays import Array
from pyhf_gvm.extension.backends import standard_normals
from pyhf_gvm.extension.partitions import Partition
from pyhf_gvm.spec.parameters import Json


class MixedMainModel:
    """pyhf's main model, which gives the yields, under another density."""

    def __init__(self, stock: Any, gaussian: Sequence[Json]) -> None:
        self._stock = stock
        bins = np.arange(stock.config.nmaindata)
        parts = [bins[stock.config.channel_slices[each["name"]]] for each in gaussian]
        counted = np.setdiff1d(bins, np.concatenate(parts))
        self._partition = Partition([*parts, counted] if len(counted) else parts)
        roots = [np.linalg.cholesky(np.array(each["covariance"], dtype=float)) for each in gaussian]
        self._factors = [(root, np.linalg.inv(root)) for root in roots]

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_stock"), name)

    def make_pdf(self, pars: Any) -> Simultaneous:
        yields = self._partition.split(self._stock.expected_data(pars))
        normals = [
            MultivariateNormal(mean, *factors) for mean, factors in zip(yields, self._factors, strict=False)
        ]
        counts = [Independent(Poisson(rates)) for rates in yields[len(normals) :]]
        return Simultaneous([*normals, *counts], self._partition, self._stock.batch_size)

    def logpdf(self, maindata: Any, pars: Any) -> Any:
        return self.make_pdf(pars).log_prob(maindata)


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
