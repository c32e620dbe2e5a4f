"""Which of a source's parameters share an unknown scale, and with what ε."""

from typing import Any

from pyhf_gvm.combination.sources import Source
from pyhf_gvm.errors import InputError
from pyhf_gvm.spec.edits import read_epsilon
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.stored_terms import check_epsilon


def terms_of(entry: Json, source: Source) -> list[dict[str, Any]]:
    """The source's constraint terms, as a workspace stores them. There are none for ε = 0."""
    epsilon: Any = read_epsilon(entry)[0] if "samples" in entry else entry.get("epsilon", 0.0)
    is_list = isinstance(epsilon, list)
    epsilons = [check_epsilon(each) for each in (epsilon if is_list else [epsilon])]
    if "total" in entry and any(epsilons):
        raise InputError("it is the undocumented rest of a total, which takes no epsilon.")
    independent = entry.get("independent", is_list or source.controls is not None)
    if is_list and not independent:
        raise InputError(
            "a dependent source has one scale, so one epsilon. Give one, or make it independent."
        )
    if is_list and len(epsilons) != len(source.slots):
        slots = "measurements" if source.controls is None else "controls"
        raise InputError(f"it has {len(epsilons)} epsilons for {len(source.slots)} {slots}. Give one each.")
    if independent and source.controls is None and not source.is_uncorrelated:
        raise InputError(
            "it is correlated, so its measurements cannot have independent scales. "
            'Give it one epsilon without "independent", or give it a structure.'
        )
    if not any(epsilons) or not source.parts.rank:
        return []
    if not is_list:
        term = {"name": source.name, "parameters": [source.name], "epsilon": epsilons[0]}
        return [term | {"independent": True} if independent else term]
    components = {f"{source.name}[{i}]": epsilons[slot] for i, slot in enumerate(source.parts.pivots)}
    return [
        {"name": name, "parameters": [name], "epsilon": each} for name, each in components.items() if each
    ]
