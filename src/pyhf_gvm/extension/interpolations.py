"""pyhf's normsys and histosys, where single modifiers have an interpolation code of their own."""

from functools import partial
from typing import Any

import numpy as np
from pyhf.modifiers import histfactory_set

from pyhf_gvm.extension.backends import array_module
from pyhf_gvm.spec.modifiers import MODIFIERS
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.structure import has_own_interpolation

Places = list[tuple[str, str, str]]
"""Of modifiers: the name, the sample and the channel."""


def builder_and_applier(kind: str) -> tuple[Any, Any]:
    """A pair for pyhf's `modifier_set`."""
    return partial(_Builder, kind), partial(_applier, kind)


class _Builder:
    """pyhf's builder, which also notes where a modifier has its own code."""

    is_shared = True

    def __init__(self, kind: str, config: Any) -> None:
        self._stock = histfactory_set[kind][0](config)
        self._places: Places = []
        self.required_parsets = self._stock.required_parsets

    def append(
        self, key: str, channel: str, sample: str, modifier: Json | None, defined: Json | None
    ) -> None:
        self._stock.append(key, channel, sample, modifier, defined)
        if modifier and has_own_interpolation(modifier):
            self._places.append((modifier["name"], sample, channel))

    def finalize(self) -> tuple[Any, Places]:
        return self._stock.finalize(), self._places


def _applier(
    kind: str,
    modifiers: list[tuple[str, str]],
    pdfconfig: Any,
    builder_data: tuple[Any, Places],
    **options: Any,
) -> Any:
    data, places = builder_data
    stock = partial(histfactory_set[kind][1], modifiers, pdfconfig, data, **options)
    if not places:
        return stock()
    is_own = np.zeros((len(modifiers), len(pdfconfig.samples), 1, pdfconfig.nmaindata), dtype=bool)
    for name, sample, channel in places:
        place = modifiers.index((name, kind)), pdfconfig.samples.index(sample)
        is_own[place][0, pdfconfig.channel_slices[channel]] = True
    codes = MODIFIERS[kind].interpolation_codes
    assert codes
    return _MixedApplier(stock(), stock(interpcode=codes[1]), is_own)


class _MixedApplier:
    def __init__(self, usual: Any, cornered: Any, is_cornered: Any) -> None:
        self.name, self.op_code = usual.name, usual.op_code
        self._usual, self._cornered, self._is_cornered = usual, cornered, is_cornered

    def apply(self, pars: Any) -> Any:
        """(modifiers, samples, batch, bins)"""
        return array_module().where(self._is_cornered, self._cornered.apply(pars), self._usual.apply(pars))
