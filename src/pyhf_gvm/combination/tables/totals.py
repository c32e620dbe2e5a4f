"""Leave out the rows or columns that sum or repeat others, so that no error counts twice."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from pyhf_gvm.combination.tables.headings import (
    ANY_ERROR_WORDS,
    ERROR_WORDS,
    RELATIVE_WORDS,
    STATISTICAL_WORDS,
    SYSTEMATIC_WORDS,
    Heading,
)
from pyhf_gvm.combination.tables.source_rows import TableSource, in_quadrature
from pyhf_gvm.combination.tables.sums import (
    COINCIDENCE,
    LONGEST_RUN,
    WAYS_OUT,
    Sources,
    agrees,
    allowance,
    names_of,
    sum_note,
    without_subtotals,
)
from pyhf_gvm.combination.tables.total_headings import (
    GRAND,
    breadth,
    could_include,
    is_bare_error,
    is_named_as_total,
    is_statistical,
    qualifiers_of,
)


def without_totals(sources: Sources, left_out: list[str], notes: list[str]) -> Sources:
    """The sources that are left. A total whose parts are not listed is a source itself."""
    sources = _without_repeats(sources, left_out)
    totals = sorted(filter(is_named_as_total, sources), key=breadth)
    parts = without_subtotals([source for source in sources if source not in totals], left_out, notes)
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
    if is_bare_error(total.heading) and len(others) == 1:
        (other,) = others
        is_systematic = (
            other.heading.has(SYSTEMATIC_WORDS) and not qualifiers_of(other.heading) - SYSTEMATIC_WORDS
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


def _rest_of(
    total: TableSource, others: Sources, left_out: list[str], notes: list[str]
) -> TableSource | None:
    """What a total adds to the other sources: all of it, a part, or nothing."""
    possible = [p for p in others if could_include(total, p) and (p.sizes * total.sizes).any()]
    if not total.sizes.any():
        return None
    if not possible:
        return total
    is_grand = not qualifiers_of(total.heading)
    listed = in_quadrature(possible)
    is_quoted = (total.sizes > 0) & (listed > 0)
    is_only_statistical = all(map(is_statistical, possible))
    if is_grand and is_only_statistical and not is_bare_error(total.heading):
        return _beyond_statistical(total, possible, left_out, notes)
    if agrees(total, possible)[is_quoted].all():
        _require_more_than_equal(total, possible)
        if (listed[total.sizes > 0] > 0).all():
            left_out.append(sum_note(total, possible))
            return None
        notes.append(f'"{total.name}" is used only for the measurements whose parts are not listed.')
        return replace(
            total, shifts=[0.0 if known else s for s, known in zip(total.shifts, listed, strict=True)]
        )
    for parts in _runs_and_groups(total, possible, others):
        is_whole = not is_bare_error(total.heading) or any(map(is_statistical, parts))
        if is_whole and agrees(total, parts)[total.sizes > 0].all():
            _require_more_than_equal(total, parts)
            left_out.append(sum_note(total, parts))
            return None
    limit = total.sizes + allowance(total)
    fitting = [part for part in possible if (part.sizes <= limit)[is_quoted].mean() > 0.5]
    if is_bare_error(total.heading):
        # Beside other errors but no statistical one, "error" is how people head the statistical error.
        if not any(map(is_statistical, fitting)) and agrees(total, possible)[is_quoted].mean() < 0.5:
            notes.append(f'"{total.name}" is not the sum of the other sources, so it is one of its own.')
            return total
    elif not fitting and not is_grand:
        return total
    worst = np.argmax(np.where(is_quoted, np.abs(listed - total.sizes), 0))
    raise total.refusal(
        f"it is named like a total, but is not the sum in quadrature of {names_of(possible)}: "
        f"entry {worst + 1} is {total.sizes[worst]:.3g}, and they give {listed[worst]:.3g}. {WAYS_OUT}"
    )


def _require_more_than_equal(total: TableSource, parts: Sources) -> None:
    """Two unrelated errors are often the same round number, so that alone does not make one a total."""
    is_stated_total = breadth(total) == GRAND or parts[0].heading.has(qualifiers_of(total.heading))
    if len(parts) == 1 and not is_stated_total:
        distinct = np.unique(total.sizes, return_index=True)[1]
        chances = [min(4 * total.rounding[i] / total.sizes[i], 1) for i in distinct if total.sizes[i]]
        if np.prod(chances) > COINCIDENCE:
            raise total.refusal(f"it is named like a total, and equals {names_of(parts)} alone. {WAYS_OUT}")


def _beyond_statistical(
    total: TableSource, statistical: Sources, left_out: list[str], notes: list[str]
) -> TableSource | None:
    """Beside a statistical error alone, a total holds the systematic error too."""
    listed = in_quadrature(statistical)
    if ((total.sizes > 0) & (listed > total.sizes + total.rounding)).any():
        raise total.refusal(
            f"it is named like a total, but is smaller than {names_of(statistical)}. {WAYS_OUT}"
        )
    rest = np.sqrt(np.maximum(total.sizes**2 - listed**2, 0))
    if not (rest > 1e-6 * total.sizes).any():
        left_out.append(sum_note(total, statistical))
        return None
    if any(total.settings.get(key) for key in ("correlation", "epsilon", "samples", "relative")):
        raise total.refusal(
            f"it includes {names_of(statistical)}, so its settings would cover that too. "
            "Give the systematic error in its place."
        )
    name = f"rest of {total.heading.label}"
    notes.append(f'"{total.name}" less {names_of(statistical)}, in quadrature, is the source "{name}".')
    return replace(total, heading=Heading.of(name), shifts=rest.tolist())


def _runs_and_groups(total: TableSource, possible: Sources, others: Sources) -> Iterator[Sources]:
    """The sets of sources that a subtotal may stand for."""
    qualifiers = qualifiers_of(total.heading)
    group = total.settings.get("group")
    for members in (
        [part for part in possible if part.heading.has(qualifiers)],
        [part for part in possible if group and part.settings.get("group") == group],
        [part for part in possible if not is_statistical(part)],
    ):
        if members:
            yield members
    # A "total systematic" may stand for a run that has a statistical error in it, such as the simulation's.
    for pool in (possible, others):
        for start in range(len(pool)):
            for end in range(start + 2, min(start + LONGEST_RUN, len(pool)) + 1):
                run = pool[start:end]
                if (in_quadrature(run) > 2 * total.sizes.max()).any():
                    break
                if pool is possible or not any(
                    p.heading.is_only(STATISTICAL_WORDS | ERROR_WORDS) for p in run
                ):
                    yield run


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
