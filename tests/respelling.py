"""The same likelihood, spelt in another way. This works on JSON, and shares no code with the package."""

import copy
import re

_PARAMETER = re.compile(r"\b[a-z]\w*\b(?!\()")


def modifiers_of(spec):
    return [m for channel in spec["channels"] for sample in channel["samples"] for m in sample["modifiers"]]


def _formulas_of(spec):
    return [modifier["data"] for modifier in modifiers_of(spec) if modifier["type"] == "formula"]


def renamed(spec, rng):
    """With a random prefix on every name, which changes the order of the parameters and of the bins."""
    spec = copy.deepcopy(spec)
    names = {"lumi": "lumi"}

    def new(name):
        return names.setdefault(name, f"n{rng.integers(10**6):06}_{name}")

    config = spec["measurements"][0]["config"]
    samples = [sample for channel in spec["channels"] for sample in channel["samples"]]
    for named in (*spec["channels"], *spec["observations"], *samples, *modifiers_of(spec)):
        named["name"] = new(named["name"])
    for setting in config["parameters"]:
        setting["name"] = new(setting["name"])
    for formula in _formulas_of(spec):
        formula["expression"] = _PARAMETER.sub(lambda name: new(name[0]), formula["expression"])
    config["poi"] = new(config["poi"])
    return spec


def reordered(spec, rng):
    """With its channels, samples and modifiers shuffled, and its bins reversed."""
    spec = copy.deepcopy(spec)
    rng.shuffle(spec["channels"])
    for channel in spec["channels"]:
        rng.shuffle(channel["samples"])
        for sample in channel["samples"]:
            rng.shuffle(sample["modifiers"])
            sample["data"].reverse()
    for observation in spec["observations"]:
        observation["data"].reverse()
    for modifier in modifiers_of(spec):
        if modifier["type"] == "histosys":
            modifier["data"] = {side: yields[::-1] for side, yields in modifier["data"].items()}
        elif modifier["type"] in ("staterror", "shapesys"):
            modifier["data"].reverse()
    return spec


def _poi_settings(spec):
    config = spec["measurements"][0]["config"]
    if not any(each["name"] == config["poi"] for each in config["parameters"]):
        config["parameters"].append({"name": config["poi"]})
    return next(each for each in config["parameters"] if each["name"] == config["poi"])


def in_units(spec, unit):
    """With a POI whose 1 stands for `unit` of the present one. A formula does that, and leaves the yields."""
    spec = copy.deepcopy(spec) | {"version": "pyhf-gvm-1"}
    settings = _poi_settings(spec)
    poi = settings["name"]
    for formula in _formulas_of(spec):
        formula["expression"] = re.sub(rf"\b{poi}\b", f"({unit!r}*{poi})", formula["expression"])
    for sample in (sample for channel in spec["channels"] for sample in channel["samples"]):
        if any(modifier["name"] == poi for modifier in sample["modifiers"]):
            sample["modifiers"].append({"name": "unit", "type": "normfactor", "data": None})
    if any(modifier["name"] == "unit" for modifier in modifiers_of(spec)):
        unit_settings = {"name": "unit", "inits": [unit], "bounds": [[0, 2 * unit]], "fixed": True}
        spec["measurements"][0]["config"]["parameters"].append(unit_settings)
    settings["inits"] = [settings.get("inits", [1.0])[0] / unit]
    if "bounds" in settings:
        settings["bounds"] = [[end / unit for end in settings["bounds"][0]]]
    return spec


def started_at(spec, start):
    spec = copy.deepcopy(spec)
    _poi_settings(spec)["inits"] = [start]
    return spec


def spellings(spec, rng, floor=-1e9):
    """By name: a spec, its model's options, and its POI's unit. No fit may take a sample to the `floor`."""
    unit = float(rng.choice([1e-3, 0.03, 40.0]))
    start = _poi_settings(copy.deepcopy(spec)).get("inits", [1.0])[0]
    return {
        "names": (renamed(spec, rng), {}, 1.0),
        "order": (reordered(spec, rng), {}, 1.0),
        "units": (in_units(spec, unit), {}, unit),
        "start": (started_at(spec, float(rng.uniform(0, 0.5)) if start else 1.0), {}, 1.0),
        "clipping": (spec, {"clip_sample_data": floor}, 1.0),
    }
