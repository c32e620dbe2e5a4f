"""Pass sound data quickly, with jsonschema-rs, so that slower code sees only what may be wrong."""

from collections.abc import Callable, Mapping
from typing import Any

from jsonschema_rs import Draft7Validator

Screen = Callable[[Any], bool]
"""True means that the data satisfy a schema. False means only that they need a closer look."""

# To jsonschema-rs, 10**400 is a number. It compares with a 64-bit integer 15 times faster than with a float.
_ORDINARY_SIZE = {"minimum": -(2**63), "maximum": 2**63 - 1}


def screen_for(schema: Mapping[str, Any] | bool) -> Screen:
    """The screen of a schema that refers to no other file. Its numbers must also fit in a float."""
    validator = Draft7Validator(_with_bounded_numbers(schema), offline=True)

    def screen(value: Any) -> bool:
        try:
            return validator.is_valid(value)
        except ValueError:  # a type that it does not know, such as NumPy's float
            return False

    return screen


def _with_bounded_numbers(node: Any) -> Any:
    if isinstance(node, list):
        return [_with_bounded_numbers(item) for item in node]
    if not isinstance(node, dict):
        return node
    bounded = {key: _with_bounded_numbers(value) for key, value in node.items()}
    kind = node.get("type")
    allows_numbers = kind == "number" or (isinstance(kind, list) and "number" in kind)
    return _ORDINARY_SIZE | bounded if allows_numbers else bounded
