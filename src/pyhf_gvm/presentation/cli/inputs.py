"""From a command's files to a model and its data."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Source:
    """A workspace or a combination, and its edits: patches first, then settings, then --epsilon."""

    file: str = "-"
    measurement: str | None = None
    poi: str | None = None
    patch: tuple[str, ...] = ()
    patchset: str | None = None
    patch_name: str | None = None
    settings: str | None = None
    epsilon: Mapping[str, float] = field(default_factory=dict)
