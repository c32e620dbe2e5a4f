"""Pass valid data quickly, so that jsonschema sees only what may be wrong.

jsonschema takes seconds on a published workspace, and a tenth of one to import. A *screen* is built from
the same schema and says True only for data that satisfy it. With a keyword unknown here it says False.
"""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

Screen = Callable[[Any], bool]

_NUMBER_TYPES = {int, float}
_LARGEST = 1.7976931348623157e308
_OBJECT_KEYWORDS = {"type", "properties", "required", "additionalProperties", "minProperties"}
_ARRAY_KEYWORDS = {"type", "items", "minItems", "maxItems"}
_SIMPLE_TYPES = {"string": str, "boolean": bool, "null": type(None), "integer": int}
_ASSERTING = {
    *_OBJECT_KEYWORDS,
    *_ARRAY_KEYWORDS,
    *("const", "enum", "anyOf", "oneOf", "allOf", "not", "if", "then", "else", "pattern", "minLength"),
    *("maxLength", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("uniqueItems", "contains", "additionalItems", "maxProperties", "patternProperties"),
    *("propertyNames", "dependencies"),
}


def is_number(value: Any) -> bool:
    """JSON has no NaN or infinity, and true is not 1."""
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= _LARGEST


def screen_for(schema: Mapping[str, Any] | bool) -> Screen:
    """The screen of a schema that has no references."""
    if isinstance(schema, bool):
        return lambda _: schema
    keywords, kind = schema.keys() & _ASSERTING, schema.get("type")
    if not keywords:
        return lambda _: True
    if keywords == {"anyOf"}:
        return _any_of(schema["anyOf"])
    if isinstance(kind, list):
        return _any_of([{**schema, "type": each} for each in kind])
    if keywords in ({"const"}, {"enum"}):
        allowed = schema["enum"] if "enum" in schema else [schema["const"]]
        return lambda value: type(value) is str and value in allowed
    if kind == "object" and keywords <= _OBJECT_KEYWORDS:
        return _object(schema)
    if kind == "array" and keywords <= _ARRAY_KEYWORDS and not isinstance(schema.get("items"), list):
        return _array(schema)
    # Keywords for lists say nothing about a number. pyhf's schema for bounds has some.
    if kind in ("number", "integer") and keywords - _ARRAY_KEYWORDS <= {"minimum", "maximum"}:
        low, high = schema.get("minimum", -_LARGEST), schema.get("maximum", _LARGEST)
        types = _NUMBER_TYPES if kind == "number" else {int}
        return lambda value: type(value) in types and low <= value <= high
    if kind in _SIMPLE_TYPES and keywords == {"type"}:
        simple = _SIMPLE_TYPES[kind]
        return lambda value: type(value) is simple
    if kind == "string" and keywords <= {"type", "pattern", "minLength"}:
        search, shortest = re.compile(schema.get("pattern", "")).search, schema.get("minLength", 0)
        return lambda value: type(value) is str and len(value) >= shortest and search(value) is not None
    return lambda _: False


def _any_of(options: list[Mapping[str, Any]]) -> Screen:
    screens = [screen_for(option) for option in options]
    tags = [option.get("properties", {}).get("type", {}).get("const") for option in options]
    if not all(tags):
        return lambda value: any(screen(value) for screen in screens)
    by_tag = dict(zip(tags, screens, strict=True))

    def dispatched(value: Any) -> bool:
        try:
            screen = by_tag[value["type"]]
        except (LookupError, TypeError):
            return False
        return screen(value)

    return dispatched


def _object(schema: Mapping[str, Any]) -> Screen:
    screens = {key: screen_for(each) for key, each in schema.get("properties", {}).items()}
    others = screen_for(schema.get("additionalProperties", True))
    required, fewest = set(schema.get("required", ())), schema.get("minProperties", 0)

    def screen(value: Any) -> bool:
        if not isinstance(value, dict) or len(value) < fewest or not required <= value.keys():
            return False
        for key, item in value.items():  # noqa: SIM110  (a loop is twice as fast)
            if not screens.get(key, others)(item):
                return False
        return True

    return screen


def _array(schema: Mapping[str, Any]) -> Screen:
    items = schema.get("items", True)
    fewest, most = schema.get("minItems", 0), schema.get("maxItems", math.inf)
    if items == {"type": "number"}:
        return lambda value: type(value) is list and fewest <= len(value) <= most and _all_numbers(value)
    each = screen_for(items)
    return lambda value: type(value) is list and fewest <= len(value) <= most and all(map(each, value))


def _all_numbers(values: list[Any]) -> bool:
    try:
        return _NUMBER_TYPES.issuperset(map(type, values)) and math.isfinite(sum(values, 0.0))
    except OverflowError:
        return False
