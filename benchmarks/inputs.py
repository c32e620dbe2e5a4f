"""What the benchmarks run on: published inputs, and generated ones of any size."""

import os
from pathlib import Path

import numpy as np

DATA = Path(os.environ.get("PYHF_GVM_DATA", Path(__file__).parents[2] / "shared" / "data"))
TOP_MASS = DATA / "top_mass" / "LHC_comb.yaml"


def published_workspaces():
    if not DATA.is_dir():
        raise SystemExit(f"No published inputs in {DATA}. Set PYHF_GVM_DATA.")
    return sorted((DATA / "workspaces").glob("*.json"))


def binned_workspace(bins, systematics, seed=0, bins_per_channel=50):
    """Four backgrounds and a signal, with a staterror in every bin. Half of the systematics have shapes."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=systematics)
    channels, observations = [], []
    for number, first in enumerate(range(0, bins, bins_per_channel)):
        size, name = min(bins_per_channel, bins - first), f"channel_{number}"
        samples, expected = [], 0
        for sample in ("signal", "top", "wjets", "zjets", "fakes"):
            nominal = rng.uniform(2, 10, size) if sample == "signal" else rng.uniform(20, 200, size)
            modifiers, shift = [], np.zeros(size)
            for index in np.flatnonzero(rng.random(systematics) < 0.3):
                effect = rng.normal(0, 0.01, size if index % 2 else 1)
                shift += effect * truth[index]
                down = effect * rng.uniform(0.7, 1.3)
                if index % 2:
                    high, low = (np.round(nominal * (1 + each), 4).tolist() for each in (effect, -down))
                    kind, data = "histosys", {"hi_data": high, "lo_data": low}
                else:
                    kind, data = "normsys", {"hi": 1 + effect[0], "lo": 1 - down[0]}
                modifiers.append({"name": f"sys_{index}", "type": kind, "data": data})
            if sample == "signal":
                modifiers.append({"name": "mu", "type": "normfactor", "data": None})
            else:
                modifiers.append(
                    {"name": f"staterror_{name}", "type": "staterror", "data": (0.05 * nominal).tolist()}
                )
            samples.append({"name": sample, "data": nominal.tolist(), "modifiers": modifiers})
            expected = expected + nominal * (1 + shift)
        channels.append({"name": name, "samples": samples})
        observations.append(
            {"name": name, "data": rng.poisson(expected * rng.normal(1, 0.025, size)).tolist()}
        )
    measurements = [{"name": "measurement", "config": {"poi": "mu", "parameters": []}}]
    return {
        "channels": channels,
        "observations": observations,
        "measurements": measurements,
        "version": "1.0.0",
    }


def hard_workspace(seed):
    """Few bins, large, lopsided and one-sided systematics, free factors, and data that are often far off."""
    rng = np.random.default_rng([seed, 1])
    size, channels, observations = rng.choice([3, 20, 200]), [], []
    for number in range(rng.integers(1, 4)):
        bins, samples = rng.integers(1, 5), []
        for sample in range(rng.integers(2, 4)):
            nominal = size * rng.uniform(0.05, 1, bins) * (1 if sample else 0.4)
            samples.append(
                {
                    "name": f"s{sample}",
                    "data": nominal.tolist(),
                    "modifiers": _hard_modifiers(rng, number, sample, nominal),
                }
            )
        expected = sum(
            np.array(each["data"]) * (rng.uniform(0, 2) if each["name"] == "s0" else 1) for each in samples
        )
        channels.append({"name": f"c{number}", "samples": samples})
        observations.append(
            {
                "name": f"c{number}",
                "data": rng.poisson(expected * rng.choice([0.5, 1, 1, 1, 2], bins)).tolist(),
            }
        )
    channels[0]["samples"][1]["modifiers"].append(
        {"name": "xsec", "type": "normsys", "data": {"hi": 1.1, "lo": 0.9}}
    )
    measurements = [{"name": "measurement", "config": {"poi": "mu", "parameters": []}}]
    return {
        "channels": channels,
        "observations": observations,
        "measurements": measurements,
        "version": "1.0.0",
    }


def _hard_modifiers(rng, channel, sample, nominal):
    offered = [("mu", "normfactor", None, 1)] if sample == 0 else [(f"k{sample}", "normfactor", None, 0.25)]
    if sample:
        offered.append(
            (f"stat{channel}", "staterror", (nominal * rng.choice([0.05, 0.2, 0.5])).tolist(), 0.6)
        )
    for i in range(3):
        up, lopsided = rng.choice([0.05, 0.2, 0.5, 0.9]), rng.choice([1, 1, 0.5, 0, -0.5])
        offered.append((f"n{i}", "normsys", {"hi": 1 + up, "lo": 1 - lopsided * up}, 0.35))
        shift, lopsided = nominal * rng.normal(0, 0.15, len(nominal)), rng.choice([1, 1, 0.5, 0, -0.5])
        shape = {"hi_data": (nominal + shift).tolist(), "lo_data": (nominal - lopsided * shift).tolist()}
        offered.append((f"h{i}", "histosys", shape, 0.35))
    return [
        {"name": name, "type": kind, "data": data}
        for name, kind, data, chance in offered
        if rng.random() < chance
    ]


def large_combination(measurements, sources, epsilon=0.3, seed=0):
    """Compatible measurements, with sources of every rank from 1 to full."""
    rng = np.random.default_rng(seed)
    stat = rng.uniform(0.5, 1.5, measurements)
    listed, values = [{"name": "stat", "shifts": stat.tolist()}], rng.normal(100, stat)
    for number in range(sources):
        shifts, correlation = rng.normal(0, 0.15, measurements), [0, 0.5, 0.85, 1][number % 4]
        values += shifts * (
            np.sqrt(correlation) * rng.normal() + np.sqrt(1 - correlation) * rng.normal(size=measurements)
        )
        listed.append(
            {
                "name": f"source_{number}",
                "shifts": shifts.tolist(),
                "correlation": correlation,
                "epsilon": epsilon,
            }
        )
    return {
        "measurements": [{"name": f"m{i}", "value": value} for i, value in enumerate(values.tolist())],
        "sources": listed,
    }
