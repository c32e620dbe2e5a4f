"""A model's parameters, in pyhf's order and with pyhf's settings, read from the spec alone."""

import json
import math
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any

from pyhf_gvm.errors import InputError, naming, near_misses
from pyhf_gvm.spec.modifiers import MODIFIERS, Use
from pyhf_gvm.spec.modifiers.formula import FormulaFactor
from pyhf_gvm.spec.parameter_sets import Json, Parameters, ParameterSet

MODIFIER_TYPES = tuple(MODIFIERS)


def by_name(items: Iterable[Json]) -> list[Json]:
    """Channels, samples or modifiers in the order that pyhf evaluates them."""
    return sorted(items, key=itemgetter("name"))


def parameters_of(channels: Sequence[Json], configs: Sequence[Json]) -> Parameters:
    """The parameter sets of these channels, with a measurement's `parameters` applied."""
    settings: dict[str, Json] = {}
    for config in configs:
        if settings.setdefault(config["name"], config) is not config:
            raise InputError(f'parameter "{config["name"]}" is configured twice. Merge the two entries.')
    sets: dict[str, ParameterSet] = {}
    start = 0
    by_kind = _uses(channels)
    has_formulas = by_kind.pop(FormulaFactor.name)
    for kind, uses in by_kind.items():
        modifier_type = MODIFIERS[kind]
        for name in sorted(uses) if modifier_type.is_ordered_by_name else uses:
            if name in sets:
                if sets[name].kind == modifier_type.shares_parameter_with:
                    continue
                raise _name_clash(name, sets[name].kind, kind)
            parameter_set = modifier_type.parameters(name, start, uses[name])
            if name in settings or modifier_type.required_settings:
                parameter_set = _configured(parameter_set, settings.get(name, {}))
            sets[name] = parameter_set
            start += parameter_set.size
    return Parameters(sets | _of_formulas(channels, settings, Parameters(sets)) if has_formulas else sets)


def _of_formulas(channels: Sequence[Json], settings: Json, known: Parameters) -> dict[str, ParameterSet]:
    """The parameters that only formulae use. They must be configured, or a typing error would make one."""
    formula_type = MODIFIERS[FormulaFactor.name]
    sets: dict[str, ParameterSet] = {}
    modifiers = (m for channel in channels for sample in channel["samples"] for m in sample["modifiers"])
    formulas = [each for each in modifiers if each["type"] == formula_type.name]
    users = {name: each["name"] for each in formulas for name in formula_type.parameter_names(each)}
    for name in sorted(users.keys() - set(known.labels)):
        if name in known.sets:
            with naming(f'formula "{users[name]}"'):
                known.index(name)
        elif "inits" not in settings.get(name, {}):
            raise InputError(
                f'formula "{users[name]}" uses "{name}", which is no '
                f"parameter.{near_misses(name, known.sets)} To make it one, add "
                f"{json.dumps({'name': name, 'inits': [1]})} to the measurement's parameters."
            )
        else:
            default = formula_type.default_parameters(name, len(known.labels) + len(sets), 1)
            sets[name] = _configured(default, settings[name])
    return sets


def _uses(channels: Sequence[Json]) -> dict[str, dict[str, list[Use]]]:
    """By type and name, in order of first appearance. A scalar's uses are left out: they shape nothing."""
    uses: dict[str, dict[str, list[Use]]] = {kind: {} for kind in MODIFIERS}
    known_scalars = {kind: uses[kind] if each.is_scalar else {} for kind, each in MODIFIERS.items()}
    for channel in by_name(channels):
        for sample in by_name(channel["samples"]):
            # Nearly every modifier repeats a known scalar, so only the few others are sorted.
            others = [m for m in sample["modifiers"] if m["name"] not in known_scalars.get(m["type"], ())]
            for modifier in by_name(others):
                if modifier["type"] not in uses:  # Only a spec that was not validated gets this far.
                    raise InputError(
                        f'modifier "{modifier["name"]}" has the unknown type "{modifier["type"]}". '
                        f"The types are {', '.join(MODIFIERS)}."
                    )
                listed = uses[modifier["type"]].setdefault(modifier["name"], [])
                if not MODIFIERS[modifier["type"]].is_scalar:
                    listed.append(Use(channel["name"], sample["name"], sample["data"], modifier["data"]))
    return uses


def _name_clash(name: str, first: str, second: str) -> InputError:
    pairs = [
        f"a {each.shares_parameter_with} and a {each.name}"
        for each in MODIFIERS.values()
        if each.shares_parameter_with
    ]
    return InputError(
        f'"{name}" names both a {first} and a {second} modifier. '
        f"Only {' or '.join(pairs)} can share a parameter: rename one."
    )


def _configured(default: ParameterSet, config: Json) -> ParameterSet:
    name = default.name
    modifier_type = MODIFIERS[default.kind]
    if missing := [key for key in modifier_type.required_settings if key not in config]:
        example = json.dumps({"name": default.kind, **modifier_type.required_settings})
        raise InputError(
            f'{default.kind} parameter "{name}" has no {", ".join(missing)}. '
            f"Add them to the measurement's parameters, as in {example}."
        )
    if "constraint" in config:
        default = _with_constraint(default, config)
    takes_sigmas = modifier_type.takes_sigmas or "constraint" in config
    changes: dict[str, Any] = {"has_user_bounds": "bounds" in config}
    for key in ("inits", "bounds", "auxdata", "sigmas", "factors"):
        if key not in config:
            continue
        values = config[key]
        if getattr(default, key) is None or (key == "sigmas" and not takes_sigmas):
            stated = f' with the constraint "{config["constraint"]}"' if "constraint" in config else ""
            raise InputError(
                f'parameter "{name}" is a {default.kind}{stated}, which takes no {key}. Remove them.'
            )
        if len(values) != default.size:
            raise InputError(f'parameter "{name}" has {len(values)} {key} for {default.size} components.')
        if key == "bounds" and any(len(pair) != 2 or not pair[0] <= pair[1] for pair in values):
            raise InputError(f'parameter "{name}" has bounds {values}. Write each as [low, high].')
        if key in ("sigmas", "factors") and min(values) <= 0:
            raise InputError(f'parameter "{name}" has {key} {values}. They must be positive.')
        changes[key] = tuple(map(tuple if key == "bounds" else float, values))
    if "fixed" in config:
        flags = config["fixed"]
        changes["fixed"] = tuple(flags) if isinstance(flags, list) else (flags,) * default.size
        if len(changes["fixed"]) != default.size:
            raise InputError(f'parameter "{name}" has {len(flags)} flags for {default.size} components.')
    return default._replace(**changes)


def _with_constraint(default: ParameterSet, config: Json) -> ParameterSet:
    """Under another kind of constraint, with the same widths: a control count of τ is a width of 1/√τ."""
    free = default._replace(constraint=None, auxdata=None, sigmas=None, factors=None)
    centres = (MODIFIERS[default.kind].init,) * default.size
    widths = default.sigmas or tuple(count**-0.5 for count in default.factors or (1.0,) * default.size)
    if config["constraint"] == "normal":
        return free._replace(constraint="normal", auxdata=centres, sigmas=widths)
    if config["constraint"] == "none":
        return free
    if MODIFIERS[default.kind].effect in ("shift", "norm"):
        raise InputError(
            f'parameter "{default.name}" is a {default.kind}, which can be negative. It cannot have a '
            "Poisson constraint."
        )
    counts = tuple(map(float, config.get("factors", (1 / width / width for width in widths))))
    if not all(0 < count < math.inf for count in counts):
        raise InputError(f'parameter "{default.name}" needs control counts that are positive and finite.')
    return free._replace(constraint="poisson", auxdata=counts, factors=counts)
