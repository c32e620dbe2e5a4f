"""Linear models to measure coverage on."""

from dataclasses import dataclass

import numpy as np
from inputs import TOP_MASS

import pyhf_gvm as gvm

INDEPENDENT = {"independent": True}
KINDS = [INDEPENDENT] * 3 + [{"correlation": rho, "independent": False} for rho in (0, 0.3, 0.7, 0.95, 1)]


@dataclass
class Layout:
    name: str
    combination: gvm.Combination
    uncertain: str = "syst*"

    def covariance(self):
        """Of the measurements, with every true scale at 1."""
        total = 0
        for source in self.combination.spec["sources"]:
            rho = np.array(source.get("correlation", 0), dtype=float)
            rho = (rho + rho.T) / 2 if rho.ndim else rho + (1 - rho) * np.eye(len(source["shifts"]))
            total = total + np.outer(source["shifts"], source["shifts"]) * rho
        return total


def average(name, stat, *sources, observables=1):
    count = len(stat)
    measurements = [{"name": f"m{i}", "value": 0, "observable": f"x{i % observables}"} for i in range(count)]
    listed = [{"name": f"syst{i}", "shifts": [1.0] * count, **source} for i, source in enumerate(sources)]
    spec = {"measurements": measurements, "sources": [{"name": "stat", "shifts": list(stat)}, *listed]}
    return Layout(name, gvm.Combination(spec))


def named():
    """Each has one source of size 1, but for the top mass."""
    one_scale = {"independent": False}
    yield average("single", [0.1], INDEPENDENT)
    yield average("two", [0.3] * 2, INDEPENDENT)
    yield average("four", [1.0] * 4, INDEPENDENT)
    yield average("four, precise", [0.3] * 4, INDEPENDENT)
    yield average("twelve", [0.3] * 12, INDEPENDENT)
    yield average("ten", [1.0] * 10, {"correlation": 0.5, **one_scale})
    yield average("fifteen", [0.3] * 15, one_scale)
    yield average("ten observables, one scale", [0.3] * 20, {"correlation": 0.5, **one_scale}, observables=10)
    yield average("ten observables, independent", [0.5] * 20, INDEPENDENT, observables=10)
    yield Layout("top mass", gvm.Combination.load(TOP_MASS), "LHCbJES")


def random(count, seed):
    """2 to 18 measurements of up to 6 observables, with 1 to 3 sources of any kind; or many small sources."""
    rng = np.random.default_rng(seed)
    for number in range(count):
        size = int(np.exp(rng.uniform(np.log(2), np.log(19))))
        stat = np.exp(rng.uniform(np.log(0.1), np.log(1.5))) * rng.uniform(0.6, 1.4, size)
        observables = 1 if number % 3 else max(size // 3, 1)
        if number % 8 == 7:
            widths = rng.exponential(0.3, rng.integers(5, 20))
            sources = [
                {"shifts": (each * rng.normal(0.5, 1, size)).tolist(), "correlation": 1} for each in widths
            ]
            kinds = f"{len(sources)} small"
        else:
            chosen = [KINDS[index] for index in rng.integers(len(KINDS), size=rng.choice([1, 1, 2, 2, 3]))]
            sources = [{"shifts": rng.uniform(0.3, 1.5, size).tolist(), **kind} for kind in chosen]
            kinds = ", ".join(
                f"ρ = {k['correlation']}" if "correlation" in k else "independent" for k in chosen
            )
        yield average(
            f"{number}. {size} of {observables}: {kinds}", stat.tolist(), *sources, observables=observables
        )
