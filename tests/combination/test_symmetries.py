"""An average follows when its rows are permuted, or its axis is mirrored, shifted and rescaled."""

import numpy as np
import pytest

from pyhf_gvm import Combination


def random_average(seed):
    """With outliers, asymmetric errors and every kind of correlation."""
    rng = np.random.default_rng(seed)
    count = int(rng.integers(2, 8))
    values = rng.normal(0, 1.2, count) + rng.normal(0, 6, count) * (rng.random(count) < 0.25)
    sources = []
    for name in ["stat", "a", "b", "c"][: rng.integers(2, 5)]:
        up = rng.uniform(0.3, 1.2, count)
        down = up * rng.uniform(0.6, 1.6, count) if rng.random() < 0.3 else up
        keys = (
            {}
            if name == "stat"
            else {
                "correlation": float(rng.choice([0, 0, 0.5, 1])),
                "epsilon": float(rng.choice([0.2, 0.5, 0.71])),
            }
        )
        keys |= {"independent": True} if keys.get("correlation") == 0.5 and rng.random() < 0.5 else {}
        sources.append((name, up, down, keys))
    return values, sources


def numbers(values, sources, order, factor, offset):
    """Each result, taken back to the first axis."""
    spec = {
        "measurements": [{"name": f"m{i}", "value": factor * values[i] + offset} for i in order],
        "sources": [
            {"name": name, "shifts": [{"up": factor * up[i], "down": -factor * down[i]} for i in order]}
            | keys
            for name, up, down, keys in (sources if factor > 0 else sources[::-1])
        ],
    }
    result = Combination(spec).average()
    mu, by_name = result.observables["mu"], sorted(result.measurements, key=lambda each: each.name)
    return {
        "values": (
            np.array([mu.value, mu.blue.value, *(each.left_out.values["mu"] for each in by_name)]) - offset
        )
        / factor,
        "intervals": np.sort((np.ravel(mu.intervals) - offset) / factor),
        "published": np.sort((np.ravel(mu.published.intervals) - offset) / factor),
        "tests": [result.goodness_of_fit.sigma, result.blue_goodness_of_fit.sigma, mu.blue.scale_factor],
        "weights": [mu.fitted.weights[each.name] for each in by_name],
    }


def check(seed):
    values, sources = random_average(seed)
    order = np.arange(len(values))
    first = numbers(values, sources, order, 1, 0)
    for changed in (
        (np.random.default_rng(seed).permutation(order), 1, 0),
        (order[::-1], -1, 0),
        (order, 1e-6, 3e-3),
        (order, -250, 1e4),
    ):
        for name, found in numbers(values, sources, *changed).items():
            assert found == pytest.approx(first[name], abs=0.01), (name, changed)


@pytest.mark.parametrize("seed", range(40))
def test_every_result_follows(seed):
    check(seed)
