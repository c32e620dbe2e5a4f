"""What one cell of a convener's table means."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from pyhf_gvm.combination.shifts import checked_numbers
from pyhf_gvm.combination.tables.units import Unit, known_unit
from pyhf_gvm.errors import InputError
from pyhf_gvm.files.numbers import Notation, is_nothing, is_number, tidied

LessThan = Literal["zero", "bound"] | None

_CORRELATIONS = {
    **dict.fromkeys(("uncorrelated", "diagonal", "no"), 0),
    **dict.fromkeys(("correlated", "fully correlated", "full", "ones", "yes"), 1),
}
ANSWERS = {
    **dict.fromkeys(("yes", "y", "true", "1", "x", "✓"), True),
    **dict.fromkeys(("no", "n", "false", "0", "✗"), False),
}
_SIZE = r"[0-9.,]+(?:e[-+]?[0-9]+)? ?%?"
_TWO_SIGNED = re.compile(rf"([-+]) ?({_SIZE})[ /]*(?<![0-9]e)([-+]) ?({_SIZE})")
_SUPERSCRIPTS = str.maketrans("⁻⁺⁰¹²³⁴⁵⁶⁷⁸⁹", "-+0123456789")

Shift = float | dict[str, float]


def without_markup(cell: str) -> str:
    """A cell pasted from a paper, with LaTeX's errors and powers of ten in plain text."""
    text = re.sub(r"_\{(-[^{}]*)\} ?\^\{(\+[^{}]*)\}", r"^{\2}_{\1}", cell)
    text = re.sub(r"\^\{(\+[^{}]*)\} ?_\{([-−][^{}]*)\}", r" \1 \2", text)
    text = text.replace(r"\pm", "±").replace(r"\times", "×").replace(r"\%", "%").replace("$", "")
    text = re.sub(r"\\(?:[,;! ]|mathrm|text|rm)|[{}]", " ", text)
    power = r" ?[×x*·] ?10(?:\^ ?([-+−]?[0-9]+)|([⁻⁺]?[⁰¹²³⁴-⁹]+))"
    text = re.sub(power, lambda found: "e" + (found[1] or found[2].translate(_SUPERSCRIPTS)), text)
    return " ".join(text.split())


def split_unit(cell: str) -> tuple[str, Unit | None]:
    """A cell without the unit at its end, and that unit. A percent sign stays."""
    found = re.fullmatch(r"(.*[0-9)]) ?((?![eE][-+−]?[0-9])[A-Za-zμµ‰][^ ()]*)", cell[:200])
    unit = known_unit(found[2]) if found and len(cell) <= 200 else None
    return (found[1], unit) if found and unit else (cell, None)


def last_digit(cell: str) -> float:
    """What one in the last place of a cell's first number is worth: 0.01 for 1.20."""
    found = re.search(r"(?=[.,]?[0-9])[0-9]*(?:[.,]([0-9]{0,40}))?(?:e([-+]?[0-9]{1,2}))?", tidied(cell))
    return 10.0 ** (int(found[2] or 0) - len(found[1] or "")) if found else 1.0


def scaled(number: float, factor: float) -> float:
    # So that 2.4 MeV is 0.0024 GeV, not 0.0024000000000000002.
    return number if factor == 1 else float(f"{number * factor:.15g}")


@dataclass(frozen=True)
class CellReader:
    """Reads cells in one file's notation."""

    notation: Notation
    less_than: LessThan

    def value(self, cell: str) -> float:
        """A measured value. A percent sign on it would leave the unit of its errors open."""
        if "%" in cell:
            raise InputError(
                f'"{cell}" has a percent sign. Write the values and their errors without it, '
                'under the heading "value [%]".'
            )
        return self.notation.number(cell)

    def shift(self, cell: str, factor: float) -> Shift:
        """A signed shift, or the up and down variations, times the factor."""
        text = tidied(cell)
        if is_nothing(text):
            return 0.0
        if bound := re.fullmatch(r"(?:<=?|≤) ?(.*)", text):
            size = self._size(bound[1], factor)
            if self.less_than is None:
                raise InputError(
                    f'"{cell}" is a bound, not a number. Write 0 or {bound[1]}, or choose for all such cells '
                    "with less_than (--less-than): zero or bound."
                )
            return size if self.less_than == "bound" else 0.0
        if (pair := _TWO_SIGNED.fullmatch(text)) and text.count("%") != 1:
            return {
                "up": self._size(pair[1] + pair[2], factor),
                "down": self._size(pair[3] + pair[4], factor),
            }
        text = re.sub(r"^(?:∓|-/\+) ?", "-", re.sub(r"^(?:±|\+/?-) ?", "", text))
        if not is_number(text):
            raise InputError(
                f'"{cell[:40]}" is not a number. If this is no error, put "# " before its heading.'
            )
        return self._size(text, factor)

    def _size(self, cell: str, factor: float) -> float:
        return float(checked_numbers(scaled(self.notation.number(cell), factor), "the shift"))

    def setting(self, column: str, cell: str) -> Any:
        """An entry of a column that is not a measurement."""
        word = tidied(cell)
        if column in ("independent", "statistical", "relative"):
            answers = ANSWERS | {column: True} | ({"dependent": False} if column == "independent" else {})
            if word not in answers:
                raise InputError(f'"{cell}" is neither yes nor no.')
            return answers[word]
        if column == "shifts_at":
            return word
        if column == "correlation":
            if word in _CORRELATIONS:
                return _CORRELATIONS[word]
            return self.notation.number(cell) if is_number(cell) else cell
        return cell if column in ("group", "description") else self.notation.number(cell)
