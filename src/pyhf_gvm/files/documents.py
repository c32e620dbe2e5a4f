"""Read JSON and YAML into plain data with text keys and finite numbers."""

import json
import math
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.files.reading import MEGABYTE, FilePath, as_text, display_name, read_bytes, require_size

MAX_JSON_MEGABYTES = 500
MAX_YAML_MEGABYTES = 30
MAX_DEPTH = 64
DOCUMENT_SUFFIXES = (".json", ".yaml", ".yml")

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_NUMBER_SHAPES = bytes.maketrans(b"123456789E", b"000000000e")


def read_document(path: FilePath) -> Any:
    """The data in a JSON or YAML file, or on standard input for "-"."""
    suffix = Path(path).suffix.lower()
    with naming(display_name(path)):
        if suffix in (".yaml", ".yml"):
            content = read_bytes(path, MAX_YAML_MEGABYTES, "YAML")
        else:
            content = read_bytes(path, MAX_JSON_MEGABYTES, "JSON")
        if re.fullmatch(rb"(?:\xef\xbb\xbf)?\s*", content):
            raise InputError("it is empty.")
        opens_as_json = re.match(rb"(?:\xef\xbb\xbf)?\s*[\[{]", content)
        if suffix == ".json" or (suffix not in DOCUMENT_SUFFIXES and opens_as_json):
            return _parse_json(content)
        require_size(len(content), MAX_YAML_MEGABYTES, "YAML")
        from pyhf_gvm.files.yaml_values import parse_yaml

        return parse_yaml(as_text(content), MAX_DEPTH)


def _parse_json(content: bytes) -> Any:
    text = as_text(content)
    if _deeper_than(content, MAX_DEPTH):
        raise InputError(f"lists and objects are nested more than {MAX_DEPTH} deep, which is the limit.")
    # Checking each number would triple the time, so do it only if one is long enough to overflow.
    shapes = content.translate(_NUMBER_SHAPES, b"+")
    may_overflow = b"0e000" in shapes or b"0" * 200 in shapes
    del shapes
    try:
        return json.loads(
            text,
            object_pairs_hook=_unique_keys,
            parse_constant=_finite,
            parse_float=_finite if may_overflow else None,
            parse_int=_finite_integer if may_overflow else None,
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


def _deeper_than(content: bytes, limit: int) -> bool:
    """Count the brackets outside strings, without parsing."""
    if b"\\" in content:
        content = content.replace(b"\\\\", b"").replace(b'\\"', b"")
    depth, in_string = 0, False
    for start in range(0, len(content), MEGABYTE):
        marks = np.frombuffer(content[start : start + MEGABYTE].translate(None, _NOT_STRUCTURE), np.uint8)
        if not len(marks):
            continue
        is_quote = marks == ord('"')
        quoted = np.logical_xor.accumulate(is_quote) ^ in_string
        brackets = marks[~(quoted | is_quote)]
        depths = depth + np.cumsum(np.where((brackets == ord("[")) | (brackets == ord("{")), 1, -1))
        if (depths > limit).any():
            return True
        depth, in_string = depths[-1] if len(depths) else depth, quoted[-1]
    return False
