"""The words and the unit in the heading of a row or a column."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from pyhf_gvm.combination.tables.units import Unit, any_unit, known_unit


def vocabulary(text: str) -> frozenset[str]:
    """The words of the text, and their plurals."""
    return frozenset(word + ending for word in text.split() for ending in ("", "s"))


ERROR = vocabulary("error err unc uncert uncertainty uncertainties sigma σ δ ± +- +/- sd std stdev")
STATISTICAL = vocabulary("stat sta statistic statistical")
SYSTEMATIC = vocabulary("syst sys systematic")
TOTAL = vocabulary("total subtotal tot sum quadrature quadratic overall combined")
ANY_ERROR = ERROR | STATISTICAL | SYSTEMATIC
# A name that is missing here costs a refusal at most, never a wrong result.
USUAL_SOURCES = vocabulary(
    "exp experimental th theo theory theoretical model modelling modeling lumi luminosity norm normalisation "
    "normalization scale pdf jet jes jer background bkg calibration mc other ext external corr uncorr "
    "correlated uncorrelated"
)

_FILLERS = frozenset({"of", "in", "the", "on", "and", "abs", "absolute", "standard", "deviation", "dev"})
_WORD = re.compile(
    r"\+/?-|[A-Z]{2,}s\b|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W_]|[±⊕]"
    r"|(?<![^\W_])[-+]|[-+](?![^\W_])"  # a sign, but not a hyphen
)
_BRACKETS = re.compile(r"\[(?:in )?([^\[\]]*)\]|\((?:in )?([^()]*)\)")
# A number before it makes a unit part of the name, as in "13 TeV".
_TRAILING = re.compile(r"(?<![0-9])(?: in |\s*/\s*|,\s*|[ _]|(?=%))((?!as$|pm$)[^ _]+)$")
_LONGEST_HEADING = 300


@dataclass(frozen=True)
class Heading:
    """A heading, such as "Total syst. [MeV]", taken apart."""

    name: str
    label: str
    """The name without the unit."""
    words: tuple[str, ...]
    """Of the label, in lower case."""
    unit: Unit | None

    @classmethod
    def of(cls, name: str, value_unit: Unit | None = None) -> Heading:
        """The unit of the values helps to tell a unit in brackets from a remark."""
        label, unit = _without_unit(name[:_LONGEST_HEADING], value_unit)
        return cls(name, label, words_of(label), unit)

    @cached_property
    def subject(self) -> frozenset[str]:
        """What it is the error of: "mass" for "mass", "mass error" and "rel. error+ of mass"."""
        return frozenset(self.beyond(ERROR | {"rel", "relative", "+", "-"}))

    def has(self, words: Collection[str]) -> bool:
        return any(word in words for word in self.words)

    def beyond(self, words: Collection[str]) -> set[str]:
        """What it says besides these words."""
        return {word for word in self.words if word not in words and word not in _FILLERS}

    def is_only(self, words: Collection[str]) -> bool:
        return self.has(words) and not self.beyond(words)


def words_of(text: str) -> tuple[str, ...]:
    plain = unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-")
    return tuple(word.lower() for word in _WORD.findall(plain))


def _without_unit(name: str, value_unit: Unit | None) -> tuple[str, Unit | None]:
    for found in [*reversed(list(_BRACKETS.finditer(name))), *filter(None, [_TRAILING.search(name)])]:
        text = found[found.lastindex or 0].strip()
        rest = " ".join(f"{name[: found.start()]} {name[found.end() :]}".split())
        unit = known_unit(text)
        # In "syst (b)" or "jet pT", letters that could be a unit are not one.
        is_short = len(text) < 3 and text not in (
            "%",
            "‰",
            "eV",
            "nb",
            "pb",
            "fb",
            "ps",
            "fs",
            "ns",
            "mm",
            "cm",
        )
        if unit and (not is_short or (value_unit and unit.base == value_unit.base)):
            return rest, unit
        # After "value", and after "error" if the value has a unit, a bracket holds one that we may not know.
        is_expected = found[0][0] == "[" or (
            found[0][0] == "(" and value_unit and not known_unit(value_unit.text)
        )
        is_due = rest.lower() == "value" or (value_unit and is_expected and {*words_of(rest)} <= ANY_ERROR)
        if (
            is_due
            and found.re is _BRACKETS
            and re.fullmatch(r"[^\W\d]\S*", text)
            and text.lower() not in ANY_ERROR
        ):
            return rest, any_unit(text)
    return name, None
