"""Between a compiled model's settings and pyhf's `model.config`, in both directions."""

from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from itertools import chain
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
from pyhf import parameters as paramsets
from pyhf.pdf import _ModelConfig

from pyhf_gvm.errors import InputError
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.structure import distinct_modifiers, without_modifiers

_PARAMSETS = {
    None: paramsets.unconstrained,
    "normal": paramsets.constrained_by_normal,
    "poisson": paramsets.constrained_by_poisson,
}
_PARAMSET_OF = itemgetter("paramset")
# `suggested_fixed` is a property, which is slower to read than the attribute behind it.
_SETTINGS_OF = attrgetter("suggested_init", "suggested_bounds", "_suggested_fixed")
_IMMUTABLE = frozenset({bool, int, float, tuple})

Settings = tuple[str | None, Any, list[tuple[Any, ...]]]
"""The POI, the auxiliary data, and each parameter set's inits, bounds and fixed flags."""


class _Config(_ModelConfig):
    """pyhf's config, but it goes through the modifiers only if asked for them."""

    def __init__(self, spec: Json, **options: Any) -> None:
        super().__init__(without_modifiers(spec), **options)
        self._spec = spec

    @cached_property
    def modifiers(self) -> list[tuple[str, str]]:
        """Each modifier's name and type, sorted."""
        return distinct_modifiers(self._spec)


def config_of(compiled: CompiledModel) -> _ModelConfig:
    """The config that pyhf would build, with our bounds and the v's, and without building any yields."""
    codes = compiled.settings.modifier_settings
    config = _Config(compiled.spec, **({} if codes is None else {"modifier_settings": codes}))
    inits, fixed = compiled.init.tolist(), compiled.fixed.tolist()
    bounds = list(map(tuple, compiled.suggested_bounds().tolist()))
    sets = {}
    for name, each in compiled.parameters.sets.items():
        own = slice(each.start, each.start + each.size)
        sets[name] = _PARAMSETS[each.constraint](
            name=name,
            n_parameters=each.size,
            is_scalar=each.is_scalar,
            inits=inits[own],
            bounds=bounds[own],
            fixed=fixed[own],
            auxdata=list(each.auxdata or ()),
            sigmas=list(each.sigmas or ()),
            factors=list(each.factors or ()),
        )
    config.set_parameters(sets)
    config.set_auxinfo(compiled.auxdata.tolist(), [name for name, each in sets.items() if each.constrained])
    if compiled.poi_name:
        # Not set_poi, which cannot name one component of a set.
        config._poi_name = compiled.poi_name
        config._poi_index = compiled.poi_index
    return config


def settings_in(config: _ModelConfig) -> Settings:
    """All that users change on a config, in lists that are the config's own. Every fit calls this."""
    return (
        config.poi_name,
        config.auxdata,
        list(map(_SETTINGS_OF, map(_PARAMSET_OF, config.par_map.values()))),
    )


def copy_of_settings(config: _ModelConfig) -> Settings:
    """A deep copy that shares the numbers themselves, as Python compares identical objects fastest."""
    poi_name, auxdata, of_sets = settings_in(config)
    return poi_name, _copied(auxdata), [tuple(map(_copied, each)) for each in of_sets]


def _copied(setting: Any) -> Any:
    is_flat_list = type(setting) is list and _IMMUTABLE.issuperset(map(type, setting))
    return setting.copy() if is_flat_list else deepcopy(setting)


def with_settings_of(config: _ModelConfig, compiled: CompiledModel) -> CompiledModel:
    """The compiled model with the config's present POI, inits, bounds, fixed flags and auxiliary data."""
    sets = list(map(_PARAMSET_OF, config.par_map.values()))
    lists = (
        [config.auxdata],
        [each.suggested_init for each in sets],
        [each.suggested_bounds for each in sets],
        [each.suggested_fixed for each in sets],
    )
    auxdata, init, bounds, fixed = (np.array(list(chain.from_iterable(each)), dtype=float) for each in lists)
    if not init.shape == fixed.shape == compiled.init.shape or bounds.shape != (len(init), 2):
        raise InputError(
            "the model's config no longer has one init, pair of bounds and flag for each parameter."
        )
    # None, which scipy takes for no bound, has become NaN.
    bounded = compiled.with_suggested_bounds(np.where(np.isnan(bounds), [-np.inf, np.inf], bounds))
    return replace(bounded, poi_name=config.poi_name, auxdata=auxdata, init=init, fixed=fixed > 0)
