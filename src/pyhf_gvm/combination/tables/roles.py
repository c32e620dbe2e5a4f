"""Tell an error from whatever else a table says of a measurement. What the rules leave open is refused."""

import re
from collections.abc import Sequence

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.combination.tables.error_lines import ErrorLine, in_quadrature
from pyhf_gvm.combination.tables.headings import ANY_ERROR, TOTAL, USUAL_SOURCES
from pyhf_gvm.combination.tables.layout import Line, is_commented_out
from pyhf_gvm.combination.tables.measurements import OUT_OF_SCALE
from pyhf_gvm.combination.tables.value_notation import holds_errors
from pyhf_gvm.files.numbers import are_whole, are_years_or_arxiv, is_nothing, is_quantity, tidied

_WAYS_OUT = 'If it is an error, add "error" to its heading. If not, put "# " before the heading.'
_RESULTS = re.compile(r"(blue )?(pull|weight|(χ|chi) ?(2|sq\w*).*|p val(ue)?|significance( σ)?)s?")
# With the ways to mistype one, which must be refused and not taken for text.
_NUMBER = re.compile(r"[-+±∓<≤>~≈$^_{(\\].*[0-9].*|[-+]?(nan|inf|tb[acd]|\?+|#.*)")
_NO_PLAIN_ERROR = re.compile(
    r"^(variance|correlation|rho|ρ|epsilon|eps|ε|error on (the )?error)$"
    r"|\b([2-5] ?(σ|sigma)|9[059] ?%|squared|expanded|of which|thereof)|(err|error|sigma|σ)(²|\^2)|[×*] ?10"
)


def _is_marked(line: Line | ErrorLine) -> bool:
    """Whether the table says that this is an error."""
    has_settings = not {"correlation", "epsilon", "samples", "relative"}.isdisjoint(line.settings)
    return has_settings or line.heading.has(ANY_ERROR | {"separate", "total"}) or line.heading.is_only(TOTAL)


def possible_errors(lines: Sequence[Line], values: Line) -> list[Line]:
    """Those whose numbers must be read to tell."""
    numbered = [line for line in lines if line is values or not _describes(line, values)]
    place = numbered.index(values)
    before, after = numbered[:place], numbered[place + 1 :]
    # What stands before the values describes them, unless the errors stand there too.
    possible = (
        before + after
        if any(map(_is_marked, before)) or not (after or any(map(holds_errors, values.cells)))
        else after
    )
    # In "mass, mass error, width, width error", each quantity has errors of its own.
    with_errors = {line.heading.subject for line in possible if _is_marked(line)}
    others = {line.heading.subject for line in before + after if not _is_marked(line)} & with_errors
    return [
        line
        for line in possible
        if line.heading.subject not in others or values.heading.subject not in with_errors
    ]


def _describes(line: Line, values: Line) -> bool:
    """Whether a line is no error, wherever it stands."""
    if is_commented_out(line.name) or _RESULTS.fullmatch(" ".join(line.heading.words)):
        return True
    filled = [tidied(cell) for cell in line.cells if not is_nothing(cell)]
    numbers = [cell for cell in filled if is_quantity(cell) or _NUMBER.fullmatch(cell)]
    is_text = len(numbers) < len(filled) and are_whole(numbers) and line.heading.beyond(USUAL_SOURCES)
    unit, value_unit = line.heading.unit, values.heading.unit
    is_other_quantity = unit and value_unit and not unit.is_fraction and unit.base != value_unit.base
    is_label = is_text or is_other_quantity or are_years_or_arxiv(numbers)
    return bool(is_label and filled and not _is_marked(line))


def errors_among(lines: Sequence[ErrorLine], values: Array, *, is_budget: bool) -> list[ErrorLine]:
    """Without those that hold whole numbers which can be no error."""
    marked = {line for line in lines if _is_marked(line) or dict in map(type, line.shifts)}
    known = [line for line in lines if line in marked or line.heading.is_only(USUAL_SOURCES)]
    first, last = (lines.index(known[end]) if known else len(lines) for end in (0, -1))
    has_decimals = not all(are_whole(line.cells) for line in known)
    with_errors = {line.heading.subject for line in marked}
    kept = []
    for place, line in enumerate(lines):
        _require_plain_error(line)
        if line not in marked and line.sizes.any() and not (line in known and any(line.is_share)):
            is_huge = _is_out_of_scale(line, [other for other in known if other is not line], values)
            is_count = line not in known and are_whole(line.cells) and not any(line.is_share)
            is_symbol = len(line.heading.label) < 3 and not re.fullmatch("[A-Z]{2}", line.heading.label)
            if is_count and (is_huge or (has_decimals and (is_symbol or (place < first and not is_budget)))):
                continue
            if is_huge:
                raise line.refusal(
                    f"it is far larger than the other errors and the values' scatter. {_WAYS_OUT}"
                )
            is_doubtful = is_symbol or (is_count and has_decimals)
            is_among_errors = (is_budget or first < place < last) and not is_doubtful
            if line.heading.subject in with_errors or (known and line not in known and not is_among_errors):
                raise line.refusal(f"its heading does not say whether it is an error. {_WAYS_OUT}")
        kept.append(line)
    return kept


def _is_out_of_scale(line: ErrorLine, errors: Sequence[ErrorLine], values: Array) -> bool:
    scale = np.maximum(in_quadrature(errors) if errors else np.abs(values) / OUT_OF_SCALE, values.std())
    return bool(np.mean((line.sizes > OUT_OF_SCALE * scale)[line.sizes > 0]) > 0.5)


def _require_plain_error(line: ErrorLine) -> None:
    if _NO_PLAIN_ERROR.search(line.heading.label.lower()):
        raise line.refusal(
            'its heading says that it is no 1σ error of its own. Give that, or put "# " before it.'
        )
    if line.heading.has({"rel", "relative"}) and not line.heading.subject and not any(line.is_share):
        raise line.refusal('it could hold fractions or percentages. Give percentages, under "[%]".')
    if (
        line.heading.has(ANY_ERROR)
        and not line.settings
        and all(tidied(cell)[:1] == "-" != cell for cell in line.cells)
    ):
        raise line.refusal(
            'it is negative throughout. Head the sides of one error as in "syst+" and "syst-".'
        )
