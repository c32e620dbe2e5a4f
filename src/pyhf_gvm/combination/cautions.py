"""What an average must say about a fit that its model strains to explain."""

import math

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.combination.state import State
from pyhf_gvm.combination.summaries import FittedTerms
from pyhf_gvm.errors import some_of
from pyhf_gvm.linalg.factorisation import RANK_THRESHOLD
from pyhf_gvm.spec.parameters import Parameters

_SQUEEZED = 4.0
"""In σ along a short side. So far out, the end of that side decides the fit more than the errors do."""


def of_shared_scales(state: State, fitted: FittedTerms) -> list[str]:
    """A note for each scale that several measurements share, if it grew by more than its ε."""
    notes = []
    for entry in state.spec["sources"]:
        source = state.quoted.sources[entry["name"]]
        grown = [
            (math.sqrt(term.unbiased_scale), rows)
            for rows, term in fitted.get(source.name, ())
            if term.unbiased_scale > (1 + term.epsilon) ** 2
        ]
        widths = [width for width, rows in grown if source.responses[rows].any(axis=0).sum() > 1]
        if not widths or source.has_private_parts:
            continue
        way_out = "give ε to an uncorrelated source too"
        if "blocks" in entry:
            way_out = 'remove its "blocks"'
        elif source.parts.lowest_eigenvalue > RANK_THRESHOLD and not source.has_controls:
            way_out = 'pass --independent, or write "independent: true" in the source'
        notes.append(
            f'"{source.name}" grew by a factor of {max(widths):.2g} for all the measurements that share its '
            f"scale, so no single one of them can lose weight by it. To allow that, {way_out}."
        )
    return notes


def of_short_sides(state: State, parameters: Parameters, best: Array) -> list[str]:
    """The likelihood of a statistical error +a −b ends at a distance ab/|a − b| on its short side."""
    squeezed: list[str] = []
    for source in state.inputs.sources.values():
        if source.two_sides and source.two_sides.rule == "barlow":
            shifts = best[parameters.indices(source.name)] @ source.responses
            is_squeezed = shifts * np.sign(source.two_sides.even) > _SQUEEZED * source.sides.mean(axis=0)
            squeezed += [f'"{state.quoted.names[index]}"' for index in np.flatnonzero(is_squeezed)]
    doubt = (
        f"The fit is over {_SQUEEZED:g}σ out on the short side of {some_of(squeezed)}, near where the "
        "likelihood of its statistical error ends. The measurements disagree, and the interval is too narrow."
    )
    return [doubt] if squeezed else []
