"""Shifts as they are written: signed numbers, percentages, or an up and a down variation."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array, Mask
from pyhf_gvm.errors import InputError

LARGEST = 1e60
"""Squares and products of such numbers still fit in a float."""


def checked_numbers(given: Any, what: str, largest: float = LARGEST) -> Array:
    """An array of finite numbers of a size that we can square."""
    try:
        numbers = np.array(given, dtype=float)
    except OverflowError:
        numbers = np.array(np.inf)
    if (wrong := ~(np.abs(numbers) <= largest)).any():
        place = " at position " + ", ".join(map(str, np.argwhere(wrong)[0] + 1)) if numbers.ndim else ""
        shown = f"{numbers[wrong][0]:g}".replace("nan", "NaN")
        raise InputError(f"{what} is {shown}{place}. Give a finite number, below {largest:g}.")
    return np.where(np.abs(numbers) < 1 / largest, 0.0, numbers)


def one_each(given: Sequence[Any], what: str, names: Sequence[str]) -> Array:
    """A number for each measurement."""
    if len(given) != len(names):
        raise InputError(
            f"it has {len(given)} {what}s for {len(names)} measurements. "
            "Give one each, 0 where it has no effect."
        )
    return checked_numbers(given, f"a {what}")


class Shifts(NamedTuple):
    """The signed change of each measurement under the two variations."""

    up: Array
    down: Array
    is_percentage: Mask
    """These are held as fractions."""

    @classmethod
    def of(cls, written: Sequence[Any], names: Sequence[str]) -> Shifts:
        if {int, float}.issuperset(map(type, written)):
            up = one_each(written, "shift", names)
            return cls(up, -up, np.zeros(len(names), dtype=bool))
        up, is_percentage = _numbers([s["up"] if type(s) is dict else s for s in written], names)
        if not (is_pair := np.array([type(shift) is dict for shift in written])).any():
            return cls(up, -up, is_percentage)
        down, down_is_percentage = _numbers([s["down"] if type(s) is dict else 0 for s in written], names)
        if (is_mixed := (up * down != 0) & (is_percentage != down_is_percentage)).any():
            raise InputError(
                f'only one side of the shift of "{names[is_mixed.argmax()]}" is a percentage. Write both '
                "alike."
            )
        if (is_one_way := up * down > 0).any():
            first = is_one_way.argmax()
            raise InputError(
                f"a shift has up {up[first]:g} and down {down[first]:g}, with the same sign. Give each its "
                "own sign, as in +0.5 and -0.3. If both really move the same way, choose one number yourself."
            )
        return cls(up, np.where(is_pair, down, -up), np.where(up != 0, is_percentage, down_is_percentage))

    @property
    def symmetric(self) -> Array:
        """Half the distance between the two variations: the slope of the line through them."""
        return (self.up - self.down) / 2


def _numbers(written: Sequence[Any], names: Sequence[str]) -> tuple[Array, Mask]:
    numbers = [_fraction(each) if type(each) is str else each for each in written]
    return one_each(numbers, "shift", names), np.array([type(each) is str for each in written])


def _fraction(text: str) -> float:
    try:
        if text.endswith("%"):
            return float(text[:-1]) / 100
    except ValueError:
        pass
    raise InputError(f'a shift is "{text[:40]}". Give a number, or a percentage such as "2.5%".')


def as_percentage(shift: Any, of: float = 1.0) -> Any:
    """A shift, or a pair, written as a percentage of this value."""
    if isinstance(shift, dict):
        return {side: as_percentage(each, of) for side, each in shift.items()}
    return f"{100 * shift / of:.15g}%" if shift and of and not isinstance(shift, str) else shift
