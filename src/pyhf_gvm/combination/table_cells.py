"""What one cell of a convener's table means."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from pyhf_gvm.errors import InputError
from pyhf_gvm.files.numbers import Notation, is_nothing, is_number, tidied

LessThan = Literal["zero", "bound"] | None

_CORRELATIONS = {
    **dict.fromkeys(("uncorrelated", "diagonal", "no"), 0),
    **dict.fromkeys(("correlated", "fully correlated", "full", "ones", "yes"), 1),
}
_ANSWERS = {
    **dict.fromkeys(("yes", "y", "true", "1", "x"), True),
    **dict.fromkeys(("no", "n", "false", "0"), False),
}
_SIZE = r"[0-9.,]+(?:e[-+]?[0-9]+)? ?%?"
_TWO_SIGNED = re.compile(rf"([-+]) ?({_SIZE})[ /]*(?<![0-9]e)([-+]) ?({_SIZE})")


@dataclass(frozen=True)
class CellReader:
    """Reads cells in one file's notation."""

    notation: Notation
    less_than: LessThan

    def value(self, cell: str) -> float:
        """A measured value. A percent sign on it would leave the unit of its errors open."""
        if "%" in cell:
            raise InputError(f'"{cell}" has a percent sign. Write the values and their errors without it.')
        return self.notation.number(cell)

    def shift(self, cell: str, value: float) -> float | dict[str, float]:
        """A signed shift, or the up and down variations. A percentage is of the measured value."""
        text = tidied(cell)
        if is_nothing(text):
            return 0.0
        if bound := re.fullmatch(r"(?:<=?|≤) ?(.*)", text):
            size = self._size(bound[1], value)
            if self.less_than is None:
                raise InputError(
                    f'"{cell}" is a bound, not a number. Write 0 or {bound[1]}, or choose for all such cells '
                    "with less_than (--less-than): zero or bound."
                )
            return size if self.less_than == "bound" else 0.0
        if pair := _TWO_SIGNED.fullmatch(text):
            return {"up": self._size(pair[1] + pair[2], value), "down": self._size(pair[3] + pair[4], value)}
        text = re.sub(r"^(?:∓|-/\+) ?", "-", re.sub(r"^(?:±|\+/?-) ?", "", text))
        return self._size(text if is_number(text) else cell, value)

    def _size(self, cell: str, value: float) -> float:
        return self.notation.number(cell) * (value if "%" in cell else 1)

    def setting(self, column: str, cell: str) -> Any:
        """An entry of a column that is not a measurement."""
        word = tidied(cell)
        if column in ("independent", "statistical", "relative"):
            answers = _ANSWERS | {column: True} | ({"dependent": False} if column == "independent" else {})
            if word not in answers:
                raise InputError(f'"{cell}" is neither yes nor no.')
            return answers[word]
        if column == "correlation":
            if word in _CORRELATIONS:
                return _CORRELATIONS[word]
            return self.notation.number(cell) if is_number(cell) else cell
        return cell if column in ("group", "description") else self.notation.number(cell)
