"""Find the rows or columns that sum or repeat others, so that no error counts twice."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pyhf_gvm.combination.table_headings import (
    ANY_ERROR_WORDS,
    ERROR_WORDS,
    RELATIVE_WORDS,
    STATISTICAL_WORDS,
    SYSTEMATIC_WORDS,
    USUAL_SOURCES,
    Heading,
    vocabulary,
)
from pyhf_gvm.combination.table_sources import TableSource, in_quadrature
from pyhf_gvm.results.estimates import Array
from pyhf_gvm.spec.validation import some_of

_TOTAL_WORDS = vocabulary("total subtotal tot sum quadrature")
# These say "total" only on their own: "overall error" is one, "overall normalisation" is not.
_WEAK_TOTAL_WORDS = vocabulary("overall combined comb all full quad quadratic sub σ ⊕ +")
_NOT_TOTALS = vocabulary("rule cross xsec width rate yield energy charge luminosity lumi efficiency momentum")
_EXPERIMENTAL = vocabulary("exp experiment experimental")
_CATEGORIES = _EXPERIMENTAL | vocabulary("theory theo th theoretical model modelling modeling detector")
_NARROWING = STATISTICAL_WORDS | SYSTEMATIC_WORDS | _CATEGORIES | USUAL_SOURCES
_EXCLUDING = vocabulary("excl excluding except without w no incl including with")
_SEPARATE = "separate"

_TOLERANCE = 0.1
"""A total printed to two digits, from parts printed to two digits, with the smallest perhaps not listed."""
_COINCIDENCE = 0.01
"""The numbers alone show a sum if they are less likely than this to agree by chance."""
_LONGEST_RUN = 60
_WAYS_OUT = (
    f'If it includes them, put "# " before its heading or before theirs. If not, add "{_SEPARATE}" to it.'
)
# How much a total covers: "total theory", "total systematic", "error", "total".
_NARROW, _SYSTEMATIC, _BARE, _GRAND = range(4)

Sources = list[TableSource]


def without_totals(sources: Sources, left_out: list[str], notes: list[str]) -> Sources:
    """The sources that are left. A total whose parts are not listed is a source itself."""
    sources = _without_repeats(sources, left_out)
    totals = sorted(filter(_is_named_as_total, sources), key=_breadth)
    parts = _without_subtotals([source for source in sources if source not in totals], left_out, notes)
    kept = {source: source for source in parts}
    for total in totals:
        others = [kept[source] for source in sources if source in kept]
        if total is totals[-1]:
            _require_not_above_systematic(total, others)
        if rest := _rest_of(total, others, left_out, notes):
            kept[total] = rest
    _require_none_included(sources, kept)
    return [kept[source] for source in sources if source in kept]


def _require_not_above_systematic(total: TableSource, others: Sources) -> None:
    """With only "syst" beside it, a larger "error" is either the total or the statistical error."""
    if _is_bare_error(total.heading) and len(others) == 1:
        (other,) = others
        is_systematic = (
            other.heading.has(SYSTEMATIC_WORDS) and not _qualifiers(other.heading) - SYSTEMATIC_WORDS
        )
        if is_systematic and other.sizes.any() and (total.sizes >= other.sizes).all():
            raise total.refusal(
                f'it may or may not include "{other.name}". If it does, put "# " before one of the two. '
                'If not, head it "stat".'
            )


def _require_none_included(sources: Sources, kept: Collection[TableSource]) -> None:
    """Headings such as "of which JES" or "syst incl. lumi" say that one source is inside another."""
    whole = None
    for source in sources:
        words = source.heading.words
        if not source.heading.has({"which", "thereof"}):
            whole = source
        elif whole is not None and whole in kept and source in kept:
            raise source.refusal(f'it is a part of "{whole.name}". Put "# " before one of the two headings.')
        start = next((i for i, word in enumerate(words) if word in ("incl", "including", "includes")), None)
        if start is not None and source in kept:
            for other in kept:
                if other is not source and other.heading.is_only({*words[start + 1 :], *ERROR_WORDS}):
                    raise source.refusal(
                        f'it includes "{other.name}". Put "# " before one of the two headings.'
                    )


def _is_statistical(source: TableSource) -> bool:
    is_named_so = source.heading.has(STATISTICAL_WORDS) and not source.heading.has(SYSTEMATIC_WORDS)
    return is_named_so or bool(source.settings.get("statistical"))


def _qualifiers(heading: Heading) -> set[str]:
    """What a total is the total of. Nothing, for "total error" or "stat ⊕ syst"."""
    if heading.has(STATISTICAL_WORDS) and heading.has(SYSTEMATIC_WORDS):
        return heading.beyond(_TOTAL_WORDS | _WEAK_TOTAL_WORDS | ANY_ERROR_WORDS)
    return heading.beyond(_TOTAL_WORDS | _WEAK_TOTAL_WORDS | ERROR_WORDS | RELATIVE_WORDS | {"1"})


def _is_bare_error(heading: Heading) -> bool:
    return heading.has(ERROR_WORDS) and heading.is_only(ERROR_WORDS | RELATIVE_WORDS)


def _is_named_as_total(source: TableSource) -> bool:
    heading = source.heading
    if heading.has({_SEPARATE}):
        return False
    if heading.has(_TOTAL_WORDS):
        return not heading.has(_NOT_TOTALS)
    is_both = heading.has(STATISTICAL_WORDS) and heading.has(SYSTEMATIC_WORDS)
    is_plain = heading.is_only(_WEAK_TOTAL_WORDS | ANY_ERROR_WORDS | _CATEGORIES)
    return _is_bare_error(heading) or (is_plain and (is_both or heading.has(_WEAK_TOTAL_WORDS - {"σ", "+"})))


def _breadth(total: TableSource) -> int:
    """Narrow totals are settled first, as they can be parts of wider ones."""
    qualifiers = _qualifiers(total.heading)
    if not qualifiers:
        return _BARE if _is_bare_error(total.heading) else _GRAND
    return _SYSTEMATIC if qualifiers <= SYSTEMATIC_WORDS else _NARROW


def _could_include(total: TableSource, part: TableSource) -> bool:
    """Going by the headings. A qualifier that we do not know, as in "total on mW", rules nothing out."""
    qualifiers = _qualifiers(total.heading)
    if qualifiers.isdisjoint(_NARROWING) or qualifiers & _EXCLUDING:
        return True
    if part.heading.has({_SEPARATE}):
        return False
    if _is_statistical(total):
        return _is_statistical(part)
    if _is_statistical(part) and part.heading.is_only(ANY_ERROR_WORDS | _TOTAL_WORDS | {"data"}):
        return qualifiers <= _EXPERIMENTAL
    if _is_named_as_total(part) and _breadth(part) == _breadth(total) == _NARROW:
        return qualifiers < _qualifiers(part.heading)
    is_all_systematics = part.heading.is_only(SYSTEMATIC_WORDS | ERROR_WORDS | _TOTAL_WORDS)
    return not is_all_systematics or qualifiers <= SYSTEMATIC_WORDS | _EXPERIMENTAL


def _rest_of(
    total: TableSource, others: Sources, left_out: list[str], notes: list[str]
) -> TableSource | None:
    """What a total adds to the other sources: all of it, a part, or nothing."""
    possible = [p for p in others if _could_include(total, p) and (p.sizes * total.sizes).any()]
    if not total.sizes.any():
        return None
    if not possible:
        return total
    is_grand = not _qualifiers(total.heading)
    listed = in_quadrature(possible)
    is_quoted = (total.sizes > 0) & (listed > 0)
    is_only_statistical = all(map(_is_statistical, possible))
    if is_grand and is_only_statistical and not _is_bare_error(total.heading):
        return _beyond_statistical(total, possible, left_out, notes)
    if _agrees(total, possible)[is_quoted].all():
        _require_more_than_equal(total, possible)
        if (listed[total.sizes > 0] > 0).all():
            left_out.append(_sum_note(total, possible))
            return None
        notes.append(f'"{total.name}" is used only for the measurements whose parts are not listed.')
        return replace(
            total, shifts=[0.0 if known else s for s, known in zip(total.shifts, listed, strict=True)]
        )
    for parts in _runs_and_groups(total, possible, others):
        is_whole = not _is_bare_error(total.heading) or any(map(_is_statistical, parts))
        if is_whole and _agrees(total, parts)[total.sizes > 0].all():
            _require_more_than_equal(total, parts)
            left_out.append(_sum_note(total, parts))
            return None
    limit = total.sizes + _allowance(total)
    fitting = [part for part in possible if (part.sizes <= limit)[is_quoted].mean() > 0.5]
    if _is_bare_error(total.heading):
        # Beside other errors but no statistical one, "error" is how people head the statistical error.
        if not any(map(_is_statistical, fitting)) and _agrees(total, possible)[is_quoted].mean() < 0.5:
            notes.append(f'"{total.name}" is not the sum of the other sources, so it is one of its own.')
            return total
    elif not fitting and not is_grand:
        return total
    worst = np.argmax(np.where(is_quoted, np.abs(listed - total.sizes), 0))
    raise total.refusal(
        f"it is named like a total, but is not the sum in quadrature of {_names(possible)}: "
        f"entry {worst + 1} is {total.sizes[worst]:.3g}, and they give {listed[worst]:.3g}. {_WAYS_OUT}"
    )


def _require_more_than_equal(total: TableSource, parts: Sources) -> None:
    """Two unrelated errors are often the same round number, so that alone does not make one a total."""
    is_stated_total = _breadth(total) == _GRAND or parts[0].heading.has(_qualifiers(total.heading))
    if len(parts) == 1 and not is_stated_total:
        distinct = np.unique(total.sizes, return_index=True)[1]
        if (
            np.prod([min(4 * total.rounding[i] / total.sizes[i], 1) for i in distinct if total.sizes[i]])
            > _COINCIDENCE
        ):
            raise total.refusal(f"it is named like a total, and equals {_names(parts)} alone. {_WAYS_OUT}")


def _beyond_statistical(
    total: TableSource, statistical: Sources, left_out: list[str], notes: list[str]
) -> TableSource | None:
    """Beside a statistical error alone, a total holds the systematic error too."""
    listed = in_quadrature(statistical)
    if ((total.sizes > 0) & (listed > total.sizes + total.rounding)).any():
        raise total.refusal(
            f"it is named like a total, but is smaller than {_names(statistical)}. {_WAYS_OUT}"
        )
    rest = np.sqrt(np.maximum(total.sizes**2 - listed**2, 0))
    if not (rest > 1e-6 * total.sizes).any():
        left_out.append(_sum_note(total, statistical))
        return None
    if any(total.settings.get(key) for key in ("correlation", "epsilon", "samples", "relative")):
        raise total.refusal(
            f"it includes {_names(statistical)}, so its settings would cover that too. "
            "Give the systematic error in its place."
        )
    name = f"rest of {total.heading.label}"
    notes.append(f'"{total.name}" less {_names(statistical)}, in quadrature, is the source "{name}".')
    return replace(total, heading=Heading.of(name), shifts=rest.tolist())


def _allowance(total: TableSource) -> Array:
    return np.maximum(_TOLERANCE * total.sizes, total.rounding)


def _rounding_of_sum(total: TableSource, parts: Sources) -> Array:
    spread = np.sqrt(np.sum([(part.sizes * part.rounding) ** 2 for part in parts], axis=0))
    return total.rounding + spread / np.where(total.sizes > 0, total.sizes, 1.0) + 1e-9 * total.sizes


def _agrees(total: TableSource, parts: Sources) -> NDArray[np.bool_]:
    """For each measurement. One part alone must be the same number, as any two errors may be close."""
    allowed = _allowance(total) if len(parts) > 1 else np.maximum(total.rounding, parts[0].rounding)
    return np.abs(in_quadrature(parts) - total.sizes) <= allowed + 1e-9 * total.sizes


def _runs_and_groups(total: TableSource, possible: Sources, others: Sources) -> Iterator[Sources]:
    """The sets of sources that a subtotal may stand for."""
    qualifiers, group = _qualifiers(total.heading), total.settings.get("group")
    for members in (
        [part for part in possible if part.heading.has(qualifiers)],
        [part for part in possible if group and part.settings.get("group") == group],
        [part for part in possible if not _is_statistical(part)],
    ):
        if members:
            yield members
    # A "total systematic" may stand for a run that has a statistical error in it, such as the simulation's.
    for pool in (possible, others):
        for start in range(len(pool)):
            for end in range(start + 2, min(start + _LONGEST_RUN, len(pool)) + 1):
                if (in_quadrature(run := pool[start:end]) > 2 * total.sizes.max()).any():
                    break
                if pool is possible or not any(
                    p.heading.is_only(STATISTICAL_WORDS | ERROR_WORDS) for p in run
                ):
                    yield run


def _without_subtotals(sources: Sources, left_out: list[str], notes: list[str]) -> Sources:
    """A heading such as "syst" or "Modelling" may stand above its own breakdown, or below it."""
    kept = list(sources)
    # Smaller ones first, as they may be among the parts of larger ones.
    for source in sorted(sources, key=lambda source: source.sizes.sum()):
        if source.heading.has({_SEPARATE}) or not source.sizes.any():
            continue
        if parts := _breakdown_of(source, kept, notes):
            left_out.append(_sum_note(source, parts))
            kept.remove(source)
    return kept


def _breakdown_of(source: TableSource, sources: Sources, notes: list[str]) -> Sources:
    """Its parts, if heading and numbers both say that it is a sum. Raises if they leave it open."""
    runs = [run for run in _neighbours(source, sources) if _agrees(source, run).all()]
    if not runs:
        return []
    parts = min(runs, key=lambda run: _chance(source, run))
    chance = _chance(source, parts)
    is_dominated = (
        np.max([part.sizes for part in parts], axis=0) >= (1 - _TOLERANCE / 2) * source.sizes
    ).all()
    is_category = source.heading.is_only(ANY_ERROR_WORDS | _CATEGORIES) and all(
        _could_include(source, part) for part in parts
    )
    if is_category and chance < _COINCIDENCE:
        return parts
    # As "Δm" or "precision" beside "stat" and "syst".
    is_like_grand_total = not source.heading.has(_NARROWING) and all(
        part.heading.is_only(ANY_ERROR_WORDS) for part in parts
    )
    if (is_category and not is_dominated) or is_like_grand_total or chance * len(sources) < _COINCIDENCE:
        raise source.refusal(f"its numbers are about the sum in quadrature of {_names(parts)}. {_WAYS_OUT}")
    if chance < 1:
        notes.append(f'"{source.name}" counts as a source, though it is close to the sum of {_names(parts)}.')
    return []


def _neighbours(source: TableSource, sources: Sources) -> Iterator[Sources]:
    """The runs of two or more that end just before it or start just after it, while they fit in it."""
    index = sources.index(source)
    limit = (source.sizes + _allowance(source)) ** 2
    for step, side in (
        (1, sources[index + 1 : index + _LONGEST_RUN]),
        (-1, sources[:index][:-_LONGEST_RUN:-1]),
    ):
        squares = np.zeros(len(limit))
        for count, part in enumerate(side, 1):
            if ((squares := squares + part.sizes**2) > limit).any():
                break
            if count > 1:
                yield side[:count][::step]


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


def _without_repeats(sources: Sources, left_out: list[str]) -> Sources:
    """One error may be given twice, as in "stat [MeV]" and "stat [%]"."""
    kept: dict[tuple[str, ...], TableSource] = {}
    repeats = []
    for source in sources:
        subject = tuple(w for w in source.heading.words if w not in ERROR_WORDS | RELATIVE_WORDS)
        first = kept.setdefault(subject, source)
        if first.name == source.name or not (first.sizes * source.sizes).any():
            continue
        if (np.abs(source.sizes - first.sizes) > source.rounding + first.rounding + 1e-9 * first.sizes).any():
            if source.heading.is_only(ANY_ERROR_WORDS | RELATIVE_WORDS):
                raise source.refusal(
                    f'it has the meaning of "{first.name}", but other numbers. Say in each heading '
                    'which error it is, or put "# " before one.'
                )
        elif source.settings in ({}, first.settings):
            left_out.append(f'"{source.name}" repeats "{first.name}", so it is left out.')
            repeats.append(source)
    return [source for source in sources if source not in repeats]


def _names(sources: Sources) -> str:
    return some_of([f'"{source.name}"' for source in sources])


def _sum_note(total: TableSource, parts: Sources) -> str:
    lost = [key for key in ("correlation", "epsilon", "samples") if total.settings.get(key)]
    ending = f", with its {' and '.join(lost)}." if lost else "."
    return f'"{total.name}" is the sum in quadrature of {_names(parts)}, so it is left out{ending}'
