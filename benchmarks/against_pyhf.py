"""Each job on one published workspace, by us and by pyhf. A ratio counts only if both are right."""

import json
import logging
import math
import subprocess
from contextlib import contextmanager, suppress
from functools import partial

import numpy as np
import pyhf
from inputs import DATA
from scipy import stats
from timing import command, timed

import pyhf_gvm as gvm
from pyhf_gvm.minimize.crossings import Curve

logging.disable(logging.ERROR)
PEER_TOYS = 4
OUR_TOYS = 200


class Case:
    """One file. Each job returns our seconds and the peer's, which are None if its answer is wrong."""

    def __init__(self, path):
        self.path = path
        self.expected = json.loads((DATA / "expected" / "workspaces.json").read_text())[path.stem]
        self.workspace = gvm.Workspace.load(path)
        self.model = self.workspace.model()
        self.data = self.workspace.data(self.model)
        self.lowest = min(gvm.infer.fit(self.data, self.model).twice_nll, self.expected["twice_nll"])
        self.beats_reference = self.lowest < self.expected["twice_nll"] - 2e-3
        self.stock = pyhf.Workspace(json.loads(path.read_text())).model()

    def fit(self):
        return self._fit("jax")

    def fit_numpy(self):
        return self._fit("numpy")

    def _fit(self, name):
        result, ours = timed(lambda: gvm.infer.fit(self.data, self.model))
        assert result.twice_nll < self.expected["twice_nll"] + 2e-3
        with backend(name), suppress(pyhf.exceptions.FailedMinimization):
            job = lambda: pyhf.infer.mle.fit(self.data, self.stock, return_fitted_val=True)[1]  # noqa: E731
            value, theirs = warm(job) if name == "jax" else timed(job)
            return ours, theirs if value < self.expected["twice_nll"] + 2e-3 else None
        return ours, None

    def hypotest(self):
        cls, ours = timed(lambda: gvm.infer.hypotest(1.0, self.data, self.model))
        assert math.isclose(cls, self.expected.get("CLs_obs", cls), rel_tol=5e-3) or self.beats_reference
        with backend("jax"), suppress(pyhf.exceptions.FailedMinimization):
            peer_cls, theirs = warm(lambda: float(pyhf.infer.hypotest(1.0, self.data, self.stock)))
            return ours, theirs if math.isclose(peer_cls, cls, rel_tol=5e-3) else None
        return ours, None

    def limit(self):
        (observed, expected), ours = timed(lambda: gvm.infer.upper_limit(self.data, self.model))
        with backend("jax"), suppress(pyhf.exceptions.FailedMinimization, StopIteration):
            pyhf.infer.hypotest(1.0, self.data, self.stock)
            limits, theirs = timed(self._search_over_pyhf)
            return ours, theirs if np.allclose(limits, [observed, *expected], rtol=5e-3) else None
        return ours, None

    def _search_over_pyhf(self):
        """Our root search, with each pyhf hypotest informing all six curves."""
        bounds = self.stock.config.suggested_bounds()
        bounds[self.stock.config.poi_index] = (0, 100)
        curves, level = [Curve(3e-3, 0.0, 1.0) for _ in range(6)], stats.norm.isf(0.025)
        for curve in curves:
            curve.add(0.0, 0.0)
        value = 1.0
        for attempt in range(60):
            observed, band = pyhf.infer.hypotest(
                value, self.data, self.stock, par_bounds=bounds, return_expected_set=True
            )
            for curve, cls in zip(curves, [observed, *band], strict=True):
                curve.add(value, stats.norm.isf(float(cls) / 2))
            found = [curve.last_crossing(level, attempt // 6) for curve in curves]
            if all(crossing.settled for crossing in found):
                return [crossing.position for crossing in found]
            value = next(crossing.position for crossing in found if not crossing.settled)
        raise StopIteration

    def toys(self):
        """Seconds per toy. The peer counts where its fit of the data is right."""
        options = {"ntoys": OUR_TOYS, "seed": 1}
        toy_set, ours = timed(lambda: gvm.infer.toys(1.0, self.data, self.model, **options))
        assert np.isnan([toy_set.tested, toy_set.alternative]).mean() <= 0.01
        with backend("jax"), suppress(pyhf.exceptions.FailedMinimization):
            calculator = pyhf.infer.calculators.ToyCalculator(
                self.data, self.stock, ntoys=PEER_TOYS, track_progress=False
            )
            if math.isclose(float(calculator.teststatistic(1.0)), toy_set.statistic, abs_tol=0.01):
                np.random.seed(1)  # noqa: NPY002
                theirs = warm(lambda: calculator.distributions(1.0))[1]
                return ours / OUR_TOYS, theirs / PEER_TOYS
        return ours / OUR_TOYS, None

    def command_line(self):
        output, ours = timed(lambda: command("pyhf-gvm", "cls", self.path), budget=2)
        cls, fastest = json.loads(output)["CLs_obs"], None
        for name in ("jax", "numpy"):
            with suppress(subprocess.SubprocessError):
                job = partial(command, "pyhf", "cls", self.path, "--backend", name, timeout=fastest or 120)
                output, theirs = timed(job)
                if math.isclose(json.loads(output)["CLs_obs"], cls, rel_tol=5e-3):
                    fastest = min(theirs, fastest or theirs)
        return ours, fastest

    def with_epsilon(self):
        """Here the second time is ours with ε, so a ratio is its cost."""
        workspace = self.workspace.with_epsilon({"*": 0.3})
        model = workspace.model()
        data = workspace.data(model)
        plain = timed(lambda: gvm.infer.hypotest(1.0, self.data, self.model))[1]
        return plain, timed(lambda: gvm.infer.hypotest(1.0, data, model))[1]


@contextmanager
def backend(name):
    pyhf.set_backend(name, "scipy")
    yield


def warm(job):
    job()
    return timed(job)
