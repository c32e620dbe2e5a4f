"""Numbers as people type them into tables."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from pyhf_gvm.errors import InputError

_TYPOGRAPHY = str.maketrans(dict.fromkeys("−–—‐‑‒", "-") | dict.fromkeys("\u00a0\u202f\u2009", " "))
_NOTHING = frozenset({"", "-", "--", "---", "n/a", "n.a.", "none"})
_DECIMAL = re.compile(r"[-+]?(?:[0-9]+(?:[.,][0-9]*(?<!,))?|[.,][0-9]+)(?:e[-+]?[0-9]+)?")
# One mark with three digits after it: a decimal, or thousands?
_AMBIGUOUS = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}([,.' ])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)[.,][0-9]+)?")
# A number that goes on with its errors, a power of ten or a unit.
_QUANTITY = re.compile(
    r"[$(]* ?[-+]?[0-9]+(?:[.,][0-9]+(?: [0-9]{1,3})*)?(?:e[-+]?[0-9]+)? ?"
    r"(?:(?:[±×^_]|\\pm|\+/?-|\([0-9]|\+[0-9.,]+[ /]*-|x ?10)[^\t;]*| [a-zμµ][^\s,;]*)"
)


def tidied(cell: str) -> str:
    """Lower case, with plain dashes and spaces."""
    return (cell if cell.isascii() else cell.translate(_TYPOGRAPHY)).strip().lower()


def is_nothing(cell: str) -> bool:
    """Whether a cell is empty, or says "none" with a dash or a word."""
    return tidied(cell) in _NOTHING


def is_number(cell: str) -> bool:
    """Whether a cell is a number in some notation."""
    if _DECIMAL.fullmatch(cell):
        return True
    text = tidied(cell).removesuffix("%").rstrip()
    return bool(_DECIMAL.fullmatch(text) or _GROUPED.fullmatch(text))


def is_quantity(cell: str) -> bool:
    """Whether a cell is a number, perhaps with its errors or its unit."""
    return is_number(cell) or bool(_QUANTITY.fullmatch(tidied(cell)))


def are_whole(cells: Iterable[str]) -> bool:
    """Whether they hold only digits, as counts and years do."""
    return all(cell.isdecimal() or is_nothing(cell) for cell in cells)


def are_years_or_arxiv(cells: Iterable[str]) -> bool:
    # A spreadsheet drops the zeros at both ends of the arXiv number 0904.2210.
    pattern = r"(19|20)[0-9]{2}(\.0)?|[0-9]{1,2}(0[1-9]|1[0-2])\.[0-9]{3,5}"
    return all(re.fullmatch(pattern, cell) for cell in cells)


@dataclass(frozen=True)
class Notation:
    """The marks that are certain to be decimal in one file, even in 1,234 or 1.234."""

    decimal_marks: str = "."

    @classmethod
    def of(cls, cells: Iterable[str]) -> Notation:
        """Judge by the cells that can be read one way only."""
        cells = list(cells)

        def shows(mark: str) -> bool:
            texts = (tidied(cell).removesuffix("%") for cell in cells if mark in cell)
            return any(_DECIMAL.fullmatch(text) and not _AMBIGUOUS.fullmatch(text) for text in texts)

        if not shows(","):
            return cls(".")
        return cls("" if shows(".") else ",")

    def number(self, cell: str) -> float:
        """The value of a cell. A percentage is returned as a fraction."""
        text = tidied(cell)
        divisor = 100 if text.endswith("%") else 1
        text = text.removesuffix("%").rstrip()
        if _AMBIGUOUS.fullmatch(text) and text[-4] not in self.decimal_marks:
            whole, part = text[:-4], text[-3:]
            raise InputError(
                f'"{cell}" could be a decimal or {whole}{part}. Write {whole}.{part}0 or {whole}{part}.'
            )
        if not _DECIMAL.fullmatch(text):
            if not (grouped := _GROUPED.fullmatch(text)):
                raise InputError(f'"{cell[:40]}" is not a number.' if text else "a number is missing.")
            text = text.replace(grouped[1], "")
        value = float(text.replace(",", ".")) / divisor
        if not math.isfinite(value):
            raise InputError(f'"{cell[:40]}" is not a finite number.')
        return value
