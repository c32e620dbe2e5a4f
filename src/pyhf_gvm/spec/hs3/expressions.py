"""Between HS3's functions and our formulae, in both directions."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.likelihood.tapes import Formula
from pyhf_gvm.spec.formulas import MAX_CHARACTERS, MAX_DEPTH, parse, product, quoted, substituted
from pyhf_gvm.spec.parameter_sets import Json

_ROOT_CONSTANTS = {"PI": "pi", "EULER": repr(math.e)}
_SIGNS = {"add": ("+", 1), "subtract": ("-", 1), "multiply": ("*", 2), "divide": ("/", 2)}
"""With how tightly each binds."""
_TIGHTEST = 3
_ROOT_FUNCTIONS = {"power": "pow", "arcsin": "asin", "arctan": "atan"}


class Functions:
    """Turns a number, a parameter's name or a function's name into one formula of parameters."""

    def __init__(self, functions: Json) -> None:
        self._functions = functions
        self._texts: dict[str, str] = {}
        self._open: list[str] = []

    def text_of(self, value: Any) -> str:
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise InputError(f"{value!r:.40} is neither a number nor a name.")
        if not isinstance(value, str) or re.fullmatch(r"-?[0-9.]+([eE][-+]?[0-9]+)?", value):
            return f"({value})"
        if value not in self._functions:
            return quoted(value)
        if value not in self._texts:
            if value in self._open or len(self._open) > MAX_DEPTH:
                raise InputError(f'function "{value}" refers to itself, or lies more than {MAX_DEPTH} deep.')
            self._open.append(value)
            with naming(f'function "{value}"'):
                self._texts[value] = f"({self._defined(self._functions[value])})"
            self._open.pop()
        return self._texts[value]

    def expanded(self, expression: Any) -> str:
        """ROOT's expression, with the functions that it names written out."""
        if not isinstance(expression, str):
            raise InputError('"expression" must be text.')
        expression = expression.replace("TMath::Pi()", "pi").replace("TMath::E()", "EULER")
        texts = {
            name: _ROOT_CONSTANTS.get(name) or self.text_of(name) for name in parse(expression).parameters
        }
        _require_short(
            sum(len(texts[name]) * expression.count(name) for name in texts if name in self._functions)
        )
        return substituted(expression, texts)

    def _defined(self, function: Json) -> str:
        kind = function["type"]
        if kind in ("generic_function", "generic"):
            return self.expanded(function.get("expression"))
        if kind == "product":
            return product(self._parts(function, "factors"))
        if kind == "sum":
            return "+".join(self._parts(function, "summands"))
        if kind == "polynomial":
            x = self.text_of(function.get("x"))
            coefficients = self._parts(function, "coefficients")
            _require_short(len(x) * len(coefficients))
            return "+".join(
                text + (f"*{x}^{power}" if power > 0 else "") for power, text in enumerate(coefficients)
            )
        raise InputError(
            f'its type "{kind}" is not supported. Those that are: generic_function, product, sum, polynomial.'
        )

    def _parts(self, function: Json, key: str) -> list[str]:
        if not isinstance(function.get(key), list) or not function[key]:
            raise InputError(f'"{key}" must be a list of names or numbers.')
        parts = list(map(self.text_of, function[key]))
        _require_short(sum(map(len, parts)))
        return parts


def _require_short(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise InputError(
            f"written out, the formula has over {MAX_CHARACTERS:,} characters, which is the limit."
        )


def root_number(value: float) -> str:
    """With a point and no exponent: ROOT would divide integers as such, and take the "e" for a name."""
    text = np.format_float_positional(value, trim="0")
    return f"({text})" if text.startswith("-") else text


def root_expression(formula: Formula, names: Mapping[str, str]) -> str:
    """The formula in ROOT's syntax, with these names for its parameters."""
    written = [(names[name], _TIGHTEST) for name in formula.parameters]

    def operand(place: int, least: int) -> str:
        text, binding = written[place]
        return text if binding >= least else f"({text})"

    for operation, left, right, constant in formula.nodes[len(written) :]:
        if operation == "constant":
            written.append((root_number(constant), _TIGHTEST))
        elif operation in _SIGNS:
            sign, binding = _SIGNS[operation]
            written.append((operand(left, binding) + sign + operand(right, binding + 1), binding))
        else:
            operands = ",".join(
                written[each][0] for each in ((left, right) if operation == "power" else (left,))
            )
            written.append((f"{_ROOT_FUNCTIONS.get(operation, operation)}({operands})", _TIGHTEST))
        _require_short(len(written[-1][0]))
    return written[-1][0]
