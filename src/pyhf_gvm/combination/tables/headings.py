"""The words and the unit in the heading of a row or a column."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

from pyhf_gvm.combination.tables.units import Unit, any_unit, known_unit


def vocabulary(text: str) -> frozenset[str]:
    """The words of the text, and their plurals."""
    return frozenset(word + ending for word in text.split() for ending in ("", "s"))


ERROR_WORDS = vocabulary(
    "error err unc uncert uncertainty uncertainties sigma σ delta δ ± +- +/- sd std stdev standard"
)
STATISTICAL_WORDS = vocabulary("stat sta statistic statistical")
SYSTEMATIC_WORDS = vocabulary("syst sys systematic")
ANY_ERROR_WORDS = ERROR_WORDS | STATISTICAL_WORDS | SYSTEMATIC_WORDS
FILLER_WORDS = frozenset({"of", "in", "the", "on", "and", "abs", "absolute", "value", "deviation", "dev"})
RELATIVE_WORDS = vocabulary("rel relative frac fractional")
USUAL_SOURCES = vocabulary(
    "jes jer jet pdf scale theory theo theoretical model modelling modeling background bkg calibration "
    "efficiency trigger pile pileup tag btag tagging resolution normalisation normalization norm radiation "
    "hadronisation hadronization generator mc detector alignment acceptance qcd qed other"
)

_REMARKS = vocabulary(
    "+ - up down total corr uncorr correlated uncorrelated exp measured observed nominal central separate"
)

_WORD = re.compile(
    r"\+/?-|(?i:arxiv)|[A-Z]{2,}s\b|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W_]|[±√⊕#]"
    r"|(?<![^\W_])[-+]|[-+](?![^\W_])"  # a sign, but not a hyphen
)
_BRACKETS = re.compile(r"\[(?:in )?([^\[\]]*)\]|\((?:in )?([^()]*)\)")
_TRAILING = re.compile(r"(?: in |\s*/\s*|,\s*|[ _]|(?=%))([^ _]+)$")
_LONGEST_HEADING = 300


@dataclass(frozen=True)
class Heading:
    """A heading, such as "Total syst. [MeV]", taken apart."""

    name: str
    """As written."""
    label: str
    """Without the unit."""
    words: tuple[str, ...]
    """Of the label, in lower case."""
    unit: Unit | None

    @classmethod
    def of(cls, name: str, value_unit: Unit | None = None) -> Heading:
        """The unit of the values helps to tell a unit in brackets from a remark."""
        label, unit = _without_unit(name[:_LONGEST_HEADING], value_unit)
        return cls(name, label, words_of(label), unit)

    def has(self, words: Collection[str]) -> bool:
        return any(word in words for word in self.words)

    def beyond(self, words: Collection[str]) -> set[str]:
        """What it says besides these words."""
        return {word for word in self.words if word not in words and word not in FILLER_WORDS}

    def is_only(self, words: Collection[str]) -> bool:
        return self.has(words) and not self.beyond(words)


def words_of(text: str) -> tuple[str, ...]:
    plain = unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-")
    return tuple(word.lower() for word in _WORD.findall(plain))


def _without_unit(name: str, value_unit: Unit | None) -> tuple[str, Unit | None]:
    for found in reversed(list(_BRACKETS.finditer(name))):
        rest = " ".join((name[: found.start()] + " " + name[found.end() :]).split())
        text = (found[1] or found[2] or "").strip()
        if (unit := known_unit(text)) and _is_likely(unit, value_unit):
            return rest, unit
        if _must_be_unit(text, rest, value_unit, is_square=found[1] is not None) and "e(s)" not in name:
            return rest, any_unit(text)
    for start in range(1, len(name)):
        found_last = _TRAILING.match(name, start)
        # "13 TeV" is part of a name.
        if not found_last or re.search(r"(?<![^\W_])[0-9.]+$", name[:start]):
            continue
        unit = known_unit(found_last[1])
        if unit and _is_likely(unit, value_unit) and found_last[1].lower() not in ("as", "pm", "mb"):
            return name[:start].strip(), unit
    return name, None


def _is_likely(unit: Unit, value_unit: Unit | None) -> bool:
    """In "syst (b)" or "jet pT", letters that could be a unit are not one."""
    if unit.is_fraction or (value_unit is not None and unit.base == value_unit.base):
        return True
    return len(unit.text) > 2 or unit.text in ("eV", "nb", "pb", "fb", "ps", "fs", "ns", "mm", "cm")


def _must_be_unit(text: str, label: str, value_unit: Unit | None, *, is_square: bool) -> bool:
    """After a label that says only "value" or "error", a bracket is a unit even if we do not know it."""
    words = set(words_of(text))
    label_words = set(words_of(label)) - FILLER_WORDS
    if not words or text.isdecimal() or words & (ANY_ERROR_WORDS | USUAL_SOURCES | _REMARKS):
        return False
    if label_words <= {"central", "measured", "result"}:
        return bool(label)
    if not label_words <= ANY_ERROR_WORDS | {"total"}:
        return False
    if value_unit is None:
        return is_square and known_unit(text) is not None
    return is_square or known_unit(value_unit.text) is None
