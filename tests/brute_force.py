"""An average with errors on errors by grid search. It imports nothing from the product.

A case is y ~ Normal(μ, diag(stat²) + Σ s_g R_gᵀ R_g), with one unknown scale s_g for each term.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np


@dataclass
class Case:
    spec: dict
    values: np.ndarray
    stat: np.ndarray
    responses: list
    epsilons: np.ndarray
    independent: bool
    """If so, the terms are one for each measurement, and then perhaps one that is fully correlated."""


def random_case(seed):
    """Two to seven measurements in up to three clusters, often with an outlier."""
    rng = np.random.default_rng(seed)
    count = int(rng.integers(2, 8))
    centres = rng.normal(0, rng.choice([1, 3, 6]), rng.integers(1, 4))
    values = centres[np.arange(count) % len(centres)] + rng.normal(0, 0.3, count)
    if rng.random() < 0.4:
        values[-1] += rng.choice([-1, 1]) * rng.uniform(3, 25)
    stat, shifts = rng.uniform(0.1, 0.6, count), rng.uniform(0.2, 1.0, count)
    sources = [{"name": "stat", "shifts": stat.tolist()}]
    independent = seed % 3 != 2
    if independent:
        epsilons = list(rng.uniform(0.1, 0.7, count) if seed % 2 else np.full(count, rng.uniform(0.2, 0.7)))
        responses = list(np.diag(shifts)[:, None])
        sources.append(
            {"name": "own", "shifts": shifts.tolist(), "epsilon": epsilons[:], "independent": True}
        )
    else:
        rho, epsilons = rng.uniform(0, 0.9), [rng.uniform(0.1, 0.7)]
        covariance = np.outer(shifts, shifts) * (rho + (1 - rho) * np.eye(count))
        responses = [np.linalg.cholesky(covariance).T]
        sources.append({"name": "own", "shifts": shifts.tolist(), "epsilon": epsilons[0], "correlation": rho})
    if seed % 3:
        common = rng.normal(0.3, 0.6, count)
        epsilons.append(rng.uniform(0.1, 0.7))
        responses.append(common[None])
        sources.append(
            {"name": "common", "shifts": common.tolist(), "correlation": 1, "epsilon": epsilons[-1]}
        )
    measurements = [{"name": f"m{i}", "value": value} for i, value in enumerate(values.tolist())]
    spec = {"measurements": measurements, "sources": sources}
    return Case(spec, values, stat, responses, np.array(epsilons), independent)


class Search:
    def __init__(self, case):
        self.case = case
        self.k = 2 * case.epsilons**2
        self.sizes = np.array([len(each) for each in case.responses])
        self.parts = np.array([each.T @ each for each in case.responses])
        self.reach = np.ptp(case.values) + 12

    def total(self, scales):
        return np.diag(self.case.stat**2) + np.tensordot(scales, self.parts, 1)

    def fit(self, mus):
        """The lowest −2 ln L at each μ, and each term's Q there."""
        residuals = self.case.values - mus[:, None]
        scales = (self._starts_by_pull if self.case.independent else self._starts_by_scale)(residuals)
        for _ in range(40):
            weighted = np.linalg.solve(self.total(scales), residuals[..., None])[..., 0]
            pulls = scales**2 * np.einsum("mi,gij,mj->mg", weighted, self.parts, weighted).clip(0)
            scales = (1 + self.k * pulls) / (1 + self.k * self.sizes)
        gaussian = np.sum((weighted * self.case.stat) ** 2, axis=1)
        return gaussian + np.log1p(self.k * pulls) @ (self.sizes + 1 / self.k), pulls

    def _starts_by_pull(self, residuals):
        """Given the common pull, each measurement is a problem of its own, with a cubic's roots to try."""
        count = residuals.shape[1]
        has_common = len(self.k) > count
        grid = np.sinh(np.linspace(-6, 6, 1201)) if has_common else np.zeros(1)
        cost = np.zeros((len(residuals), 1)) + (1 + 1 / self.k[-1]) * np.log1p(self.k[-1] * grid**2)
        shifts = self.case.responses[-1][0]
        for i, (table, costs, _) in enumerate(self._tables):
            cost = cost + np.interp(np.abs(residuals[:, i, None] - grid * shifts[i]), table, costs)
        common = grid[cost.argmin(axis=1)]
        left = np.abs(residuals - common[:, None] * shifts)
        pulls = [np.interp(left[:, i], table, best) for i, (table, _, best) in enumerate(self._tables)]
        return (1 + self.k * np.column_stack(pulls + [common] * has_common) ** 2) / (1 + self.k)

    @cached_property
    def _tables(self):
        return [self._table(i) for i in range(len(self.case.values))]

    def _table(self, i):
        residual = np.sinh(np.linspace(0, 7, 3000))[:, None]
        k, stat, shift = self.k[i], self.case.stat[i], self.case.responses[i][0, i]
        companion = np.zeros((len(residual), 3, 3))
        companion[:, 1, 0] = companion[:, 2, 1] = 1
        companion[:, 0, 0], companion[:, 0, 2] = residual[:, 0] / shift, residual[:, 0] / (shift * k)
        companion[:, 0, 1] = -(1 + (1 + k) * stat**2 / shift**2) / k
        roots = np.linalg.eigvals(companion).real
        costs = ((residual - shift * roots) / stat) ** 2 + (1 + 1 / k) * np.log1p(k * roots**2)
        return residual[:, 0], costs.min(axis=1), roots[np.arange(len(roots)), costs.argmin(axis=1)]

    def _starts_by_scale(self, residuals):
        grid = np.array(list(product(np.geomspace(0.1, 1e5, 70), repeat=len(self.k))))
        ratio = grid * (1 + self.k * self.sizes)
        penalty = (np.log(ratio) + 1 / ratio - 1) @ (self.sizes + 1 / self.k)
        squares = (residuals[:, :, None] * residuals[:, None]).reshape(len(residuals), -1)
        return grid[
            (squares @ np.linalg.inv(self.total(grid)).reshape(len(grid), -1).T + penalty).argmin(axis=1)
        ]

    def _traces(self, scales, mu_floats):
        """tr A and tr A² for each term, where A = 1 − s R P Rᵀ."""
        precision = np.linalg.inv(self.total(scales))
        if mu_floats:
            sums = precision.sum(axis=2)
            precision = precision - sums[:, :, None] * sums[:, None] / sums.sum(axis=1)[:, None, None]
        shares = [
            np.eye(len(r)) - scales[:, g, None, None] * (r @ precision @ r.T)
            for g, r in enumerate(self.case.responses)
        ]
        first = np.column_stack([np.trace(a, axis1=1, axis2=2) for a in shares])
        return first, np.column_stack([np.sum(a * a, axis=(1, 2)) for a in shares])

    def factor(self, pulls, best_pulls, recipe):
        if recipe == "published":
            scales = (1 + self.k * best_pulls[None]) / (1 + self.k * self.sizes)
        else:
            scales = np.ones_like(pulls)
            for _ in range(25):
                scales = (1 + self.k * pulls) / (1 + self.k * (self.sizes - self._traces(scales, False)[0]))
        free, fixed = (
            (4 * first - 2 * second + first**2) @ self.case.epsilons**2
            for first, second in (self._traces(scales, True), self._traces(scales, False))
        )
        return 1 + free - fixed

    def solve(self, recipe, threshold):
        """The best μ, the lowest −2 ln L, and the pieces of the confidence set."""
        mus = np.arange(self.case.values.min() - self.reach, self.case.values.max() + self.reach, 0.08)
        mus = np.sort(
            np.concatenate([mus, mus[0] - np.geomspace(1, 200, 20), mus[-1] + np.geomspace(1, 200, 20)])
        )
        costs, _ = self.fit(mus)
        dips = np.flatnonzero((costs[1:-1] <= costs[:-2]) & (costs[1:-1] <= costs[2:])) + 1
        minima = [self._zoom(mus[i - 1], mus[i + 1]) for i in dips if costs[i] < costs.min() + 4 * threshold]
        best, lowest = min(minima, key=lambda each: each[1])
        best_pulls = self.fit(np.array([best]))[1][0]

        def excess(points):
            found, pulls = self.fit(points)
            return (found - lowest) / self.factor(pulls, best_pulls, recipe) - threshold

        near = np.convolve(costs < lowest + 8 * threshold, np.ones(3), "same") > 0
        mus = np.sort(np.concatenate([mus[near], [mu for mu, _ in minima]]))
        inside, ends = excess(mus) < 0, []
        for i in np.flatnonzero(inside[1:] != inside[:-1]):
            low, high = mus[i : i + 2]
            for _ in range(3):
                points = np.linspace(low, high, 17)
                step = np.argmax((excess(points) < 0) != inside[i])
                low, high = points[step - 1 : step + 1]
            ends.append((low + high) / 2)
        return best, lowest, list(zip(ends[::2], ends[1::2], strict=True))

    def _zoom(self, low, high):
        for _ in range(4):
            points = np.linspace(low, high, 21)
            costs = self.fit(points)[0]
            best = int(costs.argmin())
            low, high = points[max(best - 1, 0)], points[min(best + 1, 20)]
        return points[best], costs[best]
