"""Random workspaces that are built to have several minima. benchmarks/missed_minima.py uses them too."""

import numpy as np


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
