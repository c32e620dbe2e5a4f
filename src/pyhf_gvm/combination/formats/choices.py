"""What a user says about how to read the files of a combination."""

from collections.abc import Collection
from typing import NamedTuple

from pyhf_gvm.combination.tables.cell_meaning import LessThan
from pyhf_gvm.errors import InputError
from pyhf_gvm.spec.names import Patterns, matching


class Choices(NamedTuple):
    """As `Combination.load` describes them."""

    less_than: LessThan = None
    shifts_at: str | None = None
    columns: tuple[str, ...] = ()
    correlated: tuple[str, ...] | None = None
    """None if the user has not said."""
    correlated_bins: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    value: str | None = None

    @classmethod
    def of(
        cls,
        less_than: LessThan,
        shifts_at: str | None,
        columns: Patterns,
        correlated: Patterns | None,
        correlated_bins: Patterns,
        ignore: Patterns,
        value: str | None,
    ) -> Choices:
        if less_than not in (None, "zero", "bound"):
            raise InputError(f'less_than is "{less_than}", but must be "zero" or "bound".')
        if shifts_at not in (None, "fitted", "measured", "pdg"):
            raise InputError(f'shifts_at is "{shifts_at}", but must be "fitted", "measured" or "pdg".')
        across = None
        if correlated is not None or correlated_bins:
            across = tuple(pattern for pattern in _listed(correlated or ()) if pattern != "none")
        return cls(
            less_than, shifts_at, _listed(columns), across, _listed(correlated_bins), _listed(ignore), value
        )


def _listed(patterns: Patterns | int) -> tuple[str, ...]:
    return tuple(map(str, [patterns] if isinstance(patterns, str | int) else patterns))


def named_by(patterns: Collection[str], names: Collection[str]) -> list[str]:
    """Those that any pattern stands for. None need match, as other files may."""
    found = {name for each in patterns for name in ([each] if each in names else matching(each, names))}
    return [name for name in names if name in found]
