"""Read a formula of parameters. It is parsed against a list of functions, and never run as Python."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from itertools import accumulate

import numpy as np

from pyhf_gvm.errors import InputError, near_misses
from pyhf_gvm.likelihood.tapes import BINARY, Formula, Node

MAX_CHARACTERS = 100_000
MAX_DEPTH = 50
_MOST_PENDING = 3 * (MAX_DEPTH + 1)
"""Each level of brackets can have a sign and a power. This keeps the parser within Python's stack."""

_NAME = r"[^\W\d]\w*(?:::\w+)?(?:\[\d+\])?"
_TOKEN = re.compile(
    rf"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)|(?P<name>`[^`]+`|{_NAME})|(?P<sign>\*\*|\S)"
)
_TYPOGRAPHY = str.maketrans({"−": "-", "–": "-", "×": "*", "·": "*"})
_CONSTANTS = {"pi": math.pi}

Operand = float | int
"""A float is a constant, and an int is the place of a node."""


def parse(text: str) -> Formula:
    """Raises an `InputError` that says where the text is wrong."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"a formula has {len(text):,} characters, but the limit is {MAX_CHARACTERS:,}.")
    return _Parser(text).formula()


def quoted(name: str) -> str:
    """A parameter's name, as a formula writes it."""
    if "`" in name:
        raise InputError(f'"{name}" has a backtick in its name, so no formula can use it. Rename it.')
    return name if re.fullmatch(_NAME, name) and name not in _CONSTANTS else f"`{name}`"


def substituted(text: str, replacements: Mapping[str, str]) -> str:
    """The formula with other text in the place of some parameters."""

    def replaced(token: re.Match[str]) -> str:
        return replacements.get(_parameter_in(token) or "", token[0])

    return _TOKEN.sub(replaced, text)


def product(texts: Iterable[str]) -> str:
    return "*".join(f"({text})" for text in texts)


def _parameter_in(token: re.Match[str]) -> str | None:
    name = token["name"]
    is_called = re.match(r"\s*\(", token.string[token.end() : token.end() + 20])
    return None if not name or name in _CONSTANTS or (is_called and name[0] != "`") else name.strip("`")


_FUNCTIONS: dict[str, Callable[..., Operand]] = {
    "exp": lambda do, x: do("exp", x),
    "log": lambda do, x: do("log", x),
    "ln": lambda do, x: do("log", x),
    "log10": lambda do, x: do("divide", do("log", x), math.log(10)),
    "sqrt": lambda do, x: do("power", x, 0.5),
    "pow": lambda do, x, y: do("power", x, y),
    "abs": lambda do, x: do("abs", x),
    "sin": lambda do, x: do("sin", x),
    "cos": lambda do, x: do("cos", x),
    "tan": lambda do, x: do("divide", do("sin", x), do("cos", x)),
    "asin": lambda do, x: do("arcsin", x),
    "acos": lambda do, x: do("subtract", math.pi / 2, do("arcsin", x)),
    "atan": lambda do, x: do("arctan", x),
    "sinh": lambda do, x: do("multiply", _FUNCTIONS["cosh"](do, x), do("tanh", x)),
    "cosh": lambda do, x: do("divide", do("add", do("exp", x), do("exp", do("subtract", 0.0, x))), 2.0),
    "tanh": lambda do, x: do("tanh", x),
    "max": lambda do, x, y: do("divide", do("add", do("add", x, y), do("abs", do("subtract", x, y))), 2.0),
    "min": lambda do, x, y: do("subtract", do("add", x, y), _FUNCTIONS["max"](do, x, y)),
}
"""Each builds its result with `do(operation, operands)`."""
_ALIASES = {"power": "pow", "fabs": "abs", "arcsin": "asin", "arccos": "acos", "arctan": "atan"}


class _Parser:
    """Recursive descent, with the usual order of operations. Constants are worked out as they come."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = list(_TOKEN.finditer(text.translate(_TYPOGRAPHY)))
        self._place = self._depth = 0
        names = dict.fromkeys(filter(None, map(_parameter_in, self._tokens)))
        self._inputs = {name: place for place, name in enumerate(names)}
        self._nodes = [Node("parameter")] * len(names)

    def formula(self) -> Formula:
        steps = ({"(": 1, ")": -1}.get(token["sign"], 0) for token in self._tokens)
        if max(accumulate(steps), default=0) > MAX_DEPTH:
            raise self._fault(f"has brackets nested more than {MAX_DEPTH} deep, which is the limit,")
        result = self._sum()
        if self._place < len(self._tokens):
            raise self._fault("needs an operator, such as *,")
        if isinstance(result, float):
            self._node(result)
        return Formula(tuple(self._inputs), tuple(self._nodes))

    def _fault(self, cause: str) -> InputError:
        rest = self._text[self._tokens[self._place].start() :] if self._place < len(self._tokens) else ""
        where = f'before "{rest[:20]}"' if rest else "at its end"
        return InputError(f'the formula "{self._text[:60]}" {cause} {where}.')

    def _take(self, *signs: str) -> str | None:
        if self._place == len(self._tokens) or (sign := self._tokens[self._place]["sign"]) not in signs:
            return None
        self._place += 1
        return sign

    def _sum(self) -> Operand:
        result = self._product()
        while sign := self._take("+", "-"):
            result = self._do("add" if sign == "+" else "subtract", result, self._product())
        return result

    def _product(self) -> Operand:
        result = self._signed()
        while sign := self._take("*", "/"):
            result = self._do("multiply" if sign == "*" else "divide", result, self._signed())
        return result

    def _signed(self) -> Operand:
        self._depth += 1
        if self._depth > _MOST_PENDING:
            raise self._fault(f"has signs and powers nested more than {MAX_DEPTH} deep, which is the limit,")
        if sign := self._take("+", "-"):
            result = self._signed() if sign == "+" else self._do("subtract", 0.0, self._signed())
        else:
            result = self._atom()
            result = self._do("power", result, self._signed()) if self._take("**", "^") else result
        self._depth -= 1
        return result

    def _atom(self) -> Operand:
        if self._take("("):
            return self._closed(self._sum())
        if self._place == len(self._tokens) or (token := self._tokens[self._place])["sign"]:
            raise self._fault("needs a number, a name or a bracket")
        self._place += 1
        if token["number"]:
            return self._finite(float(token[0]))
        if name := _parameter_in(token):
            return self._inputs[name]
        return self._call(token[0]) if self._take("(") else _CONSTANTS[token[0]]

    def _call(self, written: str) -> Operand:
        name = written.removeprefix("TMath::").removeprefix("std::").lower()
        if (function := _FUNCTIONS.get(_ALIASES.get(name, name))) is None:
            hint = near_misses(name, _FUNCTIONS) or f" The functions are {', '.join(_FUNCTIONS)}."
            raise InputError(
                f'the formula "{self._text[:60]}" calls "{written[:40]}", which is no function.{hint} '
                "For a product, write *."
            )
        operands = [self._sum()]
        while len(operands) < function.__code__.co_argcount - 1:
            if not self._take(","):
                raise self._fault(f'needs a second number for "{written}"')
            operands.append(self._sum())
        return self._closed(function(self._do, *operands))

    def _closed(self, result: Operand) -> Operand:
        if not self._take(")"):
            raise self._fault('needs an operator or ")"')
        return result

    def _do(self, operation: str, left: Operand, right: Operand | None = None) -> Operand:
        operands = (left, right) if operation in BINARY and right is not None else (left,)
        if all(isinstance(each, float) for each in operands):
            with np.errstate(all="ignore"):
                return self._finite(float(getattr(np, operation)(*operands)))
        places = [self._node(each) for each in operands]
        self._nodes.append(Node(operation, places[0], places[-1]))
        return len(self._nodes) - 1

    def _node(self, operand: Operand) -> int:
        if isinstance(operand, int):
            return operand
        self._nodes.append(Node("constant", constant=operand))
        return len(self._nodes) - 1

    def _finite(self, number: float) -> float:
        if not math.isfinite(number):
            raise self._fault("has a part with no finite value")
        return number
