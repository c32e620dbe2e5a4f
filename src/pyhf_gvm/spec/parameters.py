"""A model's parameters, in pyhf's order and with pyhf's settings, read from the spec alone."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from pyhf_gvm.errors import InputError, near_misses

Json = Mapping[str, Any]
Bounds = tuple[float, float]

MODIFIER_TYPES = (
    "histosys",
    "lumi",
    "normfactor",
    "normsys",
    "shapefactor",
    "shapesys",
    "staterror",
    "linearsys",
)
UNBOUNDED = (-math.inf, math.inf)
_BIN_FACTOR_BOUNDS = (1e-10, 10.0)
_LUMI_SETTINGS = ("auxdata", "sigmas", "bounds", "inits")


@dataclass(frozen=True)
class ParameterSet:
    """The parameters that share a name. Each tuple has one entry for each component."""

    name: str
    kind: str
    """The modifier type; histosys where a normsys shares the name."""
    constraint: Literal["normal", "poisson"] | None
    start: int
    is_scalar: bool
    inits: tuple[float, ...]
    bounds: tuple[Bounds, ...]
    fixed: tuple[bool, ...]
    auxdata: tuple[float, ...] | None = None
    sigmas: tuple[float, ...] | None = None
    """The widths of a normal constraint."""
    factors: tuple[float, ...] | None = None
    """The control counts of a Poisson constraint."""
    has_user_bounds: bool = False

    @property
    def size(self) -> int:
        return len(self.inits)

    @property
    def indices(self) -> range:
        return range(self.start, self.start + self.size)

    @property
    def labels(self) -> list[str]:
        return [self.name] if self.is_scalar else [f"{self.name}[{i}]" for i in range(self.size)]


@dataclass(frozen=True)
class Parameters:
    """Every parameter set of a model, by name and in order."""

    sets: dict[str, ParameterSet]

    @cached_property
    def labels(self) -> list[str]:
        return [label for parameter_set in self.sets.values() for label in parameter_set.labels]

    @cached_property
    def owners(self) -> list[ParameterSet]:
        """The set that each component belongs to."""
        return [each for each in self.sets.values() for _ in each.indices]

    def indices(self, name: str) -> range:
        """The components that a name stands for: a whole set, or one `name[i]`."""
        if name in self.sets:
            return self.sets[name].indices
        stem, _, number = name.removesuffix("]").rpartition("[")
        if name.endswith("]") and stem in self.sets and number.isdecimal() and len(number) < 10:
            owner = self.sets[stem]
            if not owner.is_scalar and int(number) < owner.size:
                return owner.indices[int(number) : int(number) + 1]
        raise InputError(f'there is no parameter "{name}".{near_misses(name, [*self.sets, *self.labels])}')

    def index(self, name: str) -> int:
        """The position of a single parameter."""
        found = self.indices(name)
        if len(found) != 1:
            raise InputError(f'"{name}" has {len(found)} components. Name one, as in "{name}[0]".')
        return found[0]


@dataclass(frozen=True)
class _Use:
    channel: str
    sample: Json
    data: Any


def by_name(items: Iterable[Json]) -> list[Json]:
    """Channels or samples in the order that pyhf evaluates them."""
    return sorted(items, key=lambda item: item["name"])


def parameters_of(channels: Sequence[Json], configs: Sequence[Json]) -> Parameters:
    """The parameter sets of these channels, with a measurement's `parameters` applied."""
    settings: dict[str, Json] = {}
    for config in configs:
        if settings.setdefault(config["name"], config) is not config:
            raise InputError(f'parameter "{config["name"]}" is configured twice. Merge the two entries.')
    sets: dict[str, ParameterSet] = {}
    start = 0
    for kind, uses_by_name in _uses(channels).items():
        for name, uses in uses_by_name.items():
            if name in sets:
                if (sets[name].kind, kind) == ("histosys", "normsys"):
                    continue
                raise InputError(
                    f'"{name}" names both a {sets[name].kind} and a {kind} modifier. '
                    "Only a histosys and a normsys can share a parameter: rename one."
                )
            sets[name] = _configured(_default_set(name, kind, start, uses), settings.get(name, {}))
            start += sets[name].size
    return Parameters(sets)


def _uses(channels: Sequence[Json]) -> dict[str, dict[str, list[_Use]]]:
    """By type and name, in order. Uses are listed only where they shape the parameters."""
    uses: dict[str, dict[str, list[_Use]]] = {kind: {} for kind in MODIFIER_TYPES}
    seen: set[tuple[str, str]] = set()
    for channel in by_name(channels):
        for sample in by_name(channel["samples"]):
            modifiers = {(m["type"], m["name"]): m for m in sample["modifiers"]}
            for kind, name in sorted(modifiers.keys() - seen):
                listed = uses[kind].setdefault(name, [])
                if kind in ("shapefactor", "shapesys", "staterror", "linearsys"):
                    listed.append(_Use(channel["name"], sample, modifiers[kind, name]["data"]))
                else:
                    seen.add((kind, name))
    # pyhf orders this one type by name, not by first appearance.
    uses["staterror"] = dict(sorted(uses["staterror"].items()))
    return uses


def _default_set(name: str, kind: str, start: int, uses: list[_Use]) -> ParameterSet:
    def filled(size: int, init: float, bounds: Bounds, constraint: Any = None) -> ParameterSet:
        normal = constraint == "normal"
        return ParameterSet(
            name,
            kind,
            constraint,
            start,
            is_scalar=not uses,
            inits=(init,) * size,
            bounds=(bounds,) * size,
            fixed=(False,) * size,
            auxdata=(init,) * size if normal else None,
            sigmas=(1.0,) * size if normal else None,
        )

    if kind in ("histosys", "normsys"):
        return filled(1, 0.0, (-5.0, 5.0), "normal")
    if kind == "normfactor":
        return filled(1, 1.0, (0.0, 10.0))
    if kind == "lumi":
        return filled(1, 1.0, (0.0, 10.0), "normal")
    if kind == "linearsys":
        return filled(
            _one_size(name, kind, [len(u.data["responses"]) for u in uses]), 0.0, UNBOUNDED, "normal"
        )
    if kind == "shapefactor":
        return filled(_one_size(name, kind, [len(u.sample["data"]) for u in uses]), 1.0, (0.0, 10.0))
    if kind == "shapesys":
        counts = _shapesys_counts(name, uses)
        factors = tuple(count or 1.0 for count in counts)
        blank = filled(len(counts), 1.0, _BIN_FACTOR_BOUNDS, "poisson")
        return replace(blank, auxdata=factors, factors=factors, fixed=tuple(not count for count in counts))
    widths = _staterror_widths(name, uses)
    blank = filled(len(widths), 1.0, _BIN_FACTOR_BOUNDS, "normal")
    return replace(blank, sigmas=tuple(w or 1.0 for w in widths), fixed=tuple(not w for w in widths))


def _one_size(name: str, kind: str, sizes: list[int]) -> int:
    if len(set(sizes)) > 1:
        raise InputError(
            f'{kind} "{name}" has {min(sizes)} parameters in one place and {max(sizes)} in another. '
            "A shared name needs the same number everywhere: rename one."
        )
    return sizes[0]


def _shapesys_counts(name: str, uses: list[_Use]) -> list[float]:
    """The equivalent control counts; 0 in a bin with no yield or no uncertainty."""
    if len(uses) > 1:
        places = " and ".join(f'"{use.channel}/{use.sample["name"]}"' for use in uses[:2])
        raise InputError(f'shapesys "{name}" is on both {places}. It cannot be shared: rename one.')
    pairs = zip(uses[0].sample["data"], uses[0].data, strict=True)
    counts = [(y / error) * (y / error) if y > 0 and error > 0 else 0.0 for y, error in pairs]
    if not all(map(math.isfinite, counts)):
        raise InputError(f'shapesys "{name}" has an uncertainty too small for its yield. Write 0 for none.')
    return counts


def _staterror_widths(name: str, uses: list[_Use]) -> list[float]:
    """The relative uncertainty of the summed samples, channel after channel."""
    by_channel: dict[str, list[_Use]] = {}
    for use in uses:
        by_channel.setdefault(use.channel, []).append(use)
    if len({tuple(use.sample["name"] for use in each) for each in by_channel.values()}) > 1:
        raise InputError(
            f'staterror "{name}" is on different samples in different channels. '
            "Give each channel a staterror name of its own."
        )
    widths = []
    for each in by_channel.values():
        totals = map(sum, zip(*(use.sample["data"] for use in each), strict=True))
        errors = map(math.hypot, *(use.data for use in each))
        widths += [error / total if total > 0 else 0.0 for error, total in zip(errors, totals, strict=True)]
    return widths


def _configured(default: ParameterSet, config: Json) -> ParameterSet:
    name = default.name
    if default.kind == "lumi" and (missing := [key for key in _LUMI_SETTINGS if key not in config]):
        raise InputError(
            f'lumi parameter "{name}" has no {", ".join(missing)}. Add them to the measurement\'s '
            'parameters, as in {"name": "lumi", "auxdata": [1], "sigmas": [0.02], "bounds": [[0.8, 1.2]], '
            '"inits": [1]}.'
        )
    if not config:
        return default
    changes: dict[str, Any] = {"has_user_bounds": "bounds" in config}
    for key in ("inits", "bounds", "auxdata", "sigmas", "factors"):
        if key not in config:
            continue
        values = config[key]
        if getattr(default, key) is None or (key == "sigmas" and default.kind not in ("lumi", "staterror")):
            raise InputError(f'parameter "{name}" is a {default.kind}, which takes no {key}. Remove them.')
        if len(values) != default.size:
            raise InputError(f'parameter "{name}" has {len(values)} {key} for {default.size} components.')
        if key == "bounds" and any(len(pair) != 2 or not pair[0] <= pair[1] for pair in values):
            raise InputError(f'parameter "{name}" has bounds {values}. Write each as [low, high].')
        if key in ("sigmas", "factors") and min(values) <= 0:
            raise InputError(f'parameter "{name}" has {key} {values}. They must be positive.')
        changes[key] = tuple(map(tuple if key == "bounds" else float, values))
    if "fixed" in config:
        changes["fixed"] = (config["fixed"],) * default.size
    return replace(default, **changes)
