"""A value with its errors in one cell: 6.67248(43), or 877.82 ± 0.22 (stat) +0.20-0.17 (syst)."""

import math
import re
from typing import NamedTuple

from pyhf_gvm.combination.tables.cell_meaning import last_digit, split_unit, without_markup
from pyhf_gvm.combination.tables.units import Unit
from pyhf_gvm.errors import InputError
from pyhf_gvm.files.numbers import is_number

_DIGITS = r"(?:[0-9]+(?:[.,][0-9]{1,40})?|[.,][0-9]{1,40})"
_EXPONENT = r"(?:[eE][-+]?[0-9]{1,3})"
_SIZE = rf"{_DIGITS}{_EXPONENT}?(?: ?%)?"
# CODATA writes the decimals in groups: 6.674 30(15).
_VALUE = re.compile(rf"[-+]?{_DIGITS}(?:(?<=[0-9]{{3}}) [0-9]{{1,3}}){{0,8}}{_EXPONENT}?")
_ERROR = re.compile(
    rf" ?(?:\((?P<concise>[0-9]{{1,3}}|[0-9]+[.,][0-9]+)\)"
    rf"|(?:±|\+/?-) ?(?P<symmetric>{_SIZE})"
    rf"|\+ ?(?P<up>{_SIZE})[ /]*- ?(?P<down>{_SIZE}))"
    r"(?: ?\( ?(?P<label>[^\W\d][^()]*)\)| ?_? ?(?P<bare_label>(?![eE][-+]?[0-9])[^\W\d_]+\.?))?"
)
_COMMON_EXPONENT = re.compile(rf"\((.*)\)({_EXPONENT})?|(.*\))({_EXPONENT})")


class QuotedValue(NamedTuple):
    """The parts of the cell, each as a cell of its own would hold it."""

    value: str
    errors: dict[str, str]
    """By their labels; else "error", or "error 1", "error 2" and so on."""
    unit: Unit | None


def holds_errors(cell: str) -> bool:
    return bool(
        re.match(r"[$( ]*[-+−]?[0-9][0-9.,]* ?(±|\\pm|\+/?-|\([0-9]|[\^_]\{|\+[0-9.]+[ /]*[-−])", cell)
    )


def quoted_value(cell: str) -> QuotedValue:
    """Take a value's cell apart."""
    text, unit = split_unit(without_markup(cell).replace("−", "-").replace("–", "-"))
    exponent = ""
    if (common := _COMMON_EXPONENT.fullmatch(text)) and not is_number(common[1] or ""):
        text = (common[1] or common[3] or "").strip()
        exponent = common[2] or common[4] or ""
    if is_number(text) or not (start := _VALUE.match(text)):
        return QuotedValue(text if is_number(text) else cell, {}, unit)
    value = start[0].replace(" ", "")
    position = start.end()
    errors = []
    while found := _ERROR.match(text, position):
        errors.append(found)
        position = found.end()
    if position < len(text):
        raise InputError(
            f'"{cell[:60]}" is not a number. Write a value alone, or with its errors as in 1.23(4) '
            "or 1.23 ± 0.04 +0.02-0.01."
        )
    if exponent and "e" in value.lower():
        raise InputError(f'"{cell[:60]}" has two powers of ten. Keep one.')
    if errors:
        _require_clear_ending(cell, value, errors[-1]["symmetric"] or errors[-1]["down"] or "")
    sizes: dict[str, str] = {}
    for number, error in enumerate(errors, 1):
        label = (error["label"] or error["bare_label"] or "").strip(". ")
        name = label or ("error" if len(errors) == 1 else f"error {number}")
        if name in sizes:
            raise InputError(f'"{cell[:60]}" has two errors labelled "{name}". Label each differently.')
        sizes[name] = _size(error, value, exponent)
    return QuotedValue(value + exponent, sizes, unit)


def _size(error: re.Match[str], value: str, exponent: str) -> str:
    if error["up"]:
        return f"+{error['up']}{exponent}/-{error['down']}{exponent}"
    if error["symmetric"]:
        return error["symmetric"] + exponent
    mantissa, _, power = (value + exponent).lower().partition("e")
    # 80.4(1.2) is 80.4 ± 1.2, but 80.4(12) counts in the value's last digit.
    decimals = len(re.sub(r"^[^.,]*.?", "", mantissa)) if error["concise"].isdecimal() else 0
    return f"{error['concise']}e{int(power or 0) - decimals}"


def _require_clear_ending(cell: str, value: str, last_error: str) -> None:
    """A percent sign or a power of ten at the end may belong to the last error, or to everything."""
    mantissa, has_power, _ = last_error.lower().partition("e")
    if last_error.endswith("%"):
        raise InputError(
            f'in "{cell[:60]}", the % could be the unit of the value or make the error relative. Give a '
            'relative error a cell of its own, or write the unit in the heading, as in "value [%]".'
        )
    # An error ends at about the same digit as its value: 137.035999046 ± 27e-9, but (1.2 ± 0.1)e-3.
    gaps = [
        abs(math.log10(last_digit(error) / last_digit(value))) for error in (mantissa, last_error) if error
    ]
    if has_power and "e" not in value.lower() and gaps[0] <= gaps[1]:
        raise InputError(
            f'in "{cell[:60]}", the power of ten could apply to the error alone or to the value too. '
            "Write (1.2 ± 0.1)e-3, or give each number its own."
        )
