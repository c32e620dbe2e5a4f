"""Join the upper and the lower side of an error, given in two rows or columns, into one source."""

import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.combination.tables.cell_meaning import Shift
from pyhf_gvm.combination.tables.headings import ANY_ERROR_WORDS, Heading, vocabulary
from pyhf_gvm.combination.tables.source_rows import TableSource
from pyhf_gvm.files.numbers import is_nothing, tidied

# Each kind of mark, for the upper side and for the lower.
_MARKS = {
    "sign": (r"\+|plus|pos(?:itive)?", r"-|minus|neg(?:ative)?"),
    "direction": (r"up|↑", r"down|dn|dw|↓"),
    "level": (r"upper|high|hi|max|up|above|right", r"lower|low|lo|min|below|left"),
    "letter": (r"[puh]$", r"[mndl]$"),
}
_SIDE_WORDS = vocabulary("+ - plus minus up down dn upper lower high low hi lo")
_PLAIN_WORDS = ANY_ERROR_WORDS | vocabulary("total tot")
_PARTICLE = re.compile(r"(?:^|[^a-z])(?:[ewkhlbdμπτ]|mu|pi|tau)$")
_HOW_TO_PAIR = 'If they are the two sides of one error, head them as in "syst up" and "syst down"'


class _Stem(NamedTuple):
    """What the two headings of a pair share: all but the mark."""

    kind: str
    before: str
    after: str


def joined_pairs(sources: list[TableSource], values: Array, notes: list[str]) -> list[TableSource]:
    """The sources, with one asymmetric source in place of each pair."""
    lower_sides = {stem: source for source in sources for stem, _ in _stems(source, side=1)}
    joined: dict[TableSource, TableSource | None] = {}
    for upper in sources:
        for stem, label in _stems(upper, side=0):
            lower = lower_sides.get(stem)
            if lower is None or lower is upper or joined.keys() & {upper, lower}:
                continue
            if _is_pair(upper, lower, stem, Heading.of(label), values):
                pair = _joined(upper, lower, label)
                joined[upper] = pair
                joined[lower] = None
                notes.append(
                    f'"{upper.name}" and "{lower.name}" are the two sides of one source, "{pair.name}".'
                )
    _require_no_halves([source for source in sources if source not in joined])
    return [kept for source in sources if (kept := joined.get(source, source))]


def _stems(source: TableSource, side: int) -> Iterator[tuple[_Stem, str]]:
    """Each way to take a mark out of the heading, with the name that is left."""
    label = re.sub("[−–₋⁻]", "-", re.sub("[₊⁺]", "+", source.heading.label))
    for kind, marks in _MARKS.items():
        for found in re.finditer(marks[side], label, re.IGNORECASE):
            before, after = label[: found.start()], label[found.end() :]
            rest = re.sub(r"\(\s*\)|\[\s*\]|\^?\{\s*\}", "", before + re.sub(r"^ ?1 ?(σ|sigma)", "", after))
            name = " ".join(rest.split()).strip(" _-^.,:/")
            yield _Stem(kind, _letters(before), _letters(after)), name


def _letters(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.lower()))


def _is_pair(upper: TableSource, lower: TableSource, stem: _Stem, shared: Heading, values: Array) -> bool:
    """Headings like "W+" and "W-", or "high pT" and "low pT", are two sources and no pair."""
    if shared.is_only(_PLAIN_WORDS):
        return True
    if stem.kind == "letter":
        return shared.label.lower() in ("e", "ey", "dy")
    if stem.kind == "direction":
        return not stem.after.startswith(("quark", "type", "stream"))
    is_negative = _is_negative(lower) and not _is_negative(upper)
    if stem.kind == "sign":
        if is_negative or not _PARTICLE.search(stem.before):
            return True
        if shared.label.lower() != "e":
            return False
    elif stem.after:
        return False
    elif shared.has(ANY_ERROR_WORDS) or (is_negative and not _brackets(upper, lower, values)):
        return True
    if _brackets(upper, lower, values):
        raise upper.refusal(
            f'with "{lower.name}" it looks like the ends of an interval. Give the distances from the value, '
            'at 1σ, under "error+" and "error-".'
        )
    raise upper.refusal(
        f'it and "{lower.name}" could be one error or two. {_HOW_TO_PAIR}; if not, rename one.'
    )


def _numbers(source: TableSource) -> Array:
    return np.array([np.nan if isinstance(shift, dict) else shift for shift in source.shifts])


def _is_negative(source: TableSource) -> bool:
    return bool((_numbers(source) <= 0).all() and source.sizes.any())


def _brackets(upper: TableSource, lower: TableSource, values: Array) -> bool:
    return bool(((_numbers(lower) <= values) & (values <= _numbers(upper))).all())


def _joined(upper: TableSource, lower: TableSource, name: str) -> TableSource:
    ups, downs = _numbers(upper), _numbers(lower)
    if np.isnan(ups + downs).any():
        raise upper.refusal(
            f'it and "{lower.name}" are the sides of one error. Give one number in each cell.'
        )
    for up, down in zip(upper.cells, lower.cells, strict=True):
        if is_nothing(up) != is_nothing(down) and not (up and down):
            raise upper.refusal(
                f'it and "{lower.name}" are the sides of one error, but {up or down} has no other side. '
                "Fill that in, with 0 if the error is one-sided."
            )
    for key in upper.settings.keys() & lower.settings.keys() - {"description"}:
        if upper.settings[key] != lower.settings[key]:
            raise upper.refusal(
                f'it and "{lower.name}" are the sides of one error. Give them the same {key}.'
            )
    # With no sign written anywhere, these are the sizes of the two sides.
    if (ups >= 0).all() and not any(
        tidied(cell).startswith(("+", "-")) and size for cell, size in zip(lower.cells, downs, strict=True)
    ):
        downs = -downs
    shifts: list[Shift] = [
        {"up": up, "down": down + 0.0} for up, down in zip(ups.tolist(), downs.tolist(), strict=True)
    ]
    return replace(
        upper,
        heading=replace(Heading.of(name or "error"), unit=upper.heading.unit),
        shifts=shifts,
        rounding=np.maximum(upper.rounding, lower.rounding),
        settings=lower.settings | upper.settings,
        is_percentage=[up or down for up, down in zip(upper.is_percentage, lower.is_percentage, strict=True)],
    )


def _require_no_halves(unpaired: list[TableSource]) -> None:
    for source in unpaired:
        heading = source.heading
        if (
            heading.has(_SIDE_WORDS)
            and heading.is_only(_PLAIN_WORDS | _SIDE_WORDS)
            and heading.words[-1] in _SIDE_WORDS
        ):
            raise source.refusal(
                'it is one side of an error, and no heading matches it. Head the two as in "syst+" and '
                '"syst-", or drop the mark if the error is symmetric.'
            )
    for first, second in pairwise(unpaired):
        # Signs mean nothing without a correlation, so these can only mark a lower side.
        has_opposite_signs = _is_negative(first) != _is_negative(second) and any(
            (_numbers(source) >= 0).all() for source in (first, second)
        )
        if has_opposite_signs and not any(s.settings.get("correlation") for s in (first, second)):
            likeness = SequenceMatcher(None, first.name.lower(), second.name.lower()).ratio()
            is_alike = (first.sizes <= 3 * second.sizes).all() and (second.sizes <= 3 * first.sizes).all()
            if is_alike and likeness > 0.6:
                raise first.refusal(
                    f'it and "{second.name}" have like names and opposite signs. {_HOW_TO_PAIR}; '
                    "if not, drop the minus signs."
                )
