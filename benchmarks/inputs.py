"""What the benchmarks run on: published inputs, and generated ones of any size."""

import os
import runpy
from pathlib import Path

import numpy as np

DATA = Path(os.environ.get("PYHF_GVM_DATA", Path(__file__).parents[2] / "shared" / "data"))
TOP_MASS = DATA / "top_mass" / "LHC_comb.yaml"


def published_workspaces():
    if not DATA.is_dir():
        raise SystemExit(f"No published inputs in {DATA}. Set PYHF_GVM_DATA.")
    return sorted((DATA / "workspaces").glob("*.json"))


def generated_workspace(*sizes):
    """From make_model.py, which lies beside the published inputs."""
    return runpy.run_path(str(DATA.parent / "make_model.py"))["workspace"](*sizes)


def new_data(data, bins, count):
    """Datasets whose counts are drawn around the observed ones, so that no call can reuse another."""
    rng = np.random.default_rng(0)
    return [[*rng.poisson(data[:bins]).astype(float).tolist(), *data[bins:]] for _ in range(count)]


def dense_workspace(bins=10_000, systematics=500):
    """One channel with a peak on a falling background. Every systematic changes every bin."""
    rng, x = np.random.default_rng(0), np.linspace(0, 1, bins)
    background, signal = 1000 * np.exp(-2 * x) + 50, 20 * np.exp(-(((x - 0.5) / 0.05) ** 2))
    shapes = []
    for index in range(systematics):
        shift = background * rng.normal(0, 0.01) * np.cos(index * x + rng.uniform(0, 6))
        high, low = background + shift, background - shift * rng.uniform(0.7, 1.3)
        data = {"hi_data": high.tolist(), "lo_data": low.tolist()}
        shapes.append({"name": f"sys_{index}", "type": "histosys", "data": data})
    strength = {"name": "mu", "type": "normfactor", "data": None}
    samples = [
        {"name": "signal", "data": signal.tolist(), "modifiers": [strength]},
        {"name": "background", "data": background.tolist(), "modifiers": shapes},
    ]
    return {
        "channels": [{"name": "spectrum", "samples": samples}],
        "observations": [{"name": "spectrum", "data": rng.poisson(background + signal).tolist()}],
        "measurements": [{"name": "measurement", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }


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


def signal_patchset(signal, workspace_digest, points=20):
    """Patches that scale the first channel's first sample."""
    patches = [
        {
            "metadata": {"name": f"point_{point}", "values": [point]},
            "patch": [
                {
                    "op": "replace",
                    "path": "/channels/0/samples/0/data",
                    "value": [each * (1 + point / points) for each in signal],
                }
            ],
        }
        for point in range(points)
    ]
    metadata = {
        "description": "generated",
        "digests": {"sha256": workspace_digest},
        "labels": ["point"],
        "references": {"hepdata": "ins0000000"},
    }
    return {"metadata": metadata, "patches": patches, "version": "1.0.0"}
