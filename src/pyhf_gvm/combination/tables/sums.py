"""What the numbers say about one source being the sum in quadrature of others."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pyhf_gvm.arrays import Array
from pyhf_gvm.combination.tables.headings import (
    ANY_ERROR_WORDS,
)
from pyhf_gvm.combination.tables.source_rows import TableSource, in_quadrature
from pyhf_gvm.combination.tables.total_headings import (
    CATEGORIES,
    NARROWING,
    SEPARATE,
    could_include,
)
from pyhf_gvm.errors import some_of

_TOLERANCE = 0.1
"""A total printed to two digits, from parts printed to two digits, with the smallest perhaps not listed."""
COINCIDENCE = 0.01
"""The numbers alone show a sum if they are less likely than this to agree by chance."""
LONGEST_RUN = 60
WAYS_OUT = (
    f'If it includes them, put "# " before its heading or before theirs. If not, add "{SEPARATE}" to it.'
)

Sources = list[TableSource]


def allowance(total: TableSource) -> Array:
    return np.maximum(_TOLERANCE * total.sizes, total.rounding)


def _rounding_of_sum(total: TableSource, parts: Sources) -> Array:
    spread = np.sqrt(np.sum([(part.sizes * part.rounding) ** 2 for part in parts], axis=0))
    return total.rounding + spread / np.where(total.sizes > 0, total.sizes, 1.0) + 1e-9 * total.sizes


def agrees(total: TableSource, parts: Sources) -> NDArray[np.bool_]:
    """For each measurement. One part alone must be the same number, as any two errors may be close."""
    allowed = allowance(total) if len(parts) > 1 else np.maximum(total.rounding, parts[0].rounding)
    return np.abs(in_quadrature(parts) - total.sizes) <= allowed + 1e-9 * total.sizes


def _chance(total: TableSource, parts: Sources) -> float:
    """Roughly how often unrelated errors of this size would agree to their last digits, as these do."""
    window = _rounding_of_sum(total, parts)
    if (np.abs(in_quadrature(parts) - total.sizes) > window).any():
        return 1.0
    sizes = np.array([total.sizes, *(part.sizes for part in parts)])
    # Measurements with the same numbers are one coincidence.
    distinct = np.unique(sizes, axis=1, return_index=True)[1]
    telling = [i for i in distinct if sizes[0, i] - sizes[1:, i].max() > window[i]]
    return float(np.prod(np.minimum(4 * window[telling] / total.sizes[telling], 1)))


def without_subtotals(sources: Sources, left_out: list[str], notes: list[str]) -> Sources:
    """A heading such as "syst" or "Modelling" may stand above its own breakdown, or below it."""
    kept = list(sources)
    # Smaller ones first, as they may be among the parts of larger ones.
    for source in sorted(sources, key=lambda source: source.sizes.sum()):
        if source.heading.has({SEPARATE}) or not source.sizes.any():
            continue
        if parts := _breakdown_of(source, kept, notes):
            left_out.append(sum_note(source, parts))
            kept.remove(source)
    return kept


def _breakdown_of(source: TableSource, sources: Sources, notes: list[str]) -> Sources:
    """Its parts, if heading and numbers both say that it is a sum. Raises if they leave it open."""
    runs = [run for run in _neighbours(source, sources) if agrees(source, run).all()]
    if not runs:
        return []
    parts = min(runs, key=lambda run: _chance(source, run))
    chance = _chance(source, parts)
    is_dominated = (
        np.max([part.sizes for part in parts], axis=0) >= (1 - _TOLERANCE / 2) * source.sizes
    ).all()
    is_category = source.heading.is_only(ANY_ERROR_WORDS | CATEGORIES) and all(
        could_include(source, part) for part in parts
    )
    if is_category and chance < COINCIDENCE:
        return parts
    # As "Δm" or "precision" beside "stat" and "syst".
    is_like_grand_total = not source.heading.has(NARROWING) and all(
        part.heading.is_only(ANY_ERROR_WORDS) for part in parts
    )
    if (is_category and not is_dominated) or is_like_grand_total or chance * len(sources) < COINCIDENCE:
        raise source.refusal(f"its numbers are about the sum in quadrature of {names_of(parts)}. {WAYS_OUT}")
    if chance < 1:
        notes.append(
            f'"{source.name}" counts as a source, though it is close to the sum of {names_of(parts)}.'
        )
    return []


def _neighbours(source: TableSource, sources: Sources) -> Iterator[Sources]:
    """The runs of two or more that end just before it or start just after it, while they fit in it."""
    index = sources.index(source)
    limit = (source.sizes + allowance(source)) ** 2
    after = sources[index + 1 : index + LONGEST_RUN]
    before = sources[max(index + 1 - LONGEST_RUN, 0) : index]
    for outwards in (after, before[::-1]):
        squares = np.zeros(len(limit))
        for count, part in enumerate(outwards, 1):
            squares += part.sizes**2
            if (squares > limit).any():
                break
            if count > 1:
                yield after[:count] if outwards is after else before[-count:]


def names_of(sources: Sources) -> str:
    return some_of([f'"{source.name}"' for source in sources])


def sum_note(total: TableSource, parts: Sources) -> str:
    lost = [key for key in ("correlation", "epsilon", "samples") if total.settings.get(key)]
    ending = f", with its {' and '.join(lost)}." if lost else "."
    return f'"{total.name}" is the sum in quadrature of {names_of(parts)}, so it is left out{ending}'
