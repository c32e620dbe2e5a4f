"""Random workspaces with all that HS3 models need, and their likelihood at random points."""

import numpy as np
from random_workspaces import random_workspace

import pyhf_gvm as gvm

FORMULAS = [
    "sqrt(mu)",
    "1 + 0.3*c + 0.2*c^2",
    "(2 + c^2)/(1 + mu)",
    "exp(-d/5)*max(1, 1 + d) - -1e-3/2",
    "cosh(d/3)",
]


def rich_workspace(seed):
    """Odd seeds have terms and linearsys. Some have names that ROOT cannot take."""
    rng = np.random.default_rng(seed)
    spec = random_workspace(rng, extended=bool(seed % 2), gaussian=False, prefix="a-é " * (seed % 3 == 0))
    settings = {each["name"]: each for each in spec["measurements"][0]["config"]["parameters"]}
    in_terms = {
        name.partition("[")[0] for term in spec.get("gvm", {}).get("terms", ()) for name in term["parameters"]
    }
    for sample in (sample for channel in spec["channels"] for sample in channel["samples"]):
        for modifier in sample["modifiers"]:
            _vary(rng, modifier, len(sample["data"]), {} if modifier["name"] in in_terms else settings)
        if rng.random() < 0.6:
            texts = rng.choice(FORMULAS, len(sample["data"])).tolist()
            expression = texts if rng.random() < 0.3 else texts[0]
            sample["modifiers"].append({"name": "f", "type": "formula", "data": {"expression": expression}})
    signal = next(sample for sample in spec["channels"][0]["samples"] if sample["name"] == "signal")
    signal["modifiers"].append({"name": "eft", "type": "formula", "data": {"expression": "1 + c/9 + d^2/7"}})
    settings["c"] = {"name": "c", "inits": [0.1], "bounds": [[-3, 3]]}
    settings["d"] = {"name": "d", "inits": [0.0], "constraint": "normal", "sigmas": [0.7], "auxdata": [0.1]}
    spec["measurements"][0]["config"] = {"poi": ["mu", "c"], "parameters": list(settings.values())}
    return gvm.Workspace(spec | {"version": "pyhf-gvm-1"})


def _vary(rng, modifier, bins, settings):
    name, kind = modifier["name"], modifier["type"]
    others = {
        "staterror": {"constraint": "poisson"},
        "shapesys": {"constraint": "normal"},
        "shapefactor": {"constraint": "poisson", "factors": [30.5] * bins},
        "normsys": {"constraint": "normal", "sigmas": [1.3]}
        if rng.random() < 0.5
        else {"constraint": "none"},
    }
    if kind in others and rng.random() < (0.15 if kind == "normsys" else 0.5):
        settings.setdefault(name, {"name": name, **others[kind]})
    if kind == "normsys" and rng.random() < 0.1:
        modifier["data"]["lo"] = 0
    elif kind in ("normsys", "histosys") and rng.random() < 0.3:
        modifier["data"]["interpcode"] = "code1" if kind == "normsys" else "code0"


def random_points(model, rng, count, reach=1.0):
    """For a compiled model: each floating parameter moves by about `reach` times its width."""
    widths = model.likelihood.constraints.widths
    steps = rng.normal(size=(count, len(widths))) * np.where(widths > 0, widths, 0.2) * reach
    return np.where(model.fixed, model.init, (model.init + steps).clip(model.lower + 1e-3, model.upper))


def twice_nll(workspace, model, points):
    """From the fast likelihood."""
    likelihood = model.likelihood
    data = likelihood.unpack(model.data(workspace.observations))
    return np.array([likelihood.deviance.at(np.array(x), data) + likelihood.saturated(data) for x in points])
