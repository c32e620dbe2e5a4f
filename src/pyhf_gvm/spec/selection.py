"""Find the parameters that a name or a wildcard stands for."""

import logging
from collections.abc import Collection

from pyhf_gvm.errors import InputError, near_misses, some_of
from pyhf_gvm.spec.names import matching
from pyhf_gvm.spec.parameters import Parameters
from pyhf_gvm.spec.stored_terms import require_gaussian

log = logging.getLogger(__name__)


def indices_matching(pattern: str, parameters: Parameters, *, may_be_empty: bool = False) -> list[int]:
    """The positions of the parameters, of any kind, that a name or a wildcard stands for."""
    known = dict.fromkeys([*parameters.sets, *parameters.labels])
    if not (names := [pattern] if pattern in known else matching(pattern, known)) and not may_be_empty:
        raise InputError(f'"{pattern}" matches no parameter.{_near_misses(pattern, list(parameters.sets))}')
    return sorted({index for name in names for index in parameters.indices(name)})


def select(pattern: str, parameters: Parameters, groups: Collection[str] = ()) -> tuple[list[str], list[str]]:
    """The Gaussian-constrained sets or components that match, and the groups that do.

    A name that exists means itself, whatever characters it holds.
    """
    if not isinstance(pattern, str):
        raise InputError(f"{pattern!r} is not a name. Give text.")
    components = parameters.labels if "[" in pattern else []
    if pattern in parameters.sets or pattern in components:
        require_gaussian(parameters.owners[parameters.indices(pattern)[0]])
        return [pattern], [pattern] if pattern in groups else []
    if pattern in groups:
        return [], [pattern]
    found, skipped = [], {}
    for name in matching(pattern, dict.fromkeys([*parameters.sets, *components])):
        owner = parameters.sets.get(name) or parameters.owners[parameters.index(name)]
        if owner.constraint == "normal":
            found.append(name)
        else:
            skipped[owner.name] = f"{owner.name} ({owner.kind})"
    named = matching(pattern, groups)
    listed = some_of(list(skipped.values()))
    # "*" asks for all that there are, even if that is none.
    if not found and not named and pattern != "*":
        if skipped:
            raise InputError(f'"{pattern}" matches only parameters with no Gaussian constraint: {listed}.')
        hint = _near_misses(pattern, [*parameters.sets, *components, *groups])
        raise InputError(f'"{pattern}" matches no parameter.{hint}')
    if skipped:
        log.warning('"%s" skips parameters with no Gaussian constraint: %s.', pattern, listed)
    return found, named


def _near_misses(pattern: str, names: list[str]) -> str:
    """A wildcard is often wrong only in its case, or in what comes before it."""
    core = pattern.strip("* ").casefold()
    containing = [f'"{name}"' for name in names if matching(f"*{core}*", [name.casefold()])]
    if containing:
        return f" Did you mean {' or '.join(containing[:3])}?"
    stems = [name[: len(core)] + "*" for name in names] if pattern.endswith("*") else names
    return near_misses(pattern, stems) or ' "pyhf-gvm inspect" lists the parameters.'
