"""Seeded random workspaces, written straight as JSON so that they share no code with the package."""

import copy

import numpy as np

PLAIN_TYPES = ("histosys", "lumi", "normfactor", "normsys", "shapefactor", "shapesys", "staterror")


def random_correlation(rng, size):
    factor = rng.normal(size=(size, size + 2))
    covariance = factor @ factor.T + 0.5 * np.eye(size)
    widths = np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(widths, widths)
    np.fill_diagonal(correlation, 1)
    return (correlation + correlation.T) / 2


def random_workspace(
    rng, *, extended=True, channels=None, bins=4, types=PLAIN_TYPES, gaussian=None, epsilon=None, prefix=""
):
    """A valid workspace with the POI "mu", in no particular order.

    `bins` is the most that a channel has. An extended one adds linearsys modifiers, a second lumi, terms
    and (if `gaussian`; by default at random) Gaussian channels. `epsilon` fixes ε in every term, and
    `prefix` starts every name but those of the POI, "lumi" and the measurement.
    """
    names = [f"{prefix}{name}" for name in rng.permutation(["SR", "CR", "VR", "b_jets", "Z"])]
    names = names[: channels or rng.integers(1, 4)]
    responses = {f"{prefix}model_{i}": int(rng.integers(1, 4)) for i in range(2)} if extended else {}
    lumis = ["lumi", f"{prefix}lumi_2"] if extended else ["lumi"]
    spec = {
        "channels": [
            _channel(rng, name, int(rng.integers(1, bins + 1)), types, responses, lumis, prefix)
            for name in names
        ],
        "version": "pyhf-gvm-1" if extended else "1.0.0",
    }
    spec["observations"] = [
        {"name": c["name"], "data": rng.poisson(np.sum([s["data"] for s in c["samples"]], axis=0)).tolist()}
        for c in spec["channels"]
    ]
    sizes = gaussian_parameters(spec)
    config = {"poi": "mu", "parameters": _settings(rng, sizes, lumis)}
    spec["measurements"] = [{"name": "measurement", "config": config}]
    if extended:
        chosen = [c for c in spec["channels"] if rng.random() < 0.3] if gaussian is None else []
        chosen = spec["channels"][:1] if gaussian else chosen
        spec["gvm"] = {
            "terms": _terms(rng, sizes, epsilon, prefix),
            "gaussian_channels": [_gaussian_channel(rng, channel) for channel in chosen],
        }
    return spec


def gaussian_parameters(spec):
    """The size of each Gaussian-constrained parameter set; None for a scalar."""
    sizes = {}
    for channel in spec["channels"]:
        for modifier in (m for sample in channel["samples"] for m in sample["modifiers"]):
            if modifier["type"] in ("histosys", "normsys", "lumi"):
                sizes[modifier["name"]] = None
            elif modifier["type"] == "staterror":
                sizes[modifier["name"]] = len(modifier["data"])
            elif modifier["type"] == "linearsys":
                sizes[modifier["name"]] = len(modifier["data"]["responses"])
    return sizes


def _channel(rng, name, bins, types, responses, lumis, prefix):
    samples = []
    has_dead_bin = rng.random() < 0.2
    for sample in ["signal", *rng.permutation(["top", "Wjets", "fakes"])[: rng.integers(1, 4)].tolist()]:
        nominal = rng.uniform(3, 12, bins) if sample == "signal" else rng.uniform(20, 90, bins)
        errors = nominal * rng.uniform(0.03, 0.15, bins)
        errors[0] *= not has_dead_bin
        offered = [("lumi", str(rng.choice(lumis)), None, 0.6)]
        for i in range(3):
            up, down = 1 + rng.normal(0.06, 0.05, bins), 1 - rng.normal(0.06, 0.05, bins)
            shape = {"hi_data": (nominal * up).tolist(), "lo_data": (nominal * down).tolist()}
            norm = {"hi": float(rng.uniform(1.02, 1.25)), "lo": float(rng.uniform(0.8, 1.03))}
            offered += [
                ("histosys", f"{prefix}sys_{i}", shape, 0.4),
                ("normsys", f"{prefix}sys_{i + 2}", norm, 0.4),
            ]
        if sample != "signal":
            offered += [
                ("staterror", f"staterror_{name}", errors.tolist(), 0.6),
                ("shapesys", f"shape_{name}_{sample}", errors.tolist(), 0.25),
                ("normfactor", f"{prefix}k_top", None, 0.4 * (sample == "top")),
                ("shapefactor", f"free_{name}", None, 0.2 * (sample == "fakes")),
            ]
        offered = [each for each in offered if each[0] in types]
        for model, count in responses.items():
            data = {"responses": (nominal * rng.normal(0, 0.04, (count, bins))).tolist()}
            offered.append(("linearsys", model, data, 0.4))
        if sample == "signal":
            offered.append(("normfactor", "mu", None, 1))
        modifiers = [
            {"name": n, "type": t, "data": d} for t, n, d, chance in offered if rng.random() < chance
        ]
        rng.shuffle(modifiers)
        samples.append({"name": sample, "data": nominal.tolist(), "modifiers": modifiers})
    rng.shuffle(samples)
    return {"name": name, "samples": samples}


def _settings(rng, sizes, lumis):
    settings = [{"name": "mu", "bounds": [[0, 20]], "inits": [1.5]}] if rng.random() < 0.3 else []
    for name, size in sizes.items():
        if name in lumis:
            width = float(rng.uniform(0.01, 0.05))
            settings.append(
                {"name": name, "auxdata": [1], "sigmas": [width], "bounds": [[0.5, 1.5]], "inits": [1]}
            )
        elif size is None and rng.random() < 0.25:
            choices = [{"fixed": True, "inits": [0.3]}, {"bounds": [[-4, 6]]}, {"auxdata": [0.2]}]
            settings.append({"name": name, **choices[rng.integers(3)]})
    return settings


def _terms(rng, sizes, epsilon, prefix):
    def some_epsilon():
        return float(rng.uniform(0.05, 0.6)) if epsilon is None else epsilon

    terms, names = [], rng.permutation(list(sizes)).tolist()
    while names:
        kind = rng.choice(["single", "group", "none"], p=[0.5, 0.35, 0.15])
        if kind == "group" and len(names) > 1:
            members, count = [], 0
            for name in (names.pop() for _ in range(min(len(names), rng.integers(2, 4)))):
                is_split = sizes[name] and rng.random() < 0.5
                members.append(f"{name}[{rng.integers(sizes[name])}]" if is_split else name)
                count += 1 if is_split else sizes[name] or 1
            term = {"name": f"{prefix}group_{len(terms)}", "parameters": members}
            is_matrix = rng.random() < 0.6
            term["correlation"] = (
                random_correlation(rng, count).tolist() if is_matrix else rng.uniform(0, 0.8)
            )
            terms.append(term | ({"epsilon": some_epsilon()} if rng.random() < 0.75 else {}))
        elif (name := names.pop()) and kind != "none":
            independent = {"independent": True} if sizes[name] and rng.random() < 0.5 else {}
            terms.append({"name": name, "parameters": [name], "epsilon": some_epsilon(), **independent})
    return terms


def _gaussian_channel(rng, channel):
    widths = np.sqrt(np.sum([sample["data"] for sample in channel["samples"]], axis=0))
    covariance = random_correlation(rng, len(widths)) * np.outer(widths, widths)
    return {"name": channel["name"], "covariance": covariance.tolist()}


SIGNAL_FORMULAS = (None, None, "c^2", "c*c - 0.8*c", "c + 0.5*sqrt(c)")
"""None is a plain factor. The others square the POI, interfere with the background, or take its root."""


def lopsided_workspace(rng):
    """A small search with the POI "c", whose systematics can be one-sided, go one way, or be a formula."""
    formula = SIGNAL_FORMULAS[rng.integers(len(SIGNAL_FORMULAS))]
    strength = {"name": "c", "type": "normfactor", "data": None}
    if formula:
        strength = {"name": "strength", "type": "formula", "data": {"expression": formula}}
    has_shapes, has_formula = rng.random(2) < 0.5
    channels, observations = [], []
    for name in ["SR_a", "SR_b", "CR"][: rng.integers(2, 4)]:
        bins = rng.integers(1, 4)
        signal = rng.uniform(4, 14, bins) * (0.02 if name == "CR" else 1)
        samples = [{"name": "signal", "data": signal.tolist(), "modifiers": [copy.deepcopy(strength)]}]
        samples[0]["modifiers"].append({"name": "eff", "type": "normsys", "data": {"hi": 1.1, "lo": 0.93}})
        for sample in ("top", "fakes"):
            nominal = rng.uniform(15, 80, bins) * (5 if name == "CR" else 1)
            modifiers = [{"name": f"stat_{name}", "type": "staterror", "data": (0.05 * nominal).tolist()}]
            for number in rng.permutation(4)[: rng.integers(1, 4)]:
                up = rng.uniform(0.02, 0.15, bins)
                down = up * rng.choice([-1, -0.6, 0, 0.8])
                kind, data = "normsys", {"hi": 1 + up[0], "lo": 1 + down[0]}
                if has_shapes and number % 2:
                    ends = {"hi_data": nominal * (1 + up), "lo_data": nominal * (1 + down)}
                    kind, data = "histosys", {key: end.tolist() for key, end in ends.items()}
                modifiers.append({"name": f"sys_{number}", "type": kind, "data": data})
            if has_formula and sample == "fakes":
                modifiers.append({"name": "rate", "type": "formula", "data": {"expression": "exp(t/9)"}})
            samples.append({"name": sample, "data": nominal.tolist(), "modifiers": modifiers})
        channels.append({"name": name, "samples": samples})
        mean = np.sum([sample["data"] for sample in samples[1:]], axis=0) + signal * rng.uniform(0, 1.5)
        observations.append({"name": name, "data": rng.poisson(mean).tolist()})
    settings = [{"name": "c", "inits": [1.0]} | ({"bounds": [[0, 1e4]]} if "sqrt" in str(formula) else {})]
    settings += [{"name": "t", "inits": [0.0], "constraint": "normal"}] if has_formula else []
    measurements = [{"name": "m", "config": {"poi": "c", "parameters": settings}}]
    return {
        "channels": channels,
        "observations": observations,
        "measurements": measurements,
        "version": "pyhf-gvm-1",
    }
