"""Sentences that say what errors on errors did to a result."""

import math
from collections.abc import Mapping, Sequence

from pyhf_gvm.errors import some_of
from pyhf_gvm.infer.profiling.doubts import NO_DEGREES_OF_FREEDOM
from pyhf_gvm.infer.studies.claims import EVIDENCE
from pyhf_gvm.results.hypotheses import ChiSquareTest, Limit, Significance
from pyhf_gvm.results.method import RECIPE_NAMES
from pyhf_gvm.results.pieces import Piece, half_width
from pyhf_gvm.results.studies import Sensitivity

WITHOUT, WITH = "Errors as quoted", "With errors on errors"
NO_EPSILON = (
    "No uncertainty has an error on its error, so these are the usual results. "
    "A later section ranks the systematics for which one would matter; set it with --epsilon NAME=0.3."
)
SCAN = (
    "The confidence set is where the curve lies below a threshold. With errors on errors the ratio does not "
    "follow χ², so the calibration moves the thresholds."
)
SENSITIVITY = "Starting from the errors as quoted, each systematic in turn gets a trial error on its error."
_STRETCHED = 1.2
"""A width that changes by less than this factor explains nothing."""


def what_changes(
    name: str, before: tuple[float, Sequence[Piece]], after: tuple[float, Sequence[Piece]]
) -> str:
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
    if not after.ndof:
        return NO_DEGREES_OF_FREEDOM
    return f"The p-value of the fit goes from {before.p_value:.3g} to {after.p_value:.3g}."


def claim_change(before: Significance, after: Significance) -> str:
    """With the terms that explain a drop."""
    if abs(after.observed - before.observed) < 0.005:
        return f"Errors on errors leave the significance at {after.observed:.2f}σ."
    verb = "lower" if after.observed < before.observed else "raise"
    sentence = (
        f"Errors on errors {verb} the significance from {before.observed:.2f}σ to {after.observed:.2f}σ."
    )
    stretched = [
        f"{each.name} (pulled by {each.pull:+.1f}σ, width ×{each.width:.1f})"
        for each in after.strained
        if each.width > _STRETCHED
    ]
    return sentence + (
        f" A fit without signal can explain the excess by stretching {some_of(stretched)}."
        if stretched
        else ""
    )


def limit_change(name: str, before: Limit, after: Limit) -> str:
    def change(old: float, new: float) -> str:
        return f"from {old:.3g} to {new:.3g}"

    sentence = (
        f"Errors on errors take the limit on {name} {change(before.observed, after.observed)}, "
        f"and the expected one {change(before.expected[2], after.expected[2])}."
    )
    return sentence + (
        " The nominal signal is no longer excluded." if before.observed < 1 <= after.observed else ""
    )


def weakest_point(result: Sensitivity) -> str:
    """The one systematic whose ε would change the main claim the most."""
    if not (result.tests and result.rows):
        return ""
    target = (
        "significance" if (result.significance or 0) >= EVIDENCE or "limit" not in result.tests else "limit"
    )
    now = getattr(result, target)
    row = max(
        (row for row in result.rows if not row.is_estimate), key=lambda row: abs(getattr(row, target) - now)
    )
    shown = "{:.2f}σ" if target == "significance" else "{:.3g}"
    lost = "".join(
        f" {claim[0].upper()}{claim[1:]} is lost at ε = {at:.2f}." for claim, at in row.lost_at.items()
    )
    return (
        f"The {target} depends most on the error of {row.name}: ε = {result.epsilon:g} on that alone "
        f"takes it from {shown.format(now)} to {shown.format(getattr(row, target))}.{lost}"
    )


def reasons(scales: Mapping[str, float], bartlett: str, factor: float) -> list[str]:
    """`scales` has each term's unbiased variance scale, and `factor` is E[w] at the best fit."""
    widths = {name: math.sqrt(scale) for name, scale in sorted(scales.items(), key=lambda item: -item[1])}
    grown = [f"{name} (×{width:.2f})" for name, width in widths.items() if width > 1.005]
    smaller = [f"{name} (×{width:.2f})" for name, width in reversed(widths.items()) if width < 1 / _STRETCHED]
    sentences = [
        "Where the data pull a systematic by more than its quoted size would explain, the best fit enlarges "
        f"that uncertainty, so it constrains less: {some_of(grown)}."
        if grown
        else "The data pull no systematic with an error on its error by more than its quoted size "
        "would explain, so the best fit enlarges none."
    ]
    if smaller:
        sentences.append(
            f"The data scatter less than these quoted sizes would make them: {some_of(smaller)}."
        )
    if bartlett == "none":
        return [*sentences, "The calibration is off, so the interval is likely too narrow."]
    return [
        *sentences,
        f"The fitted sizes are themselves uncertain. To allow for that, {RECIPE_NAMES[bartlett]} "
        f"divides the likelihood ratio by {factor:.3f} at the best fit, "
        f"which alone changes the interval by about {100 * (math.sqrt(factor) - 1):+.1f}%.",
    ]
