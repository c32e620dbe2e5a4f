"""An HTML page of text, tables and figures, which needs no other file and runs no script."""

import base64
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape
from typing import Any

from pyhf_gvm.errors import GVMError
from pyhf_gvm.presentation.plot.canvas import image
from pyhf_gvm.results.table import Table

_LONG_TABLE = 16
_PIXELS_PER_INCH = 90
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: white;
       max-width: 66rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word; }
h1 { font-size: 1.7rem; }
h2 { font-size: 1.25rem; margin-top: 2.2rem; border-bottom: 1px solid #ccc; }
p, li { max-width: 50rem; }
img { display: block; max-width: 100%; margin: 1rem 0; }
.cards { display: flex; flex-wrap: wrap; gap: 1rem; margin: 1rem 0; }
.cards div { border-left: 4px solid #0072b2; background: #f4f6f8; padding: 0.6rem 1.2rem; }
.cards div + div { border-color: #d55e00; }
.cards b { display: block; font-size: 1.35rem; }
.gvm-table { overflow-x: auto; margin: 1rem 0; }
.gvm-table p { font-size: 0.85rem; color: #555; margin: 0.3rem 0; }
table { border-collapse: collapse; font-size: 0.9rem; font-variant-numeric: tabular-nums; }
caption { text-align: left; font-weight: 600; padding-bottom: 0.3rem; }
th, td { padding: 0.15rem 0.7rem; }
td { white-space: nowrap; }
th { border-bottom: 1px solid #888; }
tbody tr:nth-child(even) { background: #f4f6f8; }
summary { cursor: pointer; color: #0072b2; margin: 0.4rem 0; }
details { overflow-x: auto; }
details img { max-width: none; }
details > .gvm-table caption { display: none; }
.missing { background: #fff4e0; padding: 0.5rem 1rem; }
pre { font-size: 0.8rem; white-space: pre-wrap; }
"""


class Page:
    """Collects a report. Every method takes plain text and escapes it."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._parts = [f"<h1>{escape(title)}</h1>"]

    @contextmanager
    def section(self, heading: str) -> Iterator[None]:
        """A part of the page. If it cannot be computed it says why, and the rest is still made."""
        self._parts.append(f"<h2>{escape(heading)}</h2>")
        try:
            yield
        except GVMError as error:
            logging.getLogger(__name__).warning('The section "%s" is incomplete: %s', heading, error)
            self.warning(f"Not computed: {error}")

    def text(self, text: str) -> None:
        self._parts.append(f"<p>{escape(text)}</p>")

    def warning(self, text: str) -> None:
        self._parts.append(f'<p class="missing">{escape(text)}</p>')

    def bullets(self, items: Sequence[str]) -> None:
        self._parts.append("<ul>" + "".join(f"<li>{escape(item)}</li>" for item in items) + "</ul>")

    def cards(self, results: Mapping[str, str]) -> None:
        """Headline results, side by side."""
        cards = (f"<div>{escape(label)}<b>{escape(result)}</b></div>" for label, result in results.items())
        self._parts.append(f'<div class="cards">{"".join(cards)}</div>')

    def tables(self, tables: Sequence[Table], *, folded: bool = False, under: str | None = None) -> None:
        """Long tables start folded. Those `under` one heading are folded together."""
        if under:
            self._fold(
                f"{under} (tables)", f'<div class="several">{"".join(table.html() for table in tables)}</div>'
            )
            return
        for table in tables:
            if folded or len(table.rows) > _LONG_TABLE:
                self._fold(f"{table.title} (table)", table.html())
            else:
                self._parts.append(table.html())

    def figure(self, figure: Any, description: str, *, folded: bool = False) -> None:
        """A folded figure keeps its full size, and scrolls."""
        encoded = base64.b64encode(image(figure, "svg")).decode()
        width = round(_PIXELS_PER_INCH * figure.get_figwidth())
        source = f"data:image/svg+xml;base64,{encoded}"
        markup = f'<img alt="{escape(description)}" width="{width}" src="{source}">'
        if folded:
            self._fold(description, markup)
        else:
            self._parts.append(markup)

    def provenance(self, record: Mapping[str, Any]) -> None:
        self._parts.append("<h2>How this was made</h2>")
        text = json.dumps(record, indent=2, ensure_ascii=False)
        self._fold("Inputs, settings and versions", f"<pre>{escape(text)}</pre>")

    def html(self) -> str:
        head = (
            '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
            f"<title>{escape(self._title)}</title><style>{_STYLE}</style>"
        )
        body = "\n".join(self._parts)
        return f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head>\n<body>\n{body}\n</body></html>\n'

    def _fold(self, summary: str, markup: str) -> None:
        self._parts.append(f"<details><summary>{escape(summary)}</summary>{markup}</details>")
