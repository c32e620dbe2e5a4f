"""Units as tables write them, and the factor from one to another."""

import re
import unicodedata
from dataclasses import dataclass, field

from pyhf_gvm.errors import InputError

_PREFIXES = {
    **{"a": -18, "f": -15, "p": -12, "n": -9, "μ": -6, "u": -6, "m": -3, "c": -2},
    **{"k": 3, "M": 6, "G": 9, "T": 12, "P": 15},
}
_SYMBOLS = "eV|barn|Hz|rad|pc|Pa|as|b|s|m|g|K|T|V|W|J"
_UNIT = re.compile(rf"([{''.join(_PREFIXES)}]?)({_SYMBOLS})(?:\^?(-?[1-4]))?((?:/[A-Za-z]+(?:\^?[1-4])?)*)")
# "×10^3" is left unread: it is written both for "in thousands" and for "multiplied by a thousand".
_POWER_OF_TEN = re.compile(
    r"(?:[×x*](?=(?:10\^?|1[eE])-))?(?:10\^|10(?=-)|1[eE])([-+]?[0-9]{1,2})(?![0-9.])[×*]?"
)
_FRACTIONS = {"%": -2, "percent": -2, "pct": -2, "‰": -3, "permille": -3, "permil": -3, "ppm": -6, "ppb": -9}


@dataclass(frozen=True)
class Unit:
    """10^exponent times a base unit. A unit that we do not know is its own base."""

    text: str = field(compare=False)
    base: str
    exponent: int = 0

    @property
    def is_fraction(self) -> bool:
        """Percent and the like, which make an error relative unless the value has them too."""
        return _compact(self.text).lower() in _FRACTIONS

    def factor_to(self, other: Unit) -> float:
        if self.base != other.base:
            raise InputError(
                f'"{self.text}" cannot be converted to "{other.text}". Write both in the same unit.'
            )
        return 10.0 ** (self.exponent - other.exponent)


def known_unit(text: str) -> Unit | None:
    """The unit, if it is a percentage, a power of ten, or a usual symbol with its prefix."""
    written = _compact(text)
    if written.lower() in _FRACTIONS:
        return Unit(text, "", _FRACTIONS[written.lower()])
    exponent = 0
    if power := _POWER_OF_TEN.match(written):
        exponent = int(power[1])
        written = written[power.end() :]
        if not (unit := known_unit(written) if written and not _POWER_OF_TEN.match(written) else None):
            return Unit(text, written, exponent)
        return Unit(text, unit.base, unit.exponent + exponent)
    # Masses are quoted with and without c², and "gev" or "MEV" cannot mean milli.
    written = re.sub(r"(?i)(?<=ev)/c(\^?2)?$", "", written)
    if re.fullmatch(r"(?i)[kmgt]ev", written) and written != "meV":
        written = written[0].upper().replace("K", "k") + "eV"
    if not (found := _UNIT.fullmatch(re.sub(r"^1?/([A-Za-zμ]+)$", r"\1-1", written))):
        return None
    prefix, symbol, power_of_symbol, denominator = found.groups()
    times = int(power_of_symbol or 1)
    return Unit(text, f"{symbol.replace('barn', 'b')}^{times}{denominator}", _PREFIXES.get(prefix, 0) * times)


def any_unit(text: str) -> Unit:
    """For text that is certain to be a unit."""
    return known_unit(text) or Unit(text, _compact(text))


def _compact(text: str) -> str:
    plain = unicodedata.normalize("NFKC", re.sub(r"(?<=10)(?=[⁰¹²³⁴-⁹⁻])", "^", text)).replace("−", "-")
    return re.sub(r"[\s${}\\]", "", plain.replace("**", "^").replace(r"\times", "×"))
