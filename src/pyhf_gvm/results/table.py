"""A table for people, and its forms: text, Markdown, LaTeX, CSV and HTML. Names stay text in each."""

import csv
import html
import io
import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from pyhf_gvm.errors import InputError
from pyhf_gvm.results.pieces import piece_around

TABLE_FORMATS = ("text", "markdown", "latex", "csv", "html")

_GREEK = (
    *("alpha", "beta", "gamma", "delta", "varepsilon", "zeta", "eta", "theta", "iota", "kappa", "lambda"),
    *("mu", "nu", "xi", "pi", "rho", "sigma", "tau", "upsilon", "phi", "chi", "psi", "omega"),
)
_CAPITAL_GREEK = ("Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Upsilon", "Phi", "Psi", "Omega")
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: f"${character}$" for character in "<>|"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}", "−": "$-$", "–": "--", "±": r"$\pm$", "×": r"$\times$"}
    | {"²": "$^2$", "√": r"$\surd$", "ŝ": r"$\hat{s}$", "∞": r"$\infty$", "…": r"\dots{}", "→": r"$\to$"}
    | {"≈": r"$\approx$", "≤": r"$\leq$", "≥": r"$\geq$", "∪": r"$\cup$"}
    | {letter: f"$\\{name}$" for letter, name in zip("αβγδεζηθικλμνξπρστυφχψω", _GREEK, strict=True)}
    | {letter: f"$\\{name}$" for letter, name in zip("ΓΔΘΛΞΠΣΥΦΨΩ", _CAPITAL_GREEK, strict=True)}
)


@dataclass(frozen=True)
class Rounded:
    """A number shown to the third digit of `error`. CSV keeps all of it.

    However large the error, the number keeps three digits of its own, down to the second decimal place.
    """

    value: float
    error: float
    beside: float = 0.0
    """The value that this number is an error of, so that both are written in one notation."""
    rounding: str | None = None
    """With "pdg", it is shown to the one or two digits of `error` that PDG's rule keeps."""

    def __str__(self) -> str:
        if not (0 < self.error < math.inf and math.isfinite(self.value)):
            return f"{self.value:.6g}"
        first = math.floor(math.log10(abs(self.value))) if self.value else -math.inf
        last = int(min(math.floor(math.log10(self.error)) - 2, max(first - 2, -2)))
        last = _last_by_pdgs_rule(self.error) if self.rounding == "pdg" else last
        # An exponent shortens only a number that starts with many zeros, not 137.035999187.
        is_ordinary = max(abs(self.value), abs(self.beside)) >= 1e-3
        if (-16 if is_ordinary else -8) <= last <= 4:
            return f"{round(self.value, -last) + 0.0:.{max(-last, 0)}f}"
        return f"{self.value:.{int(min(max(first - last, 0 if self.rounding else 2), 16))}e}"


def _last_by_pdgs_rule(error: float) -> int:
    """The last digit's power of ten. 0.354 becomes 0.35, 0.355 becomes 0.4, and 0.95 becomes 1.0."""
    digits, exponent = f"{error:.2e}".split("e")
    return int(exponent) - (float(digits) < 3.55)


def with_error(value: float, error: float) -> tuple[Rounded, Rounded]:
    """A value and its error, to the same digit unless the error dwarfs the value."""
    return Rounded(value, error), Rounded(error, error, value)


def plus_minus(value: float, error: float, rounding: str | None = None) -> str:
    return with_sides(value, error, error, error, rounding)


def with_sides(value: float, down: float, up: float, error: float, rounding: str | None = None) -> str:
    """All three to the digits that `error` sets."""
    centre, above, below = (str(Rounded(x, error, value, rounding)) for x in (value, up, down))
    return f"{centre} ± {above}" if above == below else f"{centre} +{above} −{below}"


def stated(name: str, value: float, error: float) -> str:
    return f"{name} = {plus_minus(value, error)}"


def up_and_down(up: float, down: float) -> str:
    return "+{} −{}".format(*(Rounded(side, (up + down) / 2) for side in (up, down)))


def with_interval(value: float, pieces: Sequence[tuple[float, float]], rounding: str | None = None) -> str:
    """A value and its distances to the ends of the piece that holds it."""
    low, high = piece_around(value, pieces)
    text = with_sides(value, value - low, high - value, (high - low) / 2, rounding)
    return text + (f" (1 of {len(pieces)} pieces)" if len(pieces) > 1 else "")


Cell = str | int | float | Rounded | None


@dataclass(frozen=True)
class Table:
    """One table of a result, which can be written in several forms.

    A float shows four digits, and a value with an error shows the digits that the error warrants. Names stay
    plain text in every form.

    Parameters
    ----------
    title : str
        Its caption.
    columns : list of str
        The headings.
    rows : list of list
        The cells, row by row. None is a blank.
    notes : list of str
        Sentences to go under it.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> print(gvm.results.Table("Masses", ["name", "GeV"], [["top", 172.52]]))
    Masses
    name    GeV
    ----  -----
    top   172.5
    """

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()

    def text(self) -> str:
        """Write the table for a terminal.

        Returns
        -------
        str
            Aligned columns, between the title and the notes.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> table = gvm.results.Table("Masses", ["name", "GeV"], [["top", 172.52]])
        >>> print(table.text())
        Masses
        name    GeV
        ----  -----
        top   172.5
        """
        header, *body = self._aligned(self._shown())
        rule = ["-" * len(cell) for cell in header]
        lines = ["  ".join(row).rstrip() for row in (header, rule, *body)]
        return "\n".join([*filter(None, [printable(self.title)]), *lines, *map(printable, self.notes)])

    def markdown(self) -> str:
        """Write the table in Markdown.

        Returns
        -------
        str
            A pipe table, between the title and the notes.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> table = gvm.results.Table("Masses", ["name", "GeV"], [["top", 172.52]])
        >>> print(table.markdown().splitlines()[-1])
        | top  | 172.5 |
        """
        header, *body = self._aligned([[_markdown(cell) for cell in row] for row in self._shown()])
        rule = [
            "-" * max(len(cell) - 1, 2) + (":" if numeric else "-")
            for cell, numeric in zip(header, self._numeric(), strict=True)
        ]
        grid = "\n".join("| " + " | ".join(row) + " |" for row in (header, rule, *body))
        title = [f"**{_markdown(self.title)}**"] if self.title else []
        return "\n\n".join([*title, grid, *map(_markdown, self.notes)])

    def latex(self) -> str:
        r"""Write the table in LaTeX.

        Returns
        -------
        str
            A ``table`` environment that needs no package. The caption holds the title and the notes.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> table = gvm.results.Table("Masses", ["name", "GeV"], [["top", 172.52]])
        >>> print(table.latex())
        \begin{table}
        \centering
        \caption{Masses.}
        \begin{tabular}{lr}
        \hline
        name & GeV \\
        \hline
        top & 172.5 \\
        \hline
        \end{tabular}
        \end{table}
        """
        header, *body = (" & ".join(map(_latex, row)) + r" \\" for row in self._shown())
        alignment = "".join("r" if numeric else "l" for numeric in self._numeric())
        caption = (
            " ".join([self.title.rstrip(".") + ".", *self.notes]) if self.title else " ".join(self.notes)
        )
        return "\n".join(
            [
                r"\begin{table}",
                r"\centering",
                *([rf"\caption{{{_latex(caption)}}}"] if caption else []),
                rf"\begin{{tabular}}{{{alignment}}}",
                *(r"\hline", header, r"\hline", *body, r"\hline"),
                r"\end{tabular}",
                r"\end{table}",
            ]
        )

    def csv(self) -> str:
        """Write the table as CSV, with every digit.

        A name that a spreadsheet would run as a formula gets a leading apostrophe.

        Returns
        -------
        str
            The header and the rows, without the title and the notes.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> table = gvm.results.Table("Masses", ["name", "GeV"], [["top", 172.52]])
        >>> print(table.csv())
        name,GeV
        top,172.52
        """
        return _csv([self.columns, *self.rows])

    def html(self) -> str:
        """Write the table in HTML.

        Returns
        -------
        str
            A ``div`` that holds the table and the notes.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> table = gvm.results.Table("Masses", ["name", "GeV"], [["top", 172.52]])
        >>> "<caption>Masses</caption>" in table.html()
        True
        """
        sides = ["right" if numeric else "left" for numeric in self._numeric()]

        def line(tag: str, row: list[str]) -> str:
            pairs = zip(row, sides, strict=True)
            cells = (f'<{tag} style="text-align:{side}">{html.escape(cell)}</{tag}>' for cell, side in pairs)
            return f"<tr>{''.join(cells)}</tr>\n"

        header, *body = self._shown()
        caption = f"<caption>{html.escape(self.title)}</caption>" if self.title else ""
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)
        # The classes keep a notebook's MathJax away from names that hold a dollar sign.
        return (
            f'<div class="gvm-table tex2jax_ignore mathjax_ignore"><table>{caption}\n'
            f"<thead>{line('th', header)}</thead>\n"
            f"<tbody>{''.join(line('td', row) for row in body)}</tbody></table>{notes}</div>"
        )

    __str__ = text
    _repr_html_ = html

    def _shown(self) -> list[list[str]]:
        return [[_show(cell) for cell in row] for row in (self.columns, *self.rows)]

    def _numeric(self) -> list[bool]:
        return [
            any(not isinstance(row[column], str | bool | None) for row in self.rows)
            for column in range(len(self.columns))
        ]

    def _aligned(self, rows: list[list[str]]) -> list[list[str]]:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        pads = [str.rjust if numeric else str.ljust for numeric in self._numeric()]
        return [
            [pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)] for row in rows
        ]


class Paragraph(Table):
    """Running text among tables. It has only a title and notes."""

    def text(self) -> str:
        lines = (textwrap.fill(printable(note), 110, break_on_hyphens=False) for note in self.notes)
        return "\n".join([self.title, *lines])

    def markdown(self) -> str:
        return "\n\n".join([f"**{self.title}**", *map(_markdown, self.notes)])

    def latex(self) -> str:
        return "\n".join([rf"\paragraph{{{self.title}}}", *map(_latex, self.notes)])

    def csv(self) -> str:
        return _csv([[note] for note in self.notes])

    __str__ = text


def render(tables: Sequence[Table], table_format: str = "text") -> str:
    """Tables one after another, ending in a new line. In CSV each of several comes under its title."""
    if table_format not in TABLE_FORMATS:
        raise InputError(
            f'there is no table format "{table_format}". Choose from {", ".join(TABLE_FORMATS)}.'
        )
    parts = [getattr(table, table_format)() for table in tables]
    if table_format == "csv" and len(tables) > 1:
        parts = [f"{_csv([[table.title]])}\n{part}" for table, part in zip(tables, parts, strict=True)]
    return "\n\n".join(parts) + "\n"


class Tabulated:
    """A result that prints as tables, in a terminal and in a notebook."""

    def tables(self) -> list[Table]:
        """The result for people to read."""
        raise NotImplementedError

    def __str__(self) -> str:
        return render(self.tables()).rstrip()

    def _repr_html_(self) -> str:
        return render(self.tables(), "html")

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def _show(cell: Cell) -> str:
    if cell is None:
        return ""
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, str | Integral | Rounded):
        return printable(str(cell))
    return f"{cell:.0f}" if 1e4 <= abs(cell) < 1e7 else f"{cell + 0.0:.4g}"


def printable(text: str) -> str:
    """Line breaks and terminal codes in a name are shown, not obeyed."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _markdown(text: str) -> str:
    # An underscore inside a word is already plain text.
    return re.sub(r"[\\`*\[\]<>|$&~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def _latex(text: str) -> str:
    escaped = printable(text).translate(_LATEX)
    return re.sub(r"^-(?=\d)", "$-$", escaped).replace("$$", "${}$")


def _csv(rows: Sequence[Sequence[Cell]]) -> str:
    def stored(cell: Cell) -> Any:
        if isinstance(cell, str):
            # A spreadsheet would run these as formulas.
            is_formula = cell.lstrip().startswith(("=", "+", "-", "@"))
            return ("'" if is_formula else "") + printable(cell)
        return cell.value if isinstance(cell, Rounded) else cell

    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerows([stored(cell) for cell in row] for row in rows)
    return stream.getvalue().removesuffix("\n")
