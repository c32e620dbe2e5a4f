"""Weights, breakdowns and checks of compatibility, with the errors as quoted and at the fitted scales."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.combination.inputs import Inputs
from pyhf_gvm.linalg.blue import Blue
from pyhf_gvm.results.average_parts import LeftOut, LinearEstimate, MeasurementSummary, Pair, SourceSummary
from pyhf_gvm.results.estimates import TermFit

_NO_GROUP = "(no group)"


@dataclass(frozen=True, eq=False)
class Weighting:
    """A covariance for each source, and the linear estimate that their sum gives."""

    covariances: dict[str, Array]
    blue: Blue

    def estimates(self, inputs: Inputs) -> dict[str, LinearEstimate]:
        """By observable."""
        variances = {name: self.blue.variances_from(part) for name, part in self.covariances.items()}
        groups: dict[str, Array] = defaultdict(lambda: np.zeros(len(inputs.observables)))
        if any(source.group for source in inputs.sources.values()):
            for name, source in inputs.sources.items():
                groups[source.group or _NO_GROUP] += variances[name]
        return {
            observable: LinearEstimate(
                value=float(self.blue.estimate[row]),
                error=float(self.blue.errors[row]),
                weights=dict(zip(inputs.names, self.blue.weights[row].tolist(), strict=True)),
                breakdown={name: _signed_root(each[row]) for name, each in variances.items()},
                groups={name: _signed_root(each[row]) for name, each in groups.items()},
            )
            for row, observable in enumerate(inputs.observables)
        }


def _signed_root(variance: float) -> float:
    return math.copysign(math.sqrt(abs(variance)), variance)


def as_quoted(inputs: Inputs) -> Weighting:
    return Weighting({name: source.covariance for name, source in inputs.sources.items()}, inputs.blue)


def at_fitted_scales(inputs: Inputs, fitted: Mapping[str, TermFit]) -> Weighting:
    """At fixed scales the likelihood is Gaussian, so the best fit is BLUE with each source rescaled."""
    covariances = {}
    for name, source in inputs.sources.items():
        covariances[name] = source.covariance
        if terms := _terms_by_row(name, source.parts.rank, fitted):
            scales = np.ones(source.parts.rank)
            for row, term in terms.items():
                scales[slice(None) if row is None else row] = term.scale
            responses = source.parts.responses
            covariances[name] = responses.T * scales @ responses + source.parts.leftover
    return Weighting(
        covariances, Blue(inputs.values, inputs.blue.design, np.sum(list(covariances.values()), axis=0))
    )


def _terms_by_row(name: str, rank: int, fitted: Mapping[str, TermFit]) -> dict[int | None, TermFit]:
    """A source's terms: one for all its parameters, under None, or one for each."""
    if name in fitted:
        return {None: fitted[name]}
    return {row: fitted[f"{name}[{row}]"] for row in range(rank) if f"{name}[{row}]" in fitted}


def source_summaries(inputs: Inputs, fitted: Mapping[str, TermFit]) -> tuple[SourceSummary, ...]:
    summaries = []
    for name, source in inputs.sources.items():
        labels, variances = source.labels, np.diag(source.covariance)
        terms = {
            name if row is None else labels[row]: term
            for row, term in _terms_by_row(name, source.parts.rank, fitted).items()
        }
        shares = np.diag(source.parts.leftover) / np.where(variances > 0, variances, 1.0)
        summaries.append(
            SourceSummary(
                name=name,
                group=source.group,
                rank=source.parts.rank,
                lowest_eigenvalue=source.parts.lowest_eigenvalue,
                leftover=float(shares[np.abs(shares).argmax()]),
                epsilons={label: float(term.epsilon) for label, term in terms.items()},
                scales={label: float(term.scale) for label, term in terms.items()},
                unbiased_scales={label: float(term.unbiased_scale) for label, term in terms.items()},
            )
        )
    return tuple(summaries)


def measurement_summaries(
    inputs: Inputs, fitted: Blue, observables: Sequence[str | None], refits: Sequence[dict[str, float] | None]
) -> tuple[MeasurementSummary, ...]:
    """`refits` holds the fitted observables without each measurement."""

    def left_out(index: int) -> LeftOut | None:
        if (found := inputs.blue.without(index)) is None:
            return None
        values, errors = (dict(zip(inputs.observables, each.tolist(), strict=True)) for each in found)
        return LeftOut(values, errors, values if fitted is inputs.blue else refits[index])

    predictions = fitted.design @ fitted.estimate
    return tuple(
        MeasurementSummary(
            name=name,
            observable=observables[index],
            value=float(inputs.values[index]),
            error=float(inputs.blue.widths[index]),
            fitted_error=float(fitted.widths[index]),
            prediction=float(predictions[index]),
            blue_pull=inputs.blue.pulls[index],
            pull=fitted.pulls[index],
            left_out=left_out(index),
        )
        for index, name in enumerate(inputs.names)
    )


def least_compatible_pairs(inputs: Inputs, fitted: Blue, most: int) -> tuple[tuple[Pair, ...], int]:
    """The `most` pairs that measure the same quantity and differ most, and how many pairs there are."""
    kinds = np.unique(inputs.blue.design, axis=0, return_inverse=True)[1].ravel()
    first, second = np.nonzero(np.triu(kinds[:, None] == kinds, 1))
    differences = inputs.values[first] - inputs.values[second]
    quoted, refitted = (
        np.abs(differences) / blue.difference_errors()[first, second] for blue in (inputs.blue, fitted)
    )
    pairs = tuple(
        Pair(
            first=inputs.names[first[i]],
            second=inputs.names[second[i]],
            difference=float(differences[i]),
            sigmas=float(quoted[i]),
            p_value=math.erfc(quoted[i] / math.sqrt(2)),
            fitted_sigmas=float(refitted[i]),
        )
        for i in np.argsort(-quoted, kind="stable")[:most]
    )
    return pairs, len(first)
