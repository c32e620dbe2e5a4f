"""What a heading says about being a total, and about what that total covers."""

from pyhf_gvm.combination.tables.headings import (
    ANY_ERROR_WORDS,
    ERROR_WORDS,
    RELATIVE_WORDS,
    STATISTICAL_WORDS,
    SYSTEMATIC_WORDS,
    USUAL_SOURCES,
    Heading,
    vocabulary,
)
from pyhf_gvm.combination.tables.source_rows import TableSource

_TOTAL_WORDS = vocabulary("total subtotal tot sum quadrature")
# These say "total" only on their own: "overall error" is one, "overall normalisation" is not.
_WEAK_TOTAL_WORDS = vocabulary("overall combined comb all full quad quadratic sub σ ⊕ +")
_NOT_TOTALS = vocabulary("rule cross xsec width rate yield energy charge luminosity lumi efficiency momentum")
_EXPERIMENTAL = vocabulary("exp experiment experimental")
CATEGORIES = _EXPERIMENTAL | vocabulary("theory theo th theoretical model modelling modeling detector")
NARROWING = STATISTICAL_WORDS | SYSTEMATIC_WORDS | CATEGORIES | USUAL_SOURCES
_EXCLUDING = vocabulary("excl excluding except without w no incl including with")
SEPARATE = "separate"

# How much a total covers: "total theory", "total systematic", "error", "total".
_NARROW, _SYSTEMATIC, _BARE, GRAND = range(4)


def is_statistical(source: TableSource) -> bool:
    is_named_so = source.heading.has(STATISTICAL_WORDS) and not source.heading.has(SYSTEMATIC_WORDS)
    return is_named_so or bool(source.settings.get("statistical"))


def qualifiers_of(heading: Heading) -> set[str]:
    """What a total is the total of. Nothing, for "total error" or "stat ⊕ syst"."""
    if heading.has(STATISTICAL_WORDS) and heading.has(SYSTEMATIC_WORDS):
        return heading.beyond(_TOTAL_WORDS | _WEAK_TOTAL_WORDS | ANY_ERROR_WORDS)
    return heading.beyond(_TOTAL_WORDS | _WEAK_TOTAL_WORDS | ERROR_WORDS | RELATIVE_WORDS | {"1"})


def is_bare_error(heading: Heading) -> bool:
    return heading.has(ERROR_WORDS) and heading.is_only(ERROR_WORDS | RELATIVE_WORDS)


def is_named_as_total(source: TableSource) -> bool:
    heading = source.heading
    if heading.has({SEPARATE}):
        return False
    if heading.has(_TOTAL_WORDS):
        return not heading.has(_NOT_TOTALS)
    is_both = heading.has(STATISTICAL_WORDS) and heading.has(SYSTEMATIC_WORDS)
    is_plain = heading.is_only(_WEAK_TOTAL_WORDS | ANY_ERROR_WORDS | CATEGORIES)
    return is_bare_error(heading) or (is_plain and (is_both or heading.has(_WEAK_TOTAL_WORDS - {"σ", "+"})))


def breadth(total: TableSource) -> int:
    """Narrow totals are settled first, as they can be parts of wider ones."""
    qualifiers = qualifiers_of(total.heading)
    if not qualifiers:
        return _BARE if is_bare_error(total.heading) else GRAND
    return _SYSTEMATIC if qualifiers <= SYSTEMATIC_WORDS else _NARROW


def could_include(total: TableSource, part: TableSource) -> bool:
    """Going by the headings. A qualifier that we do not know, as in "total on mW", rules nothing out."""
    qualifiers = qualifiers_of(total.heading)
    if qualifiers.isdisjoint(NARROWING) or qualifiers & _EXCLUDING:
        return True
    if part.heading.has({SEPARATE}):
        return False
    if is_statistical(total):
        return is_statistical(part)
    if is_statistical(part) and part.heading.is_only(ANY_ERROR_WORDS | _TOTAL_WORDS | {"data"}):
        return qualifiers <= _EXPERIMENTAL
    if is_named_as_total(part) and breadth(part) == breadth(total) == _NARROW:
        return qualifiers < qualifiers_of(part.heading)
    is_all_systematics = part.heading.is_only(SYSTEMATIC_WORDS | ERROR_WORDS | _TOTAL_WORDS)
    return not is_all_systematics or qualifiers <= SYSTEMATIC_WORDS | _EXPERIMENTAL
