"""Wildcards in names."""

import re
from collections.abc import Iterable
from fnmatch import translate


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    """`*` is any text and `?` any one character. Brackets are themselves, as they number components."""
    return list(filter(re.compile(translate(pattern.replace("[", "[[]"))).match, names))
