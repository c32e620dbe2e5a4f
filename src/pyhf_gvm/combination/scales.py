"""Which of a source's parameters share an unknown scale, and with what ε."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.combination.sources import Source
from pyhf_gvm.errors import InputError
from pyhf_gvm.spec.edits import read_epsilon
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.stored_terms import check_epsilon

Terms = Mapping[str, list[dict[str, Any]]]
"""By source. One with ε = 0 has none."""


def epsilons_of(entry: Json) -> Array:
    """One number, or one for each slot."""
    return np.array(read_epsilon(entry)[0] if "samples" in entry else entry.get("epsilon", 0.0), dtype=float)


def terms_of(entry: Json, source: Source) -> list[dict[str, Any]]:
    """The source's constraint terms, as a workspace stores them. There are none for ε = 0."""
    epsilons = list(map(check_epsilon, epsilons_of(entry).ravel().tolist()))
    is_list = isinstance(entry.get("epsilon"), list)
    if "total" in entry and any(epsilons):
        raise InputError("it is the undocumented rest of a total, which takes no epsilon.")
    if is_list and not entry.get("independent", True):
        raise InputError(
            "a dependent source has one scale, so one epsilon. Give one, or make it independent."
        )
    if is_list and len(epsilons) != len(source.slots):
        slots = "controls" if source.has_controls else "measurements"
        raise InputError(f"it has {len(epsilons)} epsilons for {len(source.slots)} {slots}. Give one each.")
    if not any(epsilons) or not source.rank:
        return []
    if is_list:
        return _term_for_each_block(source, np.array(epsilons))
    term = {"name": source.name, "parameters": [source.name], "epsilon": epsilons[0]}
    return [
        term | {"independent": True} if entry.get("independent", True) and source.block_count > 1 else term
    ]


def _term_for_each_block(source: Source, epsilons: Array) -> list[dict[str, Any]]:
    terms = []
    pivots = np.array(source.pivots)
    responses = source.responses
    for block in dict.fromkeys(source.blocks.tolist()):
        rows = np.flatnonzero(source.blocks == block)
        slots = pivots[rows] if source.has_controls else np.flatnonzero(responses[rows].any(axis=0))
        if len(others := slots[epsilons[slots] != epsilons[slots[0]]]):
            raise InputError(
                f'it correlates "{source.slots[slots[0]]}" with "{source.slots[others[0]]}", so they share a '
                "scale. Give them one epsilon, or give the source a structure."
            )
        if epsilon := float(epsilons[slots[0]]):
            names = [source.name] if source.is_histosys else [f"{source.name}[{row}]" for row in rows]
            terms.append({"name": names[0], "parameters": names, "epsilon": epsilon})
    return terms


def listed(terms: Terms) -> list[dict[str, Any]]:
    return [term for each in terms.values() for term in each]
