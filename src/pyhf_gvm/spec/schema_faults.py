"""Find where data break a schema, and say so in the words of the file."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from jsonschema import Draft7Validator, ValidationError, validators

from pyhf_gvm.errors import near_misses
from pyhf_gvm.files.screens import Screen, screen_for

_TYPE_WORDS = {
    "array": "a list",
    "boolean": "true or false",
    "integer": "a whole number",
    "null": "null",
    "number": "a finite number",
    "object": "a mapping of keys to values",
    "string": "text",
}
_LIMIT_WORDS = {
    "minimum": "at least",
    "maximum": "at most",
    "exclusiveMinimum": "above",
    "exclusiveMaximum": "below",
}


def first_fault(document: Any, schema: Mapping[str, Any]) -> str | None:
    """A sentence on the first thing that is wrong, if anything is."""
    error = next(_Validator(schema).iter_errors(document), None)
    if error is None:
        return None
    while error.context and (meant := _meant_option(error)):
        error = meant
    return f"{_place(document, list(error.absolute_path))} {_cause(error)}"


def is_number(value: Any) -> bool:
    """JSON has no NaN or infinity, and true is not 1."""
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= sys.float_info.max


@cache
def _screen(schema_text: str) -> Screen:
    return screen_for(json.loads(schema_text))


def _doubtful_items(validator: Any, items: Any, instance: Any, _: Any) -> Iterator[ValidationError]:
    """jsonschema takes seconds on a published workspace, so it sees only the items that fail a screen."""
    if isinstance(instance, list):
        passes = _screen(json.dumps(items))
        for index, item in enumerate(instance):
            if not passes(item):
                for error in validator.descend(item, items, path=index):
                    yield error
                    return


_Validator = validators.extend(
    Draft7Validator,
    {"items": _doubtful_items},
    type_checker=Draft7Validator.TYPE_CHECKER.redefine("number", lambda _, value: is_number(value)),
)


def _rules_out(error: ValidationError) -> bool:
    """Whether the value is of another kind altogether than this option describes."""
    path = list(error.relative_path)
    is_tag = error.validator in ("const", "enum") and path in (["type"], ["op"])
    return is_tag or (not path and error.validator in ("type", "const", "enum"))


def _meant_option(error: ValidationError) -> ValidationError | None:
    options: dict[Any, list[ValidationError]] = {}
    for each in error.context:
        options.setdefault(each.relative_schema_path[0], []).append(each)
    possible = [errors[0] for errors in options.values() if not any(map(_rules_out, errors))]
    return max(possible, key=lambda each: len(each.relative_path), default=None)


def _place(document: Any, path: Sequence[Any]) -> str:
    """As in: channel "SR", sample "signal", entry 2 of "data"."""
    parts: list[str] = []
    for before, step in zip([None, *path], path, strict=False):
        document = document[step]
        if not isinstance(step, int):
            parts.append(f'"{step}"')
        elif isinstance(before, str) and isinstance(document, dict) and isinstance(document.get("name"), str):
            parts[-1] = f'{before.removesuffix("s").replace("_", " ")} "{document["name"]}"'
        elif parts:
            parts[-1] = f"entry {step + 1} of {parts[-1]}"
        else:
            parts.append(f"entry {step + 1}")
    return ", ".join(parts) or "the top level"


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return _TYPE_WORDS["object" if isinstance(value, dict) else "array"]
    text = json.dumps(value, ensure_ascii=False, default=repr)
    return text if len(text) < 50 else text[:47] + "..."


def _allowed(error: ValidationError) -> list[Any]:
    rule: Any = error.validator_value
    return rule if isinstance(rule, list) else [rule]


def _cause(error: ValidationError) -> str:
    value: Any = error.instance
    rule: Any = error.validator_value
    match error.validator:
        case "required" | "additionalProperties":
            return _wrong_keys(value, error.schema)
        case "type" | "const" | "enum":
            return _wrong_kind(value, [error])
        case "anyOf" | "oneOf" if error.context:
            return _wrong_kind(value, [each for each in error.context if _rules_out(each)])
        case "minItems" | "minLength" | "minProperties" if not value:
            return "is empty. Fill it in."
        case "minItems" | "maxItems":
            limit = "at least" if error.validator == "minItems" else "at most"
            return f"has {len(value)} entries, but must have {limit} {rule}."
        case str(keyword) if keyword in _LIMIT_WORDS:
            return f"is {_shown(value)}, but must be {_LIMIT_WORDS[keyword]} {rule}."
    return f"is not allowed: {error.message[-200:]}."


def _wrong_kind(whole: Any, errors: list[ValidationError]) -> str:
    """The errors concern the whole value, or the key that says which kind it is."""
    value = errors[0].instance
    kinds = [_TYPE_WORDS[kind] for each in errors if each.validator == "type" for kind in _allowed(each)]
    choices = [choice for each in errors if each.validator != "type" for choice in _allowed(each)]
    hint = near_misses(value, map(str, choices)) if isinstance(value, str) else ""
    if "text" in kinds and is_number(value):
        hint = " Put it in quotes."
    elif "a finite number" in kinds and isinstance(value, str):
        hint = " Write it without quotes or units, with a decimal point, as in 0.3."
    verb = f'has the "{errors[0].relative_path[0]}"' if errors[0].instance is not whole else "is"
    wanted = " or ".join(dict.fromkeys([*kinds, *map(_shown, choices)]))
    return f"{verb} {_shown(value)}, but must be {wanted}.{hint}"


def _wrong_keys(value: Mapping[str, Any], schema: Any) -> str:
    known = list(schema.get("properties", {}))
    unknown = [key for key in value if key not in known]
    if unknown and schema.get("additionalProperties") is False:
        hint = near_misses(str(unknown[0]), known) or f" The keys are: {', '.join(known)}."
        return f'has the unknown key "{unknown[0]}".{hint}'
    missing = " and no ".join(f'"{key}"' for key in schema["required"] if key not in value)
    return f"has no {missing}. Add it."
