"""Fortran namelists, as xFitter and HAverager write them: `&Name key = 2*'a', 3.0 … &End`."""

import re
from typing import NamedTuple

from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.files.numbers import Notation

MAX_VALUES = 100_000
"""Of one key."""

_START = re.compile(r"^[ \t]*&(?!end\b)(\w+)", re.IGNORECASE | re.MULTILINE)
_TOKEN = re.compile(
    r"""[\s,]+ | !.* | ^\*.*
    | (?P<end> &end\b | /(?=\s|$) )
    | (?P<key> [a-z]\w* ) (?: [ ]*\( [ ]* (?P<index> \d{1,6} ) [ ]* \) )? \s* =
    | (?: (?P<repeats> \d{1,6} ) \* )? (?P<value> '[^']*' | "[^"]*" | [^\s,!&=*'"]+ )""",
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)


class Namelist(NamedTuple):
    name: str
    """In lower case, as are the keys."""
    values: dict[str, list[str]]
    end: int
    """Where the text goes on."""

    def texts(self, key: str) -> list[str]:
        """Without the entries that are not set."""
        return [each for each in self.values.get(key, ()) if each]

    def numbers(self, key: str, default: float) -> list[float]:
        """The default is for an entry that is not set, before one that is."""
        with naming(key):
            return [fortran_number(each) if each else default for each in self.values.get(key, ())]

    def flags(self, key: str) -> list[bool]:
        letters = [each.lstrip(".")[:1].lower() for each in self.values.get(key, ())]
        if not set(letters) <= {"t", "f"}:
            raise InputError(f"{key} has an entry that is neither true nor false.")
        return [letter == "t" for letter in letters]

    def count_of(self, key: str, default: int | None = None) -> int:
        written = self.values.get(key, [] if default is None else [str(default)])
        if len(written) != 1 or not re.fullmatch(r"[0-9]{1,9}", written[0]):
            raise InputError(
                f"{key} must be one whole number, but is {', '.join(written)[:40] or 'missing'}."
            )
        return int(written[0])


def fortran_number(text: str) -> float:
    return Notation(".,").number(re.sub(r"(?<=[0-9.])[dD](?=[-+]?[0-9])", "e", text))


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
            own[place:end] = [token["value"].strip("'\"").replace("\n", "").strip()] * (end - place)
            place = end
        position = token.end()
    if position == len(text):
        raise InputError(f"&{name} has no &End. Add one.")
    line = text.count("\n", 0, position) + 1
    rest = text[position : position + 20].partition("\n")[0]
    raise InputError(
        f'line {line}: "{rest}" is no key = value of &{name}. Look for an open quote or a lost &End.'
    )
