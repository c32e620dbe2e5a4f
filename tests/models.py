"""Small models with known answers."""

import json
from pathlib import Path

import pyhf_gvm as gvm

HARD = Path(__file__).parent / "data" / "hard_workspaces"
FAULTS = Path(__file__).parent / "data" / "faults"
EXAMPLE = Path(__file__).parents[1] / "examples" / "workspace.json"

MEASUREMENT = EXAMPLE.parent / "measurement" / "workspace.json"
ATLAS = [
    "atlas_1lbb",
    "atlas_3l_erjr",
    "atlas_3l_offshell",
    "atlas_compressed_ewkino",
    "atlas_displaced_leptons",
    "atlas_sbottom_regionA",
    "atlas_stau",
    "atlas_ttbar_ljets",
    "atlas_ttz_3l",
]


def posed(workspace, **options):
    """(data, model), in the order that inference takes them."""
    model = workspace.model(**options)
    return workspace.data(model), model


def example(epsilon=None):
    workspace = gvm.Workspace.load(EXAMPLE)
    return posed(workspace.with_epsilon({"*": epsilon}) if epsilon else workspace)


def hard(name):
    return gvm.Workspace.load(HARD / f"{name}.json")


def hard_spec(name):
    return json.loads((HARD / f"{name}.json").read_text())


def average(values, stat, *sources):
    """Each source is a dict without its name; one number stands for the same shift on each measurement."""
    count = len(values)
    listed = [{"name": "stat", "shifts": [stat] * count}]
    for number, source in enumerate(sources):
        shifts = source["shifts"] if isinstance(source["shifts"], list) else [source["shifts"]] * count
        listed.append({**source, "name": f"syst{number}", "shifts": shifts})
    measurements = [{"name": f"m{i}", "value": float(value)} for i, value in enumerate(values)]
    return posed(gvm.Combination({"measurements": measurements, "sources": listed}).to_workspace())


def fault(name, epsilon=None):
    workspace = gvm.Workspace.load(FAULTS / f"{name}.json")
    return posed(workspace.with_epsilon(epsilon) if epsilon else workspace)


def fault_spec(name):
    return json.loads((FAULTS / f"{name}.json").read_text())


def counting(signal, background, observed, **bounds):
    """One bin with no systematics."""
    spec = fault_spec("deficit")
    for sample, nominal in zip(spec["channels"][0]["samples"], (signal, background), strict=True):
        sample["data"] = [nominal]
    spec["observations"][0]["data"] = [observed]
    settings = [{"name": name, "bounds": [list(pair)]} for name, pair in bounds.items()]
    spec["measurements"][0]["config"]["parameters"] = settings
    return posed(gvm.Workspace(spec))


def published(shared_data, name, epsilon=None):
    workspace = gvm.Workspace.load(shared_data / "workspaces" / f"{name}.json")
    return posed(workspace.with_epsilon(epsilon) if epsilon else workspace)


def misjudged_spec(name):
    return json.loads((HARD.parent / "misjudged" / f"{name}.json").read_text())


def misjudged(name):
    return gvm.Workspace(misjudged_spec(name))
