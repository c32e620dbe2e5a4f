"""From a spec's channels to the lists of non-zero entries that yields are computed from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from pyhf_gvm.arrays import Indices, Mask
from pyhf_gvm.errors import InputError
from pyhf_gvm.likelihood.cells import CellFormulas, Cells, Clipping, Entries
from pyhf_gvm.likelihood.tapes import Tape
from pyhf_gvm.linalg.layout import Layout
from pyhf_gvm.spec.binning import Binning
from pyhf_gvm.spec.formulas import parse, product
from pyhf_gvm.spec.modifiers import MODIFIERS, by_type
from pyhf_gvm.spec.modifiers.formula import expressions
from pyhf_gvm.spec.modifiers.normsys import ZERO_FACTOR
from pyhf_gvm.spec.parameters import Json, Parameters, by_name

_SHIFT_TYPES = tuple(kind for kind, each in MODIFIERS.items() if each.effect == "shift")
_ByType = dict[str, dict[str, Any]]
"""The data of a sample's modifiers, by type and name."""


@dataclass(frozen=True)
class YieldSettings:
    """pyhf's options for how yields are interpolated and clipped."""

    modifier_settings: Json | None = None
    clip_sample_data: float | None = None
    clip_bin_data: float | None = None

    def clipping(self, absent_samples: Indices) -> Clipping | None:
        """`absent_samples` counts, for each bin, the samples that its channel lacks."""
        floors = (self.clip_sample_data, self.clip_bin_data)
        if floors == (None, None):
            return None
        sample_floor, bin_floor = (-np.inf if floor is None else floor for floor in floors)
        return Clipping(sample_floor, bin_floor, absent_samples * max(sample_floor, 0.0))

    def has_corner(self, kind: str) -> bool:
        """As in pyhf, a type that the given settings leave out gets the older code, with its corner."""
        if self.modifier_settings is None or not (codes := MODIFIERS[kind].interpolation_codes):
            return False
        smooth, cornered = codes
        code = self.modifier_settings.get(kind, {}).get("interpcode", cornered)
        if code not in codes:
            cause = " It is discontinuous." if code == "code2" else ""
            raise InputError(
                f'{kind} interpolation "{code}" is not supported.{cause} Use {smooth} or {cornered}.'
            )
        return code == cornered


class _Listing:
    """Entries of one kind, gathered owner (cell or sample) after owner."""

    def __init__(self) -> None:
        self.counts: list[Any] = []
        self.sources: list[Any] = [np.zeros(0, np.intc)]
        self.odd: list[Any] = [np.zeros(0)]
        self.even: list[Any] = [np.zeros(0)]

    def joined(self) -> Entries:
        """With no columns yet."""
        first = np.concatenate([[0], *self.counts]).cumsum()
        source = np.concatenate(self.sources, dtype=np.intc, casting="unsafe")
        return Entries(
            first, source, np.empty_like(source), np.concatenate(self.odd), np.concatenate(self.even)
        )


class _Gatherer:
    """Goes through the samples in order.

    The source of a shift or a norm is twice its parameter's position, plus 1 if its code has a corner at 0.
    """

    def __init__(self, parameters: Parameters, settings: YieldSettings) -> None:
        self.sets = parameters.sets
        self.starts = {name: each.start for name, each in self.sets.items()}
        self.corners: dict[str, Any] = {kind: settings.has_corner(kind) for kind in MODIFIERS}
        self.nominal: list[float] = []
        self.shifts, self.factors = _Listing(), _Listing()
        self.norm_counts: list[int] = []
        self.norm_sources: list[int] = []
        self.variations: list[tuple[float, float]] = []
        self.formulas: dict[int, str] = {}
        """By cell."""

    def add_piece(self, channel: Json, bins: Sequence[int]) -> None:
        samples = by_name(channel["samples"])
        modifiers = [by_type(sample["modifiers"]) for sample in samples]
        for sample, own in zip(samples, modifiers, strict=True):
            self._add_sample(channel["name"], bins, sample["data"], own)
        self._add_shifts(bins, [sample["data"] for sample in samples], modifiers)

    def _add_sample(
        self, channel: str, bins: Sequence[int], nominal: Sequence[float], modifiers: _ByType
    ) -> None:
        """All but its shifts."""
        self.nominal.extend(nominal if len(bins) == len(nominal) else [nominal[i] for i in bins])
        factors = []
        norms_before = len(self.norm_sources)
        for kind, named in modifiers.items():
            modifier = MODIFIERS[kind]
            if modifier.effect == "norm":
                self.norm_sources += self._sources(kind, named)
                self.variations += modifier.variations(named.values())
            elif modifier.effect == "formula":
                written = [expressions(data, len(nominal)) for data in named.values()]
                for cell, i in enumerate(bins, len(self.nominal) - len(bins)):
                    self.formulas[cell] = product(texts[i] for texts in written)
            elif modifier.effect != "shift":
                factors += [self._factor(name, channel, bins) for name in named]
        self.norm_counts.append(len(self.norm_sources) - norms_before)
        self.factors.counts.append([len(factors)] * len(bins))
        self.factors.sources.append(list(chain.from_iterable(zip(*factors, strict=True))))

    def _sources(self, kind: str, named: Mapping[str, Any]) -> list[int]:
        """For each parameter of each modifier."""
        if not MODIFIERS[kind].is_scalar:
            return [2 * index for name in named for index in self.sets[name].indices]
        starts, corner = self.starts, self.corners[kind]
        return [2 * starts[name] + (corner or "interpcode" in data) for name, data in named.items()]

    def _factor(self, name: str, channel: str, bins: Sequence[int]) -> Sequence[int]:
        """The parameter in each bin."""
        owner = self.sets[name]
        if owner.is_scalar:
            return [owner.start] * len(bins)
        first = owner.start + (owner.first_in_channel[channel] if owner.first_in_channel else 0)
        return [first + i for i in bins]

    def _add_shifts(self, bins: Sequence[int], nominals: list[Any], modifiers: list[_ByType]) -> None:
        """Of all samples at once, as most of NumPy's time would go to starting its calls."""
        sources: list[int] = []
        samples: list[int] = []
        effects = []
        for kind in _SHIFT_TYPES:
            listed: list[Any] = []
            for sample, own in enumerate(modifiers):
                if kind in own:
                    listed += own[kind].values()
                    sources += self._sources(kind, own[kind])
                    samples += [sample] * (len(sources) - len(samples))
            if listed:
                counts = [len(own.get(kind, ())) for own in modifiers]
                effects.append(
                    MODIFIERS[kind].shifts(listed, np.array(nominals, float).repeat(counts, axis=0))
                )
        if not effects:
            self.shifts.counts.append([0] * (len(bins) * len(nominals)))
            return
        odd, even = effects[0] if len(effects) == 1 else map(np.concatenate, zip(*effects, strict=True))
        if len(bins) < odd.shape[1]:
            odd, even = odd[:, bins], even[:, bins]
        in_bin, row = np.logical_or(odd, even).T.nonzero()
        cell = np.array(samples)[row] * len(bins) + in_bin
        order = cell.argsort(kind="stable")
        in_bin, row = in_bin[order], row[order]
        self.shifts.counts.append(np.bincount(cell, minlength=len(bins) * len(nominals)))
        self.shifts.sources.append(np.array(sources, np.intc)[row])
        self.shifts.odd.append(odd[row, in_bin])
        self.shifts.even.append(even[row, in_bin])

    def norms(self) -> Entries:
        factors = np.fromiter(chain.from_iterable(self.variations), float).reshape(-1, 2)
        up, down = np.log(np.where(factors, factors, ZERO_FACTOR)).T
        is_entry = np.logical_or(up, down)
        first = np.concatenate([[0], is_entry.cumsum()])[np.cumsum([0, *self.norm_counts])]
        source = np.array(self.norm_sources, dtype=np.intc)[is_entry]
        return Entries(
            first, source, np.empty_like(source), (up - down)[is_entry] / 2, (up + down)[is_entry] / 2
        )


def cells_of(
    channels: Sequence[Json],
    binning: Binning,
    parameters: Parameters,
    settings: YieldSettings,
    *,
    keep_shared: Collection[int],
    coupled_bins: Mask,
) -> Cells:
    """The parameters in `keep_shared`, and those that act on `coupled_bins`, are never local."""
    named = {each["name"]: each for each in channels}
    gatherer = _Gatherer(parameters, settings)
    for piece in chain.from_iterable(binning.channels):
        gatherer.add_piece(named[piece.channel], piece.bins)
    bins = np.array(binning.lengths)
    samples = np.array([sum(len(named[p.channel]["samples"]) for p in each) for each in binning.channels])
    first_bin, first_sample, first_cell = (
        np.concatenate([[0], counts.cumsum()]) for counts in (bins, samples, bins.repeat(samples))
    )
    all_samples = len({sample["name"] for channel in channels for sample in channel["samples"]})
    absent_samples = all_samples * np.array([len(pieces) for pieces in binning.channels]) - samples
    clipping = settings.clipping(absent_samples.repeat(bins))
    shifts = gatherer.shifts.joined()
    norms = gatherer.norms()
    factors = gatherer.factors.joined()

    bin_less_cell = first_bin[:-1].repeat(samples) - first_cell[:-1]  # by sample
    bin_of_cell = np.arange(first_cell[-1]) + bin_less_cell.repeat(np.diff(first_cell))
    may_be_local = np.array([not owner.is_scalar for owner in parameters.owners], bool) & (clipping is None)
    formulas = _cell_formulas(gatherer.formulas, len(gatherer.nominal), parameters)
    may_be_local[[*keep_shared, *(formulas.tape.left[formulas.tape.inputs] if formulas else ())]] = False
    local, local_bin = _locals(
        factors.source, bin_of_cell.repeat(np.diff(factors.first)), may_be_local, coupled_bins
    )
    by_channel = [
        (shifts, shifts.source // 2, shifts.first[first_cell[first_sample]]),
        (norms, norms.source // 2, norms.first[first_sample]),
        (factors, factors.source, factors.first[first_cell[first_sample]]),
    ]
    if formulas:
        inputs = formulas.inputs
        by_channel.append((inputs, formulas.tape.left[inputs.source], inputs.first[first_cell[first_sample]]))
    layout = lay_out(len(may_be_local), first_bin, local, local_bin, by_channel)
    nominal = np.array(gatherer.nominal, float)
    return Cells(layout, first_sample, first_cell, nominal, shifts, norms, factors, clipping, formulas)


def _cell_formulas(texts: dict[int, str], cells: int, parameters: Parameters) -> CellFormulas | None:
    """Cells with the same text share one formula."""
    if not texts:
        return None
    numbers = {text: number for number, text in enumerate(dict.fromkeys(texts.values()))}
    formulas = list(map(parse, numbers))
    of_cell = np.full(cells, -1)
    tape = Tape.of(formulas, {name: parameters.index(name) for each in formulas for name in each.parameters})
    of_cell[list(texts)] = [numbers[text] for text in texts.values()]
    counts = np.array([*(len(each.parameters) for each in formulas), 0])[of_cell]
    first = np.concatenate([[0], counts.cumsum()])
    source = (np.arange(first[-1]) + (tape.first_node[of_cell] - first[:-1]).repeat(counts)).astype(np.intc)
    return CellFormulas(
        tape, of_cell, Entries(first, source, np.empty_like(source), np.zeros(0), np.zeros(0))
    )


def _locals(
    parameter: Indices, in_bin: Indices, may_be_local: Mask, coupled_bins: Mask
) -> tuple[Indices, Indices]:
    """The factors that act on one bin alone, in order of that bin; and the bin."""
    bin_of = np.full(len(may_be_local), -1)
    bin_of[parameter] = in_bin
    is_local = may_be_local & (bin_of >= 0)
    is_local[parameter[(bin_of[parameter] != in_bin) | coupled_bins[in_bin]]] = False
    local = is_local.nonzero()[0]
    local = local[bin_of[local].argsort(kind="stable")]
    return local, bin_of[local]


def lay_out(
    size: int,
    first_bin: Indices,
    local: Indices,
    local_bin: Indices,
    by_channel: list[tuple[Entries, Indices, Indices]],
) -> Layout:
    """Give each entry its column. `by_channel` has entries, their parameters and each channel's first."""
    local_slot = np.arange(len(local)) - local_bin.searchsorted(local_bin)
    slots = np.maximum.reduceat(np.bincount(local_bin, minlength=first_bin[-1]), first_bin[:-1])
    first_local = local_bin.searchsorted(first_bin).tolist()
    column_of = np.zeros(size, np.intc)
    shared = []
    for channel in range(len(slots)):
        parts = [
            (entries, each, slice(first[channel], first[channel + 1])) for entries, each, first in by_channel
        ]
        own = slice(first_local[channel], first_local[channel + 1])
        is_used = np.zeros(size, dtype=bool)
        for _, parameter, part in parts:
            is_used[parameter[part]] = True
        is_used[local[own]] = False
        columns = is_used.nonzero()[0]
        shared.append(columns)
        column_of[columns] = np.arange(len(columns))
        column_of[local[own]] = len(columns) + local_slot[own]
        for entries, parameter, part in parts:
            entries.column[part] = column_of[parameter[part]]
    first_column = np.cumsum([0, *map(len, shared)])
    return Layout(size, first_bin, first_column, np.concatenate(shared), slots, local, local_bin, local_slot)
