"""A model's parameters, and how to find them by name."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from pyhf_gvm.arrays import Mask
from pyhf_gvm.errors import InputError, near_misses

Json = Mapping[str, Any]
Bounds = tuple[float, float]
Constraint = Literal["normal", "poisson"] | None


class ParameterSet(NamedTuple):
    """The parameters that share a name. Each tuple has one entry for each component."""

    name: str
    kind: str
    """The modifier type; histosys where a normsys shares the name."""
    constraint: Constraint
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
    first_in_channel: Mapping[str, int] | None = None
    """If each channel has components of its own: the first of them."""
    blocks: tuple[int, ...] | None = None
    """Under independent scales, components with the same number share one. Such scales are the default."""

    @property
    def size(self) -> int:
        return len(self.inits)

    @property
    def indices(self) -> range:
        return range(self.start, self.start + len(self.inits))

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
        return [each for each in self.sets.values() for _ in each.inits]

    @cached_property
    def is_fixed(self) -> Mask:
        """By the measurement, or for want of an uncertainty."""
        return np.array([flag for each in self.sets.values() for flag in each.fixed], dtype=bool)

    def indices(self, name: str) -> range:
        """The components that a name stands for: a whole set, or one `name[i]`."""
        if owner := self.sets.get(name):
            return owner.indices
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


def renamed_parameter(name: str, names: Mapping[str, str]) -> str:
    """A component, as in "mc[2]", follows its set."""
    stem, bracket, component = name.rpartition("[")
    return names.get(name, f"{names.get(stem, stem)}{bracket}{component}" if bracket else name)
