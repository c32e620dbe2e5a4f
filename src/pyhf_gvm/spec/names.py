"""Wildcards in names."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import translate

Patterns = str | Iterable[str]
"""One name or wildcard, or several."""
Groups = Mapping[str, Patterns]
"""The members of each named group."""


def as_list(names: Patterns) -> list[str]:
    """Wherever users can give several names, they can give one without the brackets."""
    return [names] if isinstance(names, str) else list(names)


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    """`*` is any text and `?` any one character. Brackets are themselves, as they number components."""
    return list(filter(re.compile(translate(pattern.replace("[", "[[]"))).match, names))
