"""Turn a covariance over a workspace's bins into linearsys modifiers."""

import logging
from collections.abc import Sequence

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.errors import InputError, naming, some_of
from pyhf_gvm.files.labels import folded
from pyhf_gvm.files.matrices import square_matrix
from pyhf_gvm.linalg.factorisation import ROUNDING, factorise, standardised
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.structure import (
    Spec,
    bins_of,
    first_poi,
    gaussian_channels,
    names_in,
    with_block,
    with_modifiers,
)
from pyhf_gvm.spec.validation import (
    check_workspace,
    require_known,
    require_one_per_bin,
    require_unique,
)

log = logging.getLogger(__name__)

PRINT_ROUNDING = 2e-3
"""How far a correlation, or an eigenvalue of one, may be off because a table gives three or four digits."""


def with_linearsys(spec: Json, entry: Json) -> Spec:
    """The workspace with one of the "covariances" of a settings file added, as yet without its ε."""
    name = entry["name"]
    channels = _channels(spec, entry.get("channels"))
    sample = _sample(spec, channels, entry.get("sample"))
    own_labels = [f"{channel}[{i}]" for channel, bins in channels.items() for i in range(bins)]
    with np.errstate(all="ignore"):
        matrix = _symmetric(entry["covariance"], len(own_labels))
        labels = entry.get("labels", own_labels)
        require_one_per_bin('"labels"', labels, len(own_labels))
        order = _row_of_each_bin(spec, own_labels, labels)
        parts = factorise(matrix[np.ix_(order, order)])
    if not parts.rank:
        raise InputError("every entry is 0, so there is nothing to add.")

    added = [(name, parts.responses, {"labels": [labels[order[pivot]] for pivot in parts.pivots]})]
    gaussian = {each["name"]: each for each in gaussian_channels(spec)}
    if len(channels) == 1 and (only := next(iter(channels))) in gaussian:
        widened = np.array(gaussian[only]["covariance"]) + parts.leftover
        gaussian[only] = {**gaussian[only], "covariance": widened.tolist()}
    else:
        _require_no_negative_part(parts.lowest_eigenvalue)
        if len(parts.small):
            added.append((f"{name}_rest", parts.small, {}))
    if taken := names_in(spec).intersection(each for each, _, _ in added):
        raise InputError(f'the workspace already has a modifier "{min(taken)}". Choose another name.')
    starts = dict(zip(channels, np.cumsum([0, *channels.values()]), strict=False))

    def extended(channel: Json, own: Json) -> list[Json]:
        if channel["name"] not in channels or own["name"] != sample:
            return own["modifiers"]
        start = starts[channel["name"]]
        bins = slice(start, start + len(own["data"]))
        return own["modifiers"] + [
            {"name": each, "type": "linearsys", "data": {"responses": responses[:, bins].tolist(), **about}}
            for each, responses, about in added
        ]

    result = with_block(with_modifiers(spec, extended), gaussian_channels=list(gaussian.values()))
    check_workspace(result)
    return result


def _row_of_each_bin(spec: Json, bins: list[str], labels: Sequence[str]) -> list[int]:
    """Labels that name the workspace's own bins say where each row belongs. Others are only names."""
    sizes = bins_of(spec)
    known = {
        label: f"{g['name']}[{i}]"
        for g in gaussian_channels(spec)
        for i, label in enumerate(g.get("labels", ()))
    }
    known |= {name: f"{name}[0]" for name, size in sizes.items() if size == 1}
    known |= {f"{name}[{i}]": f"{name}[{i}]" for name, size in sizes.items() for i in range(size)}
    known = {folded(label): place for label, place in known.items()} | known
    rows = {known.get(label, known.get(folded(label))): row for row, label in enumerate(labels)}
    if set(rows) == {None}:
        return list(range(len(bins)))
    if missing := [each for each in bins if each not in rows]:
        raise InputError(f"its labels name bins of the workspace, but it has no row for {some_of(missing)}.")
    return [rows[each] for each in bins]


def _channels(spec: Json, names: Sequence[str] | None) -> dict[str, int]:
    bins = bins_of(spec)
    if names is None:
        if len(bins) > 1:
            raise InputError(f"say which channels it covers, in its order. There are: {some_of(list(bins))}.")
        return bins
    require_known("channel", names, bins)
    require_unique("of its channels", names)
    return {name: bins[name] for name in names}


def _sample(spec: Json, channels: dict[str, int], name: str | None) -> str:
    """By default, the one sample that the parameter of interest does not act on."""
    chosen = [channel for channel in spec["channels"] if channel["name"] in channels]
    if name is None:
        poi = first_poi(spec)
        samples = (sample for channel in chosen for sample in channel["samples"])
        others = sorted({s["name"] for s in samples if all(m["name"] != poi for m in s["modifiers"])})
        if len(others) != 1:
            raise InputError(
                f"say which sample it belongs to. The backgrounds are: {some_of(others) or 'none'}."
            )
        name = others[0]
    for channel in chosen:
        with naming(f'channel "{channel["name"]}"'):
            require_known("sample", [name], (sample["name"] for sample in channel["samples"]))
    return name


def _symmetric(rows: Sequence[Sequence[float]] | str, bins: int) -> Array:
    if isinstance(rows, str):
        raise InputError(f'it is the text "{rows}", but must be a matrix.')
    matrix = square_matrix(rows)
    if len(matrix) != bins:
        raise InputError(f"it has {len(matrix)} rows, but its channels have {bins} bins.")
    if bins > 1 and (np.diag(matrix) == 1).all():
        log.warning(
            "Every variance in the covariance is 1. If it is a correlation, multiply it by the errors."
        )
    correlation = standardised(matrix)[1]
    asymmetry = np.abs(correlation - correlation.T)
    row, column = np.unravel_index(asymmetry.argmax(), asymmetry.shape)
    entries = (
        f"row {row + 1}, column {column + 1} is {matrix[row, column]:g}, "
        f"and its mirror image is {matrix[column, row]:g}"
    )
    if asymmetry.max() > PRINT_ROUNDING:
        raise InputError(f"it is not symmetric: {entries}. Correct one of them.")
    if asymmetry.max() > ROUNDING:
        log.warning("The covariance is symmetric only to rounding: %s. Using their mean.", entries)
    return matrix / 2 + matrix.T / 2


def _require_no_negative_part(eigenvalue: float) -> None:
    if eigenvalue < -PRINT_ROUNDING:
        raise InputError(
            f"it is not positive semi-definite: its correlation has the eigenvalue {eigenvalue:.3g}, "
            "which no shift of the yields can produce. Check its entries, or give more digits."
        )
    if eigenvalue < 0:
        log.warning(
            "The covariance's correlation has the eigenvalue %.2g. Taking it as a rounded 0.", eigenvalue
        )
