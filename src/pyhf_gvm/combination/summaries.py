"""Weights, breakdowns and checks of compatibility, with the errors as quoted and at the fitted scales."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from pyhf_gvm.arrays import Array, Indices
from pyhf_gvm.combination.inputs import Inputs
from pyhf_gvm.errors import some_of
from pyhf_gvm.linalg.blue import Blue
from pyhf_gvm.results.average_parts import (
    Experiment,
    LeftOut,
    LinearEstimate,
    MeasurementSummary,
    Pair,
    SourceSummary,
)
from pyhf_gvm.results.estimates import TermFit
from pyhf_gvm.spec.parameters import Json, Parameters

_NO_GROUP = "(no group)"
_MOST_WEIGHTS, KEPT_WEIGHTS = 200_000, 10
"""With more measurements × observables, each observable keeps only so many weights, the largest."""

FittedTerms = Mapping[str, list[tuple[Indices, TermFit]]]
"""By source: each of its terms, with the rows of its parameters."""


def is_abridged(inputs: Inputs) -> bool:
    return len(inputs.names) * len(inputs.observables) > _MOST_WEIGHTS


class Weighting:
    """What each measurement and each source does to the linear estimate."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        sources = inputs.sources.values()
        self._responses = np.vstack([source.parts.responses for source in sources])
        self._lone = np.concatenate([source.lone for source in sources])
        self._lone_shifts = np.concatenate([source.lone_shifts for source in sources])
        self.columns: dict[str, Indices] = {}
        """Where each source's parameters are in `effects`."""
        correlated = 0
        lone = len(self._responses)
        for each in sources:
            self.columns[each.name] = np.append(
                correlated + np.arange(each.parts.rank), lone + np.arange(len(each.lone))
            )
            correlated += each.parts.rank
            lone += len(each.lone)

    def _of_parameters(self, by_measurement: Array) -> Array:
        return np.hstack(
            [by_measurement @ self._responses.T, by_measurement[:, self._lone] * self._lone_shifts]
        )

    @cached_property
    def effects(self) -> Array:
        """(observables, parameters): the change of the estimate if the data move as one parameter would."""
        return self._of_parameters(self.inputs.blue.weights)

    @cached_property
    def _whitened_and_absorbed(self) -> list[Array]:
        blue = self.inputs.blue
        return [self._of_parameters(each).T.copy() for each in (blue.total.whitener, blue.absorbed)]

    def measured_among(self, columns: Indices) -> Array:
        """How much the data take off the unit covariance of these parameters."""
        whitened, absorbed = (each[columns] for each in self._whitened_and_absorbed)
        return whitened @ whitened.T - absorbed @ absorbed.T

    def observables(self) -> list[LinearEstimate]:
        blue = self.inputs.blue
        measured = np.array(self.inputs.predictions.measured)
        factors = [
            blue.scale_factor(
                np.flatnonzero(measured == name) if all(self.inputs.predictions.measured) else None
            )
            for name in self.inputs.observables
        ]
        return self._estimates(blue.estimate, blue.errors, blue.weights, self.effects, factors)

    def functions(self, values: Array, gradients: Array) -> list[LinearEstimate]:
        """Of the observables, linearised."""
        blue = self.inputs.blue
        errors = blue.errors_of(gradients)
        factors = [blue.scale_factor()] * len(values)
        return self._estimates(values, errors, gradients @ blue.weights, gradients @ self.effects, factors)

    def _estimates(
        self, values: Array, errors: Array, weights: Array, effects: Array, factors: Sequence[float]
    ) -> list[LinearEstimate]:
        sources, variances = self.inputs.sources, {}
        groups: dict[str, Array] = defaultdict(lambda: np.zeros(len(values)))
        for name, source in sources.items():
            variances[name] = (effects[:, self.columns[name]] ** 2).sum(axis=1)
            if source.parts.has_leftover:
                variances[name] += (weights @ source.parts.leftover * weights).sum(axis=1)
        if any(source.group for source in sources.values()):
            for name, source in sources.items():
                groups[source.group or _NO_GROUP] += variances[name]
        parts = _by_row(variances, len(values)), _by_row(groups, len(values))
        rows = zip(values.tolist(), errors.tolist(), map(self._named, weights), *parts, factors, strict=True)
        return [LinearEstimate(*row) for row in rows]

    def _named(self, weights: Array) -> dict[str, float]:
        names = self.inputs.names
        if not is_abridged(self.inputs):
            return dict(zip(names, weights.tolist(), strict=True))
        largest = np.argpartition(-np.abs(weights * self.inputs.total.widths), KEPT_WEIGHTS)[:KEPT_WEIGHTS]
        return {names[index]: float(weights[index]) for index in np.sort(largest)}


def _by_row(variances: Mapping[str, Array], rows: int) -> list[dict[str, float]]:
    table = np.array(list(variances.values())).reshape(-1, rows).T
    return [
        dict(zip(variances, row, strict=True)) for row in (np.sign(table) * np.sqrt(np.abs(table))).tolist()
    ]


def terms_by_source(terms: Sequence[TermFit], parameters: Parameters) -> FittedTerms:
    places = {label: index for index, label in enumerate(parameters.labels)}
    found: FittedTerms = defaultdict(list)
    for term in terms:
        indices = np.array([places[label] for label in term.parameters])
        owner = parameters.owners[indices[0]]
        found[owner.name].append((indices - owner.start, term))
    return dict(found)


def at_fitted_scales(inputs: Inputs, terms: FittedTerms, best: Array) -> Inputs:
    """At fixed scales the likelihood is Gaussian, so the best fit is BLUE with each source rescaled."""
    sources = dict(inputs.sources)
    for name, own in terms.items():
        scales = np.ones(sources[name].rank)
        for rows, term in own:
            scales[rows] = term.scale
        sources[name] = sources[name].at_scales(scales)
    return replace(inputs, sources=sources, point=best)


def source_summaries(inputs: Inputs, fitted: FittedTerms) -> tuple[SourceSummary, ...]:
    summaries = []
    for name, source in inputs.sources.items():
        labels = source.labels
        terms = {
            name if len(rows) == source.rank else some_of([labels[row] for row in rows], 3): term
            for rows, term in fitted.get(name, ())
        }
        shares = source.leftover_variances / np.where(source.variances > 0, source.variances, 1.0)
        summaries.append(
            SourceSummary(
                name=name,
                group=source.group,
                is_statistical=name in inputs.statistical,
                rank=source.rank,
                lowest_eigenvalue=source.parts.lowest_eigenvalue,
                leftover=float(shares[np.abs(shares).argmax()]),
                scale_count=len(terms),
                epsilons={label: float(term.epsilon) for label, term in terms.items()},
                scales={label: float(term.scale) for label, term in terms.items()},
                unbiased_scales={label: float(term.unbiased_scale) for label, term in terms.items()},
            )
        )
    return tuple(summaries)


def measurement_summaries(
    spec: Json, quoted: Inputs, fitted: Inputs, best: Array, left_out: Sequence[LeftOut | None]
) -> tuple[MeasurementSummary, ...]:
    predictions = fitted.predictions.at(best)
    squares = {
        name: source.absolute(quoted.values, quoted.values).sides.T ** 2
        for name, source in quoted.written.items()
    }
    total_sides, statistical_sides = (
        np.sqrt(sum((squares[name] for name in names), np.zeros((len(predictions), 2)))).tolist()
        for names in (squares, quoted.statistical)
    )
    statistical = sum(
        (quoted.sources[name].variances for name in quoted.statistical), np.zeros(len(predictions))
    )
    return tuple(
        MeasurementSummary(
            name=entry["name"],
            observable=quoted.predictions.measured[index],
            value=float(quoted.values[index]),
            error=float(quoted.total.widths[index]),
            statistical_error=math.sqrt(statistical[index]),
            quoted_errors=(total_sides[index][0], total_sides[index][1]),
            quoted_statistical_errors=(statistical_sides[index][0], statistical_sides[index][1]),
            fitted_error=float(fitted.total.widths[index]),
            prediction=float(predictions[index]),
            blue_pull=quoted.blue.pulls[index],
            pull=fitted.blue.pulls[index],
            left_out=left_out[index],
            x=entry.get("x"),
            experiment=experiment_of(entry),
        )
        for index, entry in enumerate(spec["measurements"])
    )


def experiment_of(measurement: Json) -> str:
    """As it says, or else its name without the last word."""
    return str(measurement.get("experiment") or re.sub(r"(?<=.)[ _][^ _]+$", "", measurement["name"]))


def experiments(inputs: Inputs, measurements: Sequence[MeasurementSummary]) -> tuple[Experiment, ...]:
    """For two observables: the measurements that belong together."""
    members: dict[str, list[int]] = defaultdict(list)
    if len(inputs.observables) == 2 and all(inputs.predictions.measured):
        for index, each in enumerate(measurements):
            members[each.experiment].append(index)
    found = []
    for name, own in members.items():
        if len(own) == len({measurements[index].observable for index in own}):
            correlation = inputs.total.matrix[own[0], own[-1]] / inputs.total.widths[[own[0], own[-1]]].prod()
            found.append(Experiment(name, tuple(inputs.names[index] for index in own), float(correlation)))
        else:
            found += [Experiment(inputs.names[index], (inputs.names[index],), 1.0) for index in own]
    return tuple(found)


def least_compatible_pairs(inputs: Inputs, fitted: Blue, most: int) -> tuple[tuple[Pair, ...], int]:
    """The `most` pairs that measure the same quantity and differ most, and how many pairs there are."""
    kinds = inputs.predictions.kinds
    first, second = np.nonzero(np.triu(kinds[:, None] == kinds, 1))
    differences = inputs.values[first] - inputs.values[second]
    quoted, refitted = (
        np.abs(differences) / blue.difference_errors(first, second) for blue in (inputs.blue, fitted)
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
