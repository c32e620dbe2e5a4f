"""Build plain data from JSON.

jiter reads a sound file. Python's own parser, which is slower, reads a doubtful one and names its fault.
"""

import json
import math
import re
from codecs import BOM_UTF8
from collections import Counter
from typing import Any

import jiter
import numpy as np

from pyhf_gvm.errors import InputError
from pyhf_gvm.files.reading import MEGABYTE, as_text
from pyhf_gvm.files.screens import screen_for

MAX_MEMORY_MEGABYTES = 2000

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}",:'))
_CHANGE_OF_DEPTH, _BYTES = np.zeros(256, np.int8), np.zeros(256, np.int64)
_CHANGE_OF_DEPTH[list(b"[{]}")] = 1, 1, -1, -1
# What Python needs for a number and its place, a list, a mapping, and half a string, and a key.
_BYTES[list(b',[{":')] = 40, 80, 130, 15, 40
_has_only_finite_numbers = screen_for(
    {
        "type": ["array", "boolean", "null", "number", "object", "string"],
        "items": {"$ref": "#"},
        "additionalProperties": {"$ref": "#"},
    }
)


def parse_json(content: bytes, max_depth: int, *, check_overflow: bool) -> Any:
    """The document, if it has no repeated key, NaN or infinity. jiter itself reads 1e999 as infinity."""
    _require_within_limits(content, max_depth)
    try:
        document = jiter.from_json(
            content.removeprefix(BOM_UTF8), allow_inf_nan=False, catch_duplicate_keys=True
        )
    except ValueError:
        return _parse_doubtful(as_text(content))
    if check_overflow and not _has_only_finite_numbers(document):
        return _parse_doubtful(as_text(content))
    return document


def _parse_doubtful(text: str) -> Any:
    try:
        return json.loads(
            text,
            object_pairs_hook=_unique_keys,
            parse_constant=_finite,
            parse_float=_finite,
            parse_int=_finite_integer,
        )
    except json.JSONDecodeError as error:
        found = text[error.pos : error.pos + 20].partition("\n")[0].strip()
        place = f"at {found!r}" if found else "at the end of the line"
        raise InputError(
            f"line {error.lineno}, column {error.colno} is not valid JSON: "
            f"{error.msg.removesuffix(' at')} {place}."
        ) from None
    except _NotFinite as error:
        raise InputError(f"{_place_of(str(error), text)} is not a finite number. Give a number.") from None


class _NotFinite(Exception):
    """Holds the number as it was written."""


def _finite(written: str) -> float:
    if not math.isfinite(value := float(written)):
        raise _NotFinite(written)
    return value


def _finite_integer(written: str) -> int:
    _finite(written)
    return int(written)


def _place_of(written: str, text: str) -> str:
    """The number, with its line and the key before it."""
    found = re.search(r"(?:^|[:,\[])\s*" + re.escape(written), text)
    before = text[: found.end()] if found else ""
    key = before.rpartition('":')[0].rpartition('"')[2][:40]
    line = before.count("\n") + 1
    return f"line {line}: {written[:20]}" + (f' in "{key}"' if key else "")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        owner = f' of "{mapping["name"]}"' if isinstance(mapping.get("name"), str) else ""
        raise InputError(f'the key "{key}"{owner} is given twice. Keep one.')
    return mapping


def _require_within_limits(content: bytes, max_depth: int) -> None:
    """From the marks outside strings. No parser takes our limits, and this builds nothing in memory."""
    if b"\\" in content:
        content = content.replace(b"\\\\", b"").replace(b'\\"', b"")
    depth, memory, in_string = 0, 0, False
    for start in range(0, len(content), MEGABYTE):
        marks = np.frombuffer(content[start : start + MEGABYTE].translate(None, _NOT_STRUCTURE), np.uint8)
        if not len(marks):
            continue
        is_quote = marks == ord('"')
        quoted = np.logical_xor.accumulate(is_quote) ^ in_string
        outside = marks[is_quote | ~quoted]
        depths = depth + np.cumsum(_CHANGE_OF_DEPTH[outside], dtype=np.int32)
        if (depths > max_depth).any():
            raise InputError(f"lists and objects are nested more than {max_depth} deep, which is the limit.")
        memory += int(np.bincount(outside, minlength=len(_BYTES)) @ _BYTES)
        if memory > MAX_MEMORY_MEGABYTES * MEGABYTE:
            raise InputError(
                f"its values would take over {MAX_MEMORY_MEGABYTES:,} MB of memory, which is the limit."
            )
        depth = int(depths[-1]) if len(depths) else depth
        in_string = bool(quoted[-1])
