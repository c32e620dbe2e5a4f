"""Fortran namelists, as xFitter and HAverager write them: `&Name key = 2*'a', 3.0 … &End`."""

import re
from typing import NamedTuple

from pyhf_gvm.errors import InputError

MAX_VALUES = 100_000
"""Of one key."""

_START = re.compile(r"^[ \t]*&(?!end\b)(\w+)", re.IGNORECASE | re.MULTILINE)
_TOKEN = re.compile(
    r"""[\s,]+ | !.* | ^\*.*
    | (?P<end> &end\b | /(?=\s|$) )
    | (?P<key> [a-z]\w* ) (?: [ ]*\( [ ]* (?P<index> \d{1,6} ) [ ]* \) )? \s* =
    | (?: (?P<repeats> \d{1,6} ) \* )? (?P<value> '[^'\n]*' | "[^"\n]*" | [^\s,!&=*'"]+ )""",
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)


class Namelist(NamedTuple):
    name: str
    """In lower case, as are the keys."""
    values: dict[str, list[str]]
    end: int
    """Where the text goes on."""


def namelists_in(text: str) -> list[Namelist]:
    found: list[Namelist] = []
    while start := _START.search(text, found[-1].end if found else 0):
        found.append(_read(text, start[1], start.end()))
    return found


def _read(text: str, name: str, position: int) -> Namelist:
    values: dict[str, list[str]] = {}
    own: list[str] | None = None
    place = 0
    while token := _TOKEN.match(text, position):
        if token["end"]:
            return Namelist(name.lower(), values, token.end())
        if token["key"]:
            own = values.setdefault(token["key"].lower(), [])
            place = max(int(token["index"] or 1) - 1, 0)
        elif token["value"]:
            end = place + int(token["repeats"] or 1)
            if own is None:
                break
            if end > MAX_VALUES:
                raise InputError(f"a key of &{name} has more than {MAX_VALUES:,} values, the limit.")
            own += [""] * (place - len(own))
            own[place:end] = [token["value"].strip("'\"").strip()] * (end - place)
            place = end
        position = token.end()
    if position == len(text):
        raise InputError(f"&{name} has no &End. Add one.")
    line = text.count("\n", 0, position) + 1
    rest = text[position : position + 20].partition("\n")[0]
    raise InputError(
        f'line {line}: "{rest}" is no key = value of &{name}. Look for an open quote or a lost &End.'
    )
