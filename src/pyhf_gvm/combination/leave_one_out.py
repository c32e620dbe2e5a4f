"""The fit with errors on errors, without each measurement in turn.

It is that of `Combination.without`, but starts from the checked arrays of the whole combination.
"""

from dataclasses import replace

import numpy as np

from pyhf_gvm.arrays import Array, Indices
from pyhf_gvm.combination.conversion import (
    Terms,
    gaussian_part,
    indefinite_gaussian_part,
    weakest_direction,
    with_loan,
)
from pyhf_gvm.combination.inputs import Inputs
from pyhf_gvm.combination.linear_likelihood import LinearLikelihoods
from pyhf_gvm.combination.sources import Source
from pyhf_gvm.infer.profiling.fitter import Fitter
from pyhf_gvm.likelihood.likelihood import Likelihood
from pyhf_gvm.likelihood.problem import Dataset
from pyhf_gvm.likelihood.terms import Term
from pyhf_gvm.linalg.blue import whitener_of
from pyhf_gvm.linalg.factorisation import factorise_together, standardised


class LeaveOneOut:
    """Each refit has the parameters of the whole fit. One left with no effect drops out of its term."""

    def __init__(self, inputs: Inputs, terms: Terms, whole: Fitter) -> None:
        self._inputs, self._model = inputs, whole.model
        parameters, count = whole.model.parameters, len(inputs.names)
        self._observables = np.array([parameters.index(name) for name in inputs.observables])
        self._problem = whole.problem.bounding(self._observables, -np.inf, np.inf)
        self._likelihoods = LinearLikelihoods(count - 1, whole.likelihood.constraints.sigmas)

        # (parameters, measurements). The rows of the `changing` sources are filled anew for each refit.
        modifiers = [source for name, source in inputs.sources.items() if terms[name]]
        self._responses = np.zeros((whole.likelihood.size, count))
        self._responses[self._observables] = inputs.blue.design.T
        for source in filter(_keeps_its_parameters, modifiers):
            self._responses[parameters.indices(source.name)] = source.parts.responses

        changing = [source for source in modifiers if not _keeps_its_parameters(source)]
        others = [source for source in inputs.sources.values() if source not in changing]
        self._settled_gaussian = gaussian_part(others, {source.name for source in modifiers}, count)
        self._widths, self._correlations = (
            np.zeros((len(changing), count)),
            np.zeros((len(changing), count, count)),
        )
        for number, source in enumerate(changing):
            self._widths[number], self._correlations[number] = standardised(source.covariance)
        # Fewer measurements never raise a rank, so the largest directions fit in the source's own parameters.
        slots = [
            (parameter, number, direction)
            for number, source in enumerate(changing)
            for direction, parameter in enumerate(parameters.indices(source.name)[: count - 1])
        ]
        self._rows, self._source_of_row, self._direction_of_row = np.array(slots, np.intp).reshape(-1, 3).T

    def values_without(self, index: int) -> dict[str, float] | None:
        """The fitted observables; None if one of them needs this measurement."""
        inputs = self._inputs
        if (found := inputs.blue.without(index)) is None:
            return None
        inputs.require_harmless_asymmetries(without=index)
        blue_values, kept = found[0], np.flatnonzero(np.arange(len(inputs.names)) != index)
        likelihood = self._likelihood(kept)
        # The fit is of the change from BLUE, so it starts at 0.
        residuals, zeros = (inputs.values - inputs.blue.design @ blue_values)[kept], np.zeros(likelihood.size)
        data = Dataset(residuals, zeros, np.ones(likelihood.terms.count), likelihood.terms.k)
        # Only the names of the parameters are still those of the whole model.
        model = replace(self._model, likelihood=likelihood, init=zeros)
        change = Fitter(model, self._problem.with_data(data), zeros).best(margin=0).x[self._observables]
        return dict(zip(inputs.observables, (blue_values + change).tolist(), strict=True))

    def _likelihood(self, kept: Indices) -> Likelihood:
        directions, leftover = factorise_together(self._widths[:, kept], _among(self._correlations, kept))
        responses = self._responses[:, kept]
        responses[self._rows] = directions[self._source_of_row, self._direction_of_row]

        gaussian, total = (
            _among(self._settled_gaussian, kept) + leftover,
            _among(self._inputs.blue.total, kept),
        )
        whitener = whitener_of(total)
        if (usable := with_loan(gaussian, total, whitener)) is None:
            direction = np.zeros(len(self._inputs.names))
            direction[kept] = weakest_direction(gaussian, whitener)
            raise indefinite_gaussian_part(self._inputs, direction, all_modifiers=False)
        gaussian, share = usable
        responses[self._model.likelihood.constraints.constrained] *= np.sqrt(share)

        has_effect = np.asarray(responses.any(axis=1))
        terms = [Term(t.name, t.indices[has_effect[t.indices]], None, t.epsilon) for t in self._model.terms]
        return self._likelihoods.of(responses, gaussian, [term for term in terms if len(term.indices)])


def _keeps_its_parameters(source: Source) -> bool:
    """Otherwise they are eigen-directions, whose number and leftover depend on the measurements present."""
    is_fully_correlated = source.parts.rank == 1 and not source.parts.leftover.any()
    return source.controls is not None or source.is_uncorrelated or is_fully_correlated


def _among(matrices: Array, kept: Indices) -> Array:
    return matrices.take(kept, axis=-1).take(kept, axis=-2)
