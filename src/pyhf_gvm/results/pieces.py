"""A confidence set is a list of pieces, each from a low end to a high one."""

from collections.abc import Iterable

Piece = tuple[float, float]


def half_width(pieces: Iterable[Piece]) -> float:
    return sum(high - low for low, high in pieces) / 2


def narrowest(pieces: Iterable[Piece]) -> float:
    """The smallest half-width, which sets the digits to show."""
    return min((high - low) / 2 for low, high in pieces)


def piece_around(value: float, pieces: Iterable[Piece]) -> Piece:
    """The one that holds the value, or else the nearest."""
    return min(pieces, key=lambda piece: max(piece[0] - value, value - piece[1]))
