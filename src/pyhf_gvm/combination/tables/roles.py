"""Tell an error from whatever else a table says of a measurement, by heading and numbers together."""

import re
from collections.abc import Sequence

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.combination.tables.headings import (
    ANY_ERROR_WORDS,
    RELATIVE_WORDS,
    USUAL_SOURCES,
    Heading,
    vocabulary,
)
from pyhf_gvm.combination.tables.source_rows import TableSource, in_quadrature
from pyhf_gvm.files.numbers import is_nothing, is_number, tidied

# These hold text, whole numbers, dates or arXiv numbers. With other numbers they may be errors.
_LABELS = vocabulary(
    "year yr date published publication pub arxiv eprint preprint doi inspire hepdata ref reference cite "
    "citation bib bibtex key journal volume vol page url link paper author id index idx no nr num number n # "
    "event evt nevent nevt entries candidate count run period experiment exp collaboration collider facility "
    "lab channel mode decay technique status comment note remark footnote dataset data taking order rank row "
    "used use include included flag table"
)
# Often text, and with numbers the names of common sources.
_ALSO_SOURCES = vocabulary("exp experiment data detector generator model")
_COUNTS = frozenset({"events", "evts", "n", "num", "number", "entries", "candidates", "yield"})
# Results of an earlier average, and the energy of the collisions: never errors.
_NEVER_ERRORS = re.compile(
    r"(blue )?(pull|(χ|chi) ?(2|sq\w*)( (n?dof|ndf|contribution))?|n?dof|ndf|p val(ue)?|pvalue|prob(ability)?"
    r"|significance|z score|(√|sqrt) ?s( nn)?|sqrts|e ?cms?|(cm|com|cent(re|er) of mass) energy"
    r"|int(egrated)? lumi(nosity)?|l int|cl|confidence level|n (σ|sigma)|tension|blue weight)s?"
    r"( (in )?(σ|sigmas?))?"
)
# Conditions of a measurement, and equally the names of the errors that come from them.
_CONDITIONS = vocabulary(
    "energy e mass m temperature pressure time age x y q 2 pt p t eta η rapidity bin size weight w factor "
    "prediction predicted expected sm fit mean average deviation correction offset shift"
)
_LUMINOSITY = vocabulary("lumi luminosity l")
_OUR_SETTINGS = vocabulary("correlation coefficient coeff rho ρ epsilon eps ε")
_SOURCE_WORDS = USUAL_SOURCES | vocabulary("total tot")
_NOT_ONE_SIGMA = re.compile(
    r"\b(var|variance|cov|covariance|squared|expanded|(err|error|sigma|σ) 2$"
    r"|k 2|[2-5] (σ|sigmas?)|9[059]( cl)?)\b"
)
_COLLIDER_ENERGIES = {0.9, 1.8, 1.96, 2.76, 5.02, 7, 8, 13, 13.6, 14, 1800, 1960, 7000, 8000, 13000, 13600}
_USUAL_LUMINOSITY_ERRORS = (0.002, 0.1)
"""As fractions of a value."""
_OUT_OF_SCALE = 10
"""An unknown source this many times larger than the known ones, and than the scatter, is hardly an error."""

_YEAR = re.compile(r"(19[0-9]{2}|20[0-9]{2})(\.0)?")
# A spreadsheet drops the zeros at both ends of 0904.2210.
_ARXIV = re.compile(r"[0-9]{1,2}(0[1-9]|1[0-2])\.[0-9]{3,5}")
_LIKE_A_NUMBER = re.compile(
    r"[-+±∓<≤>~≈$^_{(\\ ]*(pm ?)?[.,]?[0-9]|o[.,][0-9]|[-+]?(nan|inf|tb[acd]|\?+|#.*[!?a])$"
)
_WAYS_OUT = 'If it is an error, add "error" to its heading. If not, put "# " before the heading.'


def is_named_as_description(heading: Heading) -> bool:
    """Whether the heading alone suggests something other than an error."""
    is_label = heading.is_only(_LABELS) and not heading.is_only(_ALSO_SOURCES)
    return is_label or bool(_NEVER_ERRORS.fullmatch(" ".join(heading.words)))


def is_description(heading: Heading, cells: Sequence[str], is_in_other_unit: bool) -> bool:
    """Whether the heading and the cells agree that this is not an error."""
    filled = [tidied(cell) for cell in cells if not is_nothing(cell)]
    numbers = [cell for cell in filled if is_number(cell)]
    if _NEVER_ERRORS.fullmatch(" ".join(heading.words)):
        return True
    if heading.has(ANY_ERROR_WORDS) or heading.is_only(_OUR_SETTINGS):
        return False
    if is_in_other_unit and heading.is_only(_CONDITIONS | _LUMINOSITY | {"beam"}):
        return True
    if heading.unit is not None and heading.unit.base == "b^-1":
        return True
    if is_named_as_description(heading):
        return all(cell.removesuffix(".0").isdecimal() or _ARXIV.fullmatch(cell) for cell in numbers)
    if filled and heading.has(_LABELS) and (_all(_YEAR, filled) or _all(_ARXIV, filled)):
        return True
    if heading.words == ("weight",) and numbers and len(numbers) == len(filled):
        return _add_up_to_one(numbers)
    is_named_as_source = heading.has(_SOURCE_WORDS) and not heading.is_only(_ALSO_SOURCES)
    return bool(filled) and not is_named_as_source and not any(map(_LIKE_A_NUMBER.match, filled))


def _all(pattern: re.Pattern[str], cells: Sequence[str]) -> bool:
    return all(pattern.fullmatch(cell) for cell in cells)


def _add_up_to_one(cells: Sequence[str]) -> bool:
    try:
        total = sum(float(cell.replace(",", ".").removesuffix("%")) for cell in cells)
    except ValueError:
        return False
    return abs(total - 1) < 0.02 or abs(total - 100) < 2


def require_errors(sources: Sequence[TableSource], values: Array) -> None:
    """Refuse a source that its heading or its numbers leave in doubt."""
    certain = [source for source in sources if _is_certain(source) or source.heading.has(_SOURCE_WORDS)]
    variances = in_quadrature(certain) ** 2 if certain else np.zeros(len(values))
    for source in sources:
        _require_one_sigma(source)
        if _is_certain(source):
            continue
        # A usual source is not its own yardstick.
        others = variances - source.sizes**2 if source in certain else variances
        known = np.sqrt(np.maximum(others, 0))
        if doubt := _doubt(source, values, known):
            raise source.refusal(f"{doubt}. {_WAYS_OUT}")


def _is_certain(source: TableSource) -> bool:
    is_given_settings = any(
        source.settings.get(key) for key in ("correlation", "epsilon", "samples", "relative")
    )
    is_asymmetric = any(isinstance(shift, dict) for shift in source.shifts)
    return source.heading.has(ANY_ERROR_WORDS | {"separate"}) or is_given_settings or is_asymmetric


def _require_one_sigma(source: TableSource) -> None:
    heading = source.heading
    others = heading.beyond(ANY_ERROR_WORDS | {"total"})
    found = _NOT_ONE_SIGMA.search(" ".join(heading.words))
    is_numbered = re.search(r"[ _]2$|[a-z]2$", heading.label)
    if found and others <= set(found[0].split()) and not is_numbered:
        raise source.refusal("its heading says that it is not one standard deviation. Give the 1σ error.")
    is_marked = source.settings.get("relative") or (heading.unit and heading.unit.is_fraction)
    if (
        others
        and others <= RELATIVE_WORDS
        and not is_marked
        and not any("%" in cell for cell in source.cells)
    ):
        raise source.refusal(
            'it is relative, but could be fractions or percentages. Give percentages, under "[%]".'
        )
    if heading.is_only(_OUR_SETTINGS) or " ".join(heading.words) in ("error on error", "error on the error"):
        raise source.refusal(
            "it is named like a setting, but has an entry for each measurement. A setting has one for each "
            'source, so it runs the other way. If this is an error, add "uncertainty" to its heading.'
        )


def _doubt(source: TableSource, values: Array, known_errors: Array) -> str | None:
    """Why a heading that does not say "error" may be something else."""
    heading = source.heading
    used = source.sizes > 0
    if not used.any():
        return None
    sizes = source.sizes[used]
    known = known_errors[used]
    magnitudes = np.abs(values[used])
    cells = [tidied(cell) for cell, is_used in zip(source.cells, used, strict=True) if is_used]
    is_percentage = any("%" in cell for cell in cells) or bool(heading.unit and heading.unit.is_fraction)
    counts = [[str(first + step) for step in range(len(source.cells))] for first in (0, 1)]
    if _all(_YEAR, cells):
        return "its numbers look like years"
    if _all(_ARXIV, cells):
        return "its numbers look like arXiv numbers"
    if len(source.cells) > 2 and source.cells in counts and not heading.has(_SOURCE_WORDS):
        return "its numbers count the measurements"
    if heading.has(_COUNTS) and all(map(str.isdecimal, cells)):
        return "its numbers look like counts"
    if heading.words in (("s",), ("scale", "factor")) and (sizes >= 1).all():
        return "its numbers look like factors"
    if heading.has({"energy", "s", "tev"}) and set(sizes.tolist()) <= _COLLIDER_ENERGIES:
        return "its numbers look like collision energies"
    if is_named_as_description(heading) or (heading.is_only(_CONDITIONS) and not is_percentage):
        return "its heading does not say whether it is an error"
    if is_percentage:
        return None
    if heading.is_only(_LUMINOSITY):
        is_in_scale = (sizes < _OUT_OF_SCALE / 2 * np.maximum(known, np.std(values))).all()
        is_usual = is_in_scale and _within(sizes, magnitudes, *_USUAL_LUMINOSITY_ERRORS)
        return None if is_usual or (sizes <= known / 2).all() else "it could be the integrated luminosity"
    if _within(sizes, magnitudes, 0.8, 1.25) and (sizes > 3 * np.maximum(known, np.ptp(values))).all():
        return "its numbers look like values, not errors"
    # With no error to compare with, the values themselves set the scale.
    scale = np.where(known > 0, known, magnitudes / _OUT_OF_SCALE)
    is_out_of_scale = (sizes > _OUT_OF_SCALE * np.maximum(scale, np.std(values))).all()
    if is_out_of_scale and not heading.has(_SOURCE_WORDS):
        return "its numbers are far larger than the other errors and the differences between the values"
    return None


def _within(sizes: Array, magnitudes: Array, low: float, high: float) -> bool:
    return bool(((sizes >= low * magnitudes) & (sizes <= high * magnitudes)).all())
