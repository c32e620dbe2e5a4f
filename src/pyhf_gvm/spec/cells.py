"""From a spec's channels to the arrays that yields are computed from."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from pyhf_gvm.errors import InputError
from pyhf_gvm.numerics.clipping import Clipping
from pyhf_gvm.numerics.interpolation import NormFactors
from pyhf_gvm.numerics.layout import Layout
from pyhf_gvm.numerics.terms import Array, Indices, Mask
from pyhf_gvm.numerics.yields import Cells
from pyhf_gvm.spec.parameters import MODIFIER_TYPES, Json, Parameters, by_name

_FEW_LOCALS = 24
_CODES = {"normsys": ("code4", "code1"), "histosys": ("code4p", "code0")}


@dataclass(frozen=True)
class YieldSettings:
    """pyhf's options for how yields are interpolated and clipped."""

    modifier_settings: Json | None = None
    clip_sample_data: float | None = None
    clip_bin_data: float | None = None

    def clipping(self, absent_samples: int) -> Clipping | None:
        if self.clip_sample_data is None and self.clip_bin_data is None:
            return None
        offset = absent_samples * max(self.clip_sample_data or 0.0, 0.0)
        return Clipping(self.clip_sample_data, self.clip_bin_data, offset)

    def is_smooth(self, kind: str) -> bool:
        """As in pyhf, a type that the given settings leave out gets the older code, with its corner."""
        smooth, cornered = _CODES[kind]
        if self.modifier_settings is None:
            return True
        code = self.modifier_settings.get(kind, {}).get("interpcode", cornered)
        if code not in _CODES[kind]:
            cause = " It is discontinuous." if code == "code2" else ""
            raise InputError(
                f'{kind} interpolation "{code}" is not supported.{cause} Use {smooth} or {cornered}.'
            )
        return code == smooth


@dataclass(frozen=True)
class _Sample:
    bins: slice
    channel: int
    slot: int
    nominal: Sequence[float]
    modifiers: dict[str, dict[str, Json]]
    """Their data, by type and name."""


def cells_of(
    channels: Sequence[Json],
    parameters: Parameters,
    settings: YieldSettings,
    *,
    keep_shared: Collection[int],
    coupled_bins: Mask,
) -> Cells:
    """The parameters in `keep_shared`, and those that act on `coupled_bins`, are never local."""
    channels = by_name(channels)
    sizes = [len(channel["samples"][0]["data"]) for channel in channels]
    samples = _samples(channels, sizes)
    nominal = np.zeros((sum(sizes), max(len(channel["samples"]) for channel in channels)))
    for sample in samples:
        nominal[sample.bins, sample.slot] = sample.nominal

    linear, histosys, normsys = (
        dict.fromkeys(chain.from_iterable(sample.modifiers[kind] for sample in samples))
        for kind in ("linearsys", "histosys", "normsys")
    )
    both = [name for name in histosys if name in normsys]
    names = dict.fromkeys([*linear, *(name for name in histosys if name not in normsys), *both, *normsys])
    interpolated = [index for name in names for index in parameters.sets[name].indices]
    column_of = dict(
        zip(names, np.cumsum([0, *(parameters.sets[n].size for n in names)]).tolist(), strict=False)
    )
    norm_columns = slice(len(interpolated) - len(normsys), len(interpolated))

    factors = _plain_factors(samples, parameters, nominal.shape)
    # A free factor is often the parameter of interest, which the dense block handles best.
    normfactors = [each.start for each in parameters.sets.values() if each.kind == "normfactor"]
    shared_factors, local = _split_factors(factors, [*keep_shared, *normfactors], coupled_bins)
    all_samples = len({sample["name"] for channel in channels for sample in channel["samples"]})
    return Cells(
        layout=Layout(np.array([*interpolated, *shared_factors], dtype=np.intp), local),
        channel_sizes=sizes,
        nominal=nominal,
        shifts=_shifts(samples, column_of, nominal, norm_columns.start + len(both)),
        norm_columns=norm_columns,
        norm_factors=NormFactors(
            *_norm_variations(samples, column_of, norm_columns, len(channels), nominal.shape[1]),
            smooth=settings.is_smooth("normsys"),
        ),
        factors=factors,
        smooth_shifts=settings.is_smooth("histosys"),
        clipping=settings.clipping(all_samples - nominal.shape[1]),
    )


def _samples(channels: Sequence[Json], sizes: list[int]) -> list[_Sample]:
    samples, start = [], 0
    for number, (channel, size) in enumerate(zip(channels, sizes, strict=True)):
        for slot, sample in enumerate(by_name(channel["samples"])):
            modifiers: dict[str, dict[str, Json]] = {kind: {} for kind in MODIFIER_TYPES}
            for modifier in sample["modifiers"]:
                modifiers[modifier["type"]][modifier["name"]] = modifier["data"]
            samples.append(_Sample(slice(start, start + size), number, slot, sample["data"], modifiers))
        start += size
    return samples


def _shifts(samples: list[_Sample], column_of: dict[str, int], nominal: Array, count: int) -> Array:
    parts = 2 if any(sample.modifiers["histosys"] for sample in samples) else 1
    shifts = np.zeros((*nominal.shape, parts, count))
    for sample in samples:
        own = shifts[sample.bins, sample.slot]
        for name, data in sample.modifiers["linearsys"].items():
            own[:, 0, column_of[name] : column_of[name] + len(data["responses"])] = np.transpose(
                data["responses"]
            )
        if histosys := sample.modifiers["histosys"]:
            columns = [column_of[name] for name in histosys]
            high, low = (
                np.fromiter(chain.from_iterable(data[key] for data in histosys.values()), float)
                .reshape(len(columns), -1)
                .T
                for key in ("hi_data", "lo_data")
            )
            own[:, 0, columns] = (high - low) / 2
            own[:, 1, columns] = (high + low) / 2 - nominal[sample.bins, sample.slot, None]
    return shifts


def _norm_variations(
    samples: list[_Sample], column_of: dict[str, int], columns: slice, channels: int, slots: int
) -> tuple[Array, Array]:
    high, low = np.ones((2, columns.stop - columns.start, channels * slots))
    for sample in samples:
        if normsys := sample.modifiers["normsys"]:
            place = (
                np.array([column_of[name] for name in normsys]) - columns.start,
                sample.channel * slots + sample.slot,
            )
            high[place] = [data["hi"] for data in normsys.values()]
            low[place] = [data["lo"] for data in normsys.values()]
    return high, low


def _plain_factors(samples: list[_Sample], parameters: Parameters, shape: tuple[int, ...]) -> Indices:
    kinds = ("lumi", "normfactor", "shapefactor", "shapesys", "staterror")
    depth = max(sum(len(sample.modifiers[kind]) for kind in kinds) for sample in samples)
    factors = np.full((depth, *shape), -1, dtype=np.intp)
    # A staterror that spans channels has parameters of its own in each; a shapefactor shares them.
    used: Counter[str] = Counter()
    offsets: dict[tuple[str, int], int] = {}
    for sample in samples:
        size = len(sample.nominal)
        for level, name in enumerate(name for kind in kinds for name in sample.modifiers[kind]):
            owner = parameters.sets[name]
            if owner.kind == "staterror" and (name, sample.channel) not in offsets:
                offsets[name, sample.channel] = used[name]
                used[name] += size
            first = owner.start + offsets.get((name, sample.channel), 0)
            factors[level, sample.bins, sample.slot] = (
                first if owner.is_scalar else np.arange(first, first + size)
            )
    return factors


def _split_factors(
    factors: Indices, keep_shared: Collection[int], coupled_bins: Mask
) -> tuple[Indices, Indices]:
    """The plain factors that are shared, and each bin's local ones."""
    bins = factors.shape[1]
    present = factors >= 0
    pairs = factors[present] * bins + np.nonzero(present)[1]
    parameter, in_bin = np.divmod(np.array(sorted(set(pairs.tolist())), dtype=np.intp), bins)
    is_shared = np.bincount(parameter) > 1
    is_shared[parameter[coupled_bins[in_bin]]] = True
    is_shared[[index for index in keep_shared if index < len(is_shared)]] = True
    # Eliminating a handful of parameters costs more calls than it saves arithmetic.
    is_shared |= np.count_nonzero(~is_shared[parameter]) <= _FEW_LOCALS
    shared = np.flatnonzero(np.bincount(parameter[is_shared[parameter]]))
    local = ~is_shared[parameter]
    order = np.argsort(in_bin[local], kind="stable")
    parameter, in_bin = parameter[local][order], in_bin[local][order]
    slot = np.arange(len(in_bin)) - np.searchsorted(in_bin, in_bin)
    table = np.full((bins, slot.max(initial=-1) + 1), -1, dtype=np.intp)
    table[in_bin, slot] = parameter
    return shared, table
