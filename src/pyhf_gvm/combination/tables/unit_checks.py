"""Refuse a table that leaves the unit of an error open."""

import re
from collections.abc import Sequence

import numpy as np

from pyhf_gvm.combination.tables.cell_meaning import last_digit, split_unit
from pyhf_gvm.combination.tables.common_units import GIVE_UNITS, Measurement
from pyhf_gvm.combination.tables.headings import ANY_ERROR_WORDS, words_of
from pyhf_gvm.combination.tables.source_rows import TableSource
from pyhf_gvm.combination.tables.units import Unit, known_unit

_OUT_OF_SCALE = 100
"""An error this much coarser than the values, and this much larger than their scatter, has another unit."""
_STRAY_UNIT = re.compile(r"(?<![0-9])(?<![0-9] )[kMGT]eV|[×x*] ?10|10\^")


def require_clear_units(
    sources: Sequence[TableSource], measurements: Sequence[Measurement], captions: Sequence[str]
) -> None:
    """A number with no unit is in the unit of the others, if nothing in the table suggests another."""
    said_of_errors, said_otherwise = _units_in(captions)
    in_values = {name for each in measurements for name in each.quoted.errors}
    sources = [source for source in sources if source.sizes.any() and source.name not in in_values]
    bare = [source for source in sources if _has_no_unit(source)]
    for source in bare:
        _require_in_scale(source, measurements)
    in_headings = {source.heading.unit for source in sources if source.heading.unit}
    error_units = {unit for unit in in_headings if not unit.is_fraction} | (said_of_errors if bare else set())
    value_units = {each.written_unit for each in measurements}
    if None not in value_units:
        if bare and error_units and len(error_units | value_units) > 1:
            texts = " and ".join(sorted(unit.text for unit in error_units | value_units if unit))
            raise bare[0].refusal(f"it has no unit, and the table speaks of {texts}. {GIVE_UNITS}")
        return
    # The values may be percentages themselves.
    is_percent_open = any(unit.is_fraction for unit in error_units) or (
        any(unit.is_fraction for unit in in_headings) and any(unit.is_fraction for unit in said_otherwise)
    )
    alike = {unit for unit in said_otherwise if any(unit.base == other.base for other in error_units)}
    with_unit = [source for source in sources if source.heading.unit in error_units] or bare
    is_unlike = error_units and not any(_fits_the_values(source, measurements) for source in with_unit)
    if is_percent_open or len(error_units | alike) > 1 or is_unlike:
        first = next((source for source in sources if source.heading.unit), sources[0])
        raise first.refusal(f"the errors have a unit, but the values have none and may differ. {GIVE_UNITS}")


def _units_in(captions: Sequence[str]) -> tuple[set[Unit], set[Unit]]:
    """The units said of errors, as in "All errors are in %", and those said of anything else."""
    of_errors: set[Unit] = set()
    others: set[Unit] = set()
    for caption in captions:
        for clause in re.split(r"[.;,] | and ", caption[:1000]):
            written = re.findall(r"\bin (\S+?)[.,:)]*(?: |$)|[(\[]([^()\[\]]+)[)\]]", clause)
            units = filter(None, (known_unit(bare or bracketed) for bare, bracketed in written))
            is_of_errors = not ANY_ERROR_WORDS.isdisjoint(words_of(clause))
            found = of_errors if is_of_errors else others
            found.update(unit for unit in units if len(unit.text) > 1 or unit.is_fraction)
    return of_errors, others


def _has_no_unit(source: TableSource) -> bool:
    if source.heading.unit or source.settings.get("relative"):
        return False
    cells = zip(source.cells, source.sizes, strict=True)
    return any(size and "%" not in cell and not split_unit(cell)[1] for cell, size in cells)


def _digit_ratio(source: TableSource, measurements: Sequence[Measurement]) -> float:
    """How much coarser its last digit typically is than the value's: 1000 for 80.3602 ± 2.4."""
    value_digits = np.array([last_digit(each.quoted.value) for each in measurements])
    return float(np.median((2 * source.rounding / value_digits)[source.sizes > 0]))


def _fits_the_values(source: TableSource, measurements: Sequence[Measurement]) -> bool:
    """Whether it is quoted as an error in the values' unit would be: to their digits, and smaller."""
    is_smaller = source.sizes < np.abs([each.value for each in measurements])
    return _digit_ratio(source, measurements) < 5 and bool(is_smaller.any())


def _require_in_scale(source: TableSource, measurements: Sequence[Measurement]) -> None:
    """For an error with no unit of its own."""
    if source.heading.has(ANY_ERROR_WORDS) and (stray := _STRAY_UNIT.search(source.name)):
        raise source.refusal(f'"{stray[0]}" in its heading is not clear as a unit. {GIVE_UNITS}')
    scatter = np.std([each.value for each in measurements])
    is_huge = 0 < _OUT_OF_SCALE * scatter < np.median(source.sizes) and not source.settings.get("correlation")
    if is_huge and round(_digit_ratio(source, measurements)) >= _OUT_OF_SCALE:
        raise source.refusal(
            "it has far fewer decimals than the values, and is far larger than their differences, "
            f"so it may be in another unit. {GIVE_UNITS}"
        )
