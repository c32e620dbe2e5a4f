"""Sentences that say what errors on errors did to a result."""

import math
from collections.abc import Mapping, Sequence

from pyhf_gvm.results.estimates import half_width
from pyhf_gvm.results.hypotheses import ChiSquareTest

Pieces = Sequence[tuple[float, float]]

WITHOUT, WITH = "Errors as quoted", "With errors on errors"
NO_EPSILON = (
    "No uncertainty has an error on its error, so these are the usual results. "
    "The last section ranks the systematics for which one would matter; set it with --epsilon NAME=0.3."
)
SCAN = (
    "The confidence set is where the curve lies below a threshold. With errors on errors the ratio does not "
    "follow χ², so the Bartlett correction moves the thresholds."
)
SENSITIVITY = "Starting from the errors as quoted, each systematic in turn gets a trial error on its error."
_NAMED = 5


def what_changes(name: str, before: tuple[float, Pieces], after: tuple[float, Pieces]) -> str:
    """Each argument is a value with its one-sigma set."""
    old_width, new_width = half_width(before[1]), half_width(after[1])
    if not (0 < old_width < math.inf and new_width < math.inf):
        return f"The data do not confine {name} to a finite interval."
    shift, growth = (after[0] - before[0]) / old_width, new_width / old_width - 1
    move = f"moves {'up' if shift > 0 else 'down'} by {abs(shift):.2f} of its usual error"
    sentence = (
        f"{name} {move if abs(shift) >= 0.005 else 'hardly moves'}, "
        f"and its interval is {100 * abs(growth):.1f}% {'wider' if growth >= 0 else 'narrower'}."
    )
    if len(after[1]) > 1:
        sentence += f" The set has {len(after[1])} pieces: the data allow more than one reading."
    return sentence


def fit_quality(before: ChiSquareTest, after: ChiSquareTest) -> str:
    return f"The p-value of the fit goes from {before.p_value:.3g} to {after.p_value:.3g}."


def reasons(scales: Mapping[str, float], bartlett: str, factor: float) -> list[str]:
    """`scales` has each term's fitted variance scale, and `factor` is E[w] at the best fit."""
    widths = {name: math.sqrt(scale) for name, scale in sorted(scales.items(), key=lambda item: -item[1])}
    grown = [f"{name} (×{width:.2f})" for name, width in widths.items() if width > 1.005]
    shrunk = [f"{name} (×{width:.2f})" for name, width in reversed(widths.items()) if width < 0.995]
    sentences = [
        "Where the data pull a systematic by more than its quoted size, the fit enlarges that uncertainty, "
        f"so it constrains less: {_listed(grown)}."
        if grown
        else "The data pull no systematic with an error on its error by more than its quoted size, "
        "so the fit enlarges none."
    ]
    if shrunk:
        sentences.append(f"Where they pull by less, the fit shrinks it: {_listed(shrunk)}.")
    if bartlett == "none":
        return [*sentences, "The Bartlett correction is off, so the interval is likely too narrow."]
    return [
        *sentences,
        f"The fitted sizes are themselves uncertain, and low on average. The Bartlett correction "
        f"({bartlett}) allows for that: it divides the likelihood ratio by {factor:.3f} at the best fit, "
        f"which alone changes the interval by about {100 * (math.sqrt(factor) - 1):+.1f}%.",
    ]


def _listed(items: list[str]) -> str:
    return ", ".join(items[:_NAMED]) + (f" and {len(items) - _NAMED} more" if len(items) > _NAMED else "")
