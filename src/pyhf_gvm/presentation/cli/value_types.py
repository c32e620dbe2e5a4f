"""What the values of options look like."""

import math
from typing import Any

import click


class Number(click.ParamType):
    """A finite number, strictly between two ends."""

    name = "number"

    def __init__(self, low: float = -math.inf, high: float = math.inf) -> None:
        self.low, self.high = low, high

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            number = float(str(value).replace("−", "-"))
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            self.fail(f'"{value}" is not a number. Write one as in 0.3 or 1e-3.', param, ctx)
        if not self.low < number < self.high:
            hint = f" For {value}%, write {number / 100:g}." if self.high == 1 < number < 100 else ""
            self.fail(f"{value} is not between {self.low:g} and {self.high:g}.{hint}", param, ctx)
        return number


class Assignment(click.ParamType):
    """NAME=VALUE, as a pair. The name may hold an equals sign."""

    name = "NAME=VALUE"

    def __init__(self, value_type: click.ParamType | None = None) -> None:
        self.value_type = value_type or Number()

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[str, Any]:
        name, _, written = value.rpartition("=")
        if not name.strip():
            self.fail(f'"{value}" is not of the form NAME=VALUE.', param, ctx)
        return name.strip(), self.value_type.convert(written.strip(), param, ctx)


def as_mapping(
    ctx: click.Context, param: click.Parameter, pairs: tuple[tuple[str, Any], ...]
) -> dict[str, Any]:
    """A callback for repeated assignments. A name given twice takes its last value and its last place."""
    mapping: dict[str, Any] = {}
    for name, value in pairs:
        mapping.pop(name, None)
        mapping[name] = value
    return mapping


class Fixing(Assignment):
    """NAME or NAME=VALUE, as a name and a value or None."""

    name = "NAME[=VALUE]"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[str, Any]:
        return super().convert(value, param, ctx) if "=" in value else (value.strip(), None)


class Range(click.ParamType):
    """LOW:HIGH, as two numbers. An end that is left out, or is inf, is None."""

    name = "LOW:HIGH"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> list[float | None]:
        if len(ends := [end.strip() for end in value.split(":")]) != 2:
            self.fail(
                f'"{value}" is not of the form LOW:HIGH, as in -5:5, or 0: for no upper bound.', param, ctx
            )
        is_open = ("", "-inf", "−inf"), ("", "inf", "+inf")
        return [
            None if end.lower() in own else Number().convert(end, param, ctx)
            for end, own in zip(ends, is_open, strict=True)
        ]


def as_groups(
    ctx: click.Context, param: click.Parameter, pairs: tuple[tuple[str, str], ...]
) -> dict[str, list[str]]:
    """A callback for repeated NAME=PATTERN,... A name given twice gathers the patterns of both."""
    groups: dict[str, list[str]] = {}
    for name, patterns in pairs:
        groups.setdefault(name, []).extend(pattern.strip() for pattern in patterns.split(","))
    return groups
