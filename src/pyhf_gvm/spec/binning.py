"""Which of a model's bins its likelihood counts. Masked ones are left out, but can still be predicted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array, Indices, Mask
from pyhf_gvm.errors import InputError, near_misses
from pyhf_gvm.spec.names import Patterns, as_list, matching
from pyhf_gvm.spec.parameters import Json, by_name

Sizes = Mapping[str, int]
"""The number of bins in each channel, in the order of the data."""


class Piece(NamedTuple):
    """Some bins of one of the spec's channels."""

    channel: str
    bins: Sequence[int]


@dataclass(frozen=True, eq=False)
class Binning:
    sizes: Sizes
    channels: Sequence[Sequence[Piece]]
    """Those of the likelihood. Each is the sum of its pieces, which are equally long; most have one."""

    @classmethod
    def of(cls, spec: Json) -> Binning:
        """All of a spec's bins but the masked ones."""
        sizes = channel_sizes(spec)
        if not (masked := masked_in(spec)):
            return cls(sizes, [[Piece(name, range(size))] for name, size in sizes.items()])
        return cls.keeping(sizes, ~bins_matching(masked, sizes))

    @classmethod
    def keeping(cls, sizes: Sizes, is_kept: Mask) -> Binning:
        kept = {name: is_kept[own].nonzero()[0].tolist() for name, own in channel_slices(sizes).items()}
        return cls(sizes, [[Piece(name, bins)] for name, bins in kept.items() if bins])

    @cached_property
    def lengths(self) -> list[int]:
        return [len(pieces[0].bins) for pieces in self.channels]

    @cached_property
    def is_whole(self) -> bool:
        """Whether the likelihood's bins are just the spec's."""
        in_order = [pieces[0].channel for pieces in self.channels] == list(self.sizes)
        return in_order and self.lengths == list(self.sizes.values())

    @cached_property
    def labels(self) -> list[str]:
        """Of the likelihood's bins."""
        return [f"{first.channel}[{i}]" for first, *_ in self.channels for i in first.bins]

    @cached_property
    def places(self) -> Indices:
        """For each of the spec's bins, the likelihood's bin that counts it; -1 if none does."""
        places = np.full(sum(self.sizes.values()), -1)
        own = channel_slices(self.sizes)
        first = 0
        for pieces, length in zip(self.channels, self.lengths, strict=True):
            for channel, bins in pieces:
                places[own[channel]][list(bins)] = range(first, first + length)
            first += length
        return places

    def counted(self, by_bin: Array) -> Array:
        """From a value for each of the spec's bins, one for each of the likelihood's."""
        if self.is_whole:
            return by_bin
        is_counted = self.places >= 0
        return np.bincount(self.places[is_counted], by_bin[is_counted])


def masked_in(spec: Json) -> list[str]:
    """Names of channels, and of bins as in "SR[2]"."""
    return spec.get("gvm", {}).get("masked", [])


def masked_poi(spec: Json) -> str | None:
    """Whether the user has "set" the POI of a masked workspace, or left it "free"."""
    return spec.get("gvm", {}).get("masked_poi")


def channel_sizes(spec: Json) -> dict[str, int]:
    return {channel["name"]: len(channel["samples"][0]["data"]) for channel in by_name(spec["channels"])}


def channel_slices(sizes: Sizes) -> dict[str, slice]:
    ends = np.cumsum(list(sizes.values())).tolist()
    return {name: slice(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)}


def bin_labels(sizes: Sizes) -> list[str]:
    return [f"{name}[{i}]" for name, size in sizes.items() for i in range(size)]


def places_matching(pattern: str, sizes: Sizes) -> dict[str, slice]:
    """The channels that a name or a wildcard stands for; or, if it has a bracket, the bins."""
    places = channel_slices(sizes)
    if pattern not in places and "[" in pattern:
        places |= {label: slice(i, i + 1) for i, label in enumerate(bin_labels(sizes))}
    if names := [pattern] if pattern in places else matching(pattern, places):
        return {name: places[name] for name in names}
    hint = near_misses(pattern, places) or ' "pyhf-gvm inspect" lists the channels.'
    raise InputError(f'"{pattern}" matches no channel or bin.{hint}')


def bins_matching(patterns: Patterns, sizes: Sizes) -> Mask:
    is_matched = np.zeros(sum(sizes.values()), dtype=bool)
    for pattern in as_list(patterns):
        for own in places_matching(pattern, sizes).values():
            is_matched[own] = True
    return is_matched


def names_of_bins(is_chosen: Mask, sizes: Sizes) -> list[str]:
    """The shortest list of channels and bins."""
    names = []
    for name, own in channel_slices(sizes).items():
        bins = is_chosen[own].nonzero()[0].tolist()
        names += [name] if len(bins) == sizes[name] else [f"{name}[{i}]" for i in bins]
    return names
