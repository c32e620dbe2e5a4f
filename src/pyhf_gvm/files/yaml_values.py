"""Build plain data from YAML's events.

PyYAML's own loader reads `1e-3` as text, `no` as false and `010` as 8, keeps the last of two equal keys,
and sets no limit on nesting or on what aliases expand to.
"""

import math
import re
from collections.abc import Iterator
from typing import Any

import yaml

from pyhf_gvm.errors import InputError

MAX_VALUES = 5_000_000

_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# What these keys hold is a name even if it looks like a number, so that 1.10 is not 1.1.
_NAME_KEYS = frozenset({"name", "label", "observable", "group", "poi", "unit", "sample", "description"})
# The keys inside these are the user's own names, so "sample" there is not our key.
_KEYED_BY_NAME = frozenset({"epsilon", "design", "structure"})
# HEPData's first and last bins can be open.
_BIN_EDGES = frozenset({"low", "high"})
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?|[-+]?\.(?:inf|nan)")
_STANDARD_TAGS = {f"tag:yaml.org,2002:{kind}" for kind in ("str", "int", "float", "bool", "map", "seq")}


def parse_yaml(text: str, max_depth: int) -> Any:
    """The one document in the text."""
    # Every value follows one of these marks. Counting them takes no time, where parsing takes seconds.
    if sum(map(text.count, (",", "[", ":", "- ", "-\n", "-\r"))) > MAX_VALUES:
        raise InputError(f"it has over {MAX_VALUES:,} values, the limit for YAML. Write it as JSON.")
    try:
        return _Builder(yaml.parse(text, Loader=_PARSER), max_depth).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"line {mark.line + 1}, column {mark.column + 1}" if mark else "it"
        source = text.splitlines()[mark.line : mark.line + 1] if mark else []
        hint = ""
        if "alias" in (error.context or ""):
            hint = ' Put a pattern that starts with * in quotes, as in "*".'
        elif source and "\t" in source[0]:
            hint = " Indent with spaces, not tabs."
        raise InputError(f"{place} is not valid YAML: {error.problem}.{hint}") from None
    except yaml.YAMLError as error:
        raise InputError(f"it is not valid YAML: {str(error).splitlines()[0]}.") from None


def _refusal(event: Any, cause: str) -> InputError:
    return InputError(f"line {event.start_mark.line + 1}: {cause}")


class _Builder:
    def __init__(self, events: Iterator[Any], max_depth: int) -> None:
        self.events = events
        self.max_depth = max_depth
        self.count = 0
        self.deepest = 0
        self.anchors: dict[str, tuple[Any, int, int]] = {}
        """Each anchor's value, how many values it holds, and its height."""

    def document(self) -> Any:
        documents: list[Any] = []
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                if (value := self.value(next(self.events), 0, "")) is not None:
                    documents.append(value)
                if len(documents) > 1:
                    raise _refusal(event, "a second document starts here. Keep one in each file.")
        if not documents:
            raise InputError("it is empty.")
        return documents[0]

    def value(self, event: Any, depth: int, key: str, is_users_key: bool = False) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                cause = f"*{event.anchor} refers to no earlier anchor. If it is a pattern, put it in quotes."
                raise _refusal(event, cause)
            value, count, height = self.anchors[event.anchor]
            self.admit(event, count, depth + height)
            return value
        if event.tag is not None and event.tag not in _STANDARD_TAGS:
            raise _refusal(event, f"the tag {event.tag} is not supported. Write plain values.")
        count_before = self.count
        deepest_before = self.deepest
        self.deepest = 0
        if isinstance(event, yaml.ScalarEvent):
            self.admit(event, 1, depth)
            value = _scalar(event, key, is_users_key)
        else:
            self.admit(event, 1, depth + 1)
            if isinstance(event, yaml.SequenceStartEvent):
                value = self.sequence(depth + 1, key, is_users_key)
            else:
                value = self.mapping(depth + 1, is_users_key if key == "<<" else key in _KEYED_BY_NAME)
        if event.anchor is not None:
            self.anchors[event.anchor] = (value, self.count - count_before, self.deepest - depth)
        self.deepest = max(self.deepest, deepest_before)
        return value

    def admit(self, event: Any, count: int, depth: int) -> None:
        self.count += count
        self.deepest = max(self.deepest, depth)
        if depth > self.max_depth:
            raise _refusal(event, f"values are nested more than {self.max_depth} deep, which is the limit.")
        if self.count > MAX_VALUES:
            raise _refusal(event, f"with aliases expanded there are over {MAX_VALUES:,} values, the limit.")

    def sequence(self, depth: int, key: str, is_users_key: bool) -> list[Any]:
        items = []
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            items.append(self.value(event, depth, key, is_users_key))
        return items

    def mapping(self, depth: int, has_users_keys: bool) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise _refusal(event, "a key must be plain text. If it is a pattern, put it in quotes.")
            key = event.value
            if key in own:
                raise _refusal(event, f'the key "{key}" is given twice. Keep one.')
            value = self.value(next(self.events), depth, key, has_users_keys)
            if key != "<<" or event.style:
                own[key] = value
                continue
            for base in value if isinstance(value, list) else [value]:
                if not isinstance(base, dict):
                    raise _refusal(event, "<< merges mappings only.")
                merged = base | merged
        return merged | own if merged else own


def _scalar(event: Any, key: str, is_users_key: bool) -> Any:
    text: str = event.value
    is_text = event.tag.endswith(":str") if event.tag else bool(event.style)
    if is_text or (key in _NAME_KEYS and not is_users_key and text):
        return text
    word = text.lower().replace("−", "-")
    if word in _WORDS:
        return _WORDS[word]
    if not _NUMBER.fullmatch(word):
        return text
    if word.endswith("inf") and key in _BIN_EDGES and not is_users_key:
        return word.replace(".", "")
    if word.endswith(("inf", "nan")) or not math.isfinite(number := float(word)):
        raise _refusal(event, f'{text[:20]} in "{key}" is not a finite number. Give a number.')
    return int(word) if word.lstrip("+-").isdigit() and len(word) < 20 else number
