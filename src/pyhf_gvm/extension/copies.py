"""Fast copies of a valid spec, nearly all of which is its samples' lists of modifiers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import msgspec

from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.structure import Spec, plain_copy, samples_in, without_modifiers

# How msgspec refuses what a user's edit may have left in a workspace, such as an array.
_NOT_PLAIN = (TypeError, ValueError, OverflowError, RecursionError)


def full_copy(spec: Json) -> Spec:
    """A deep copy, three times faster than `plain_copy`. Tuples stay tuples."""
    try:
        return msgspec.to_builtins(spec)
    except _NOT_PLAIN:
        return plain_copy(spec)


class PackedList(Sequence[Any]):
    """A read-only deep copy of a list, kept as bytes until it is read. Most models never read theirs."""

    def __init__(self, items: Sequence[Any]) -> None:
        self._packed = msgspec.msgpack.encode(items)

    def tolist(self) -> list[Any]:
        """A new plain copy, as from an array."""
        return msgspec.msgpack.decode(self._packed)

    @cached_property
    def _items(self) -> list[Any]:
        return self.tolist()

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)


@contextmanager
def packed_copy(spec: Json) -> Iterator[Spec]:
    """A copy for a model to keep, five times faster again than `full_copy`.

    Inside the block it borrows the original's lists of modifiers, so that compiling it unpacks nothing.
    Afterwards it holds a `PackedList` of each, and shares nothing with the original.
    """
    try:
        packed = [PackedList(sample["modifiers"]) for sample in samples_in(spec)]
    except _NOT_PLAIN:
        packed = None
    if packed is None:
        yield plain_copy(spec)
        return
    copy = plain_copy(without_modifiers(spec))
    for sample, original in zip(samples_in(copy), samples_in(spec), strict=True):
        sample["modifiers"] = original["modifiers"]
    yield copy
    for sample, modifiers in zip(samples_in(copy), packed, strict=True):
        sample["modifiers"] = modifiers
