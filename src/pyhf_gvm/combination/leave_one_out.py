"""The result without each measurement in turn.

It is that of `Combination.without`. Where it can, it starts from the checked arrays of the whole combination.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pyhf_gvm.arrays import Array, Indices
from pyhf_gvm.combination.conversion import (
    indefinite_gaussian_part,
    weakest_direction,
    with_loan,
)
from pyhf_gvm.combination.inputs import Inputs
from pyhf_gvm.combination.linear_likelihood import LinearLikelihoods
from pyhf_gvm.combination.settling import fitted_observables
from pyhf_gvm.combination.sources import Source, summed
from pyhf_gvm.combination.state import State
from pyhf_gvm.combination.summaries import is_abridged
from pyhf_gvm.errors import GVMError
from pyhf_gvm.infer.profiling.fitter import Fitter
from pyhf_gvm.likelihood.likelihood import Likelihood
from pyhf_gvm.likelihood.problem import Dataset
from pyhf_gvm.likelihood.terms import Term
from pyhf_gvm.linalg.factorisation import ROUNDING, connected_blocks, factorise_together, standardised
from pyhf_gvm.linalg.whitening import whitener_of
from pyhf_gvm.results.average_parts import LeftOut

# Measurements² × (measurements + parameters with ε or asymmetry): about a second of refits.
_REFIT_BUDGET = 200_000
_COST_OF_ASYMMETRY = 5


def leave_each_out(
    state: State, whole: Fitter, refits: bool | None, notes: list[str]
) -> list[LeftOut | None]:
    """None where an observable needs the measurement. By default there are only cheap `refits`."""
    inputs = state.quoted
    count = len(state.quoted.names)
    is_fixed_linear = not (inputs.follows_the_fit or inputs.predictions.formulas or state.inputs.is_curved)
    if refits is None:
        work = count**2 * (count + whole.likelihood.size - len(inputs.observables))
        refits = work * (_COST_OF_ASYMMETRY if state.inputs.is_curved else 1) <= _REFIT_BUDGET
        if not refits and (state.has_epsilon or not is_fixed_linear):
            held = "" if is_fixed_linear else ", with the shifts and slopes of the whole fit"
            notes.append(
                f"At this size, leave-one-out is for BLUE only{held}. Ask for it to refit each time."
            )
    found = [_by_blue(inputs, index, is_the_fit=state.is_blue) for index in range(count)]
    if not refits or (is_fixed_linear and not state.has_epsilon):
        return found
    is_regrouped = any("blocks" in entry for entry in state.spec["sources"]) or any(
        source.has_private_parts for source in inputs.sources.values()
    )
    quick = _Refitter(inputs, whole) if is_fixed_linear and count > 1 and not is_regrouped else None
    for index, by_blue in enumerate(found):
        try:
            if by_blue and quick and not quick.splits_a_block(index):
                found[index] = replace(by_blue, values=quick.values_without(index))
            elif by_blue:
                found[index] = _from_the_start(state, index)
        except GVMError as error:
            notes.append(f'There is no refit without "{inputs.names[index]}": {error}')
    return found


def _by_blue(inputs: Inputs, index: int, *, is_the_fit: bool) -> LeftOut | None:
    if (found := inputs.blue.without(index)) is None:
        return None
    kept: Sequence[int] = range(len(inputs.observables))
    if is_abridged(inputs):
        kept = [int(np.abs(inputs.blue.weights[:, index] / inputs.blue.errors).argmax())]
    values, errors = ({inputs.observables[row]: float(each[row]) for row in kept} for each in found)
    return LeftOut(values, errors, values if is_the_fit else None)


def _from_the_start(state: State, index: int) -> LeftOut:
    rest = state.restricted([other for other in range(len(state.quoted.names)) if other != index])
    blue, names = rest.quoted.blue, rest.quoted.observables
    fitted = blue.estimate if rest.is_blue else fitted_observables(rest.inputs, rest.terms)
    return LeftOut(
        *(dict(zip(names, each.tolist(), strict=True)) for each in (blue.estimate, blue.errors, fitted))
    )


class _Refitter:
    """Each refit has the parameters of the whole fit. One left with no effect drops out of its term."""

    def __init__(self, inputs: Inputs, whole: Fitter) -> None:
        self._inputs, self._model = inputs, whole.model
        parameters = whole.model.parameters
        count = len(inputs.names)
        self._observables = np.array([parameters.index(name) for name in inputs.observables])
        self._problem = whole.problem.bounding(self._observables, -np.inf, np.inf)
        self._likelihoods = LinearLikelihoods(count - 1, whole.likelihood.constraints.sigmas)

        # (parameters, measurements). The rows of the `changing` blocks are filled anew for each refit.
        self._responses = np.zeros((whole.likelihood.size, count))
        self._responses[self._observables] = inputs.blue.design.T
        self._gaussian = summed(inputs.sources.values(), parameters.sets)
        changing: list[tuple[Array, Indices]] = []
        for source in (source for name, source in inputs.sources.items() if name in parameters.sets):
            own = np.array(parameters.indices(source.name))
            self._responses[own] = source.responses
            for covariance, rows in _changing_blocks(source):
                changing.append((covariance, own[rows]))
                self._gaussian -= covariance - source.parts.responses[rows].T @ source.parts.responses[rows]
        self._widths = np.array([np.sqrt(each.diagonal()) for each, _ in changing]).reshape(-1, count)
        correlations = [standardised(each)[1] for each, _ in changing]
        self._correlations = np.array(correlations).reshape(-1, count, count)
        # Fewer measurements never raise a rank, so the largest directions fit in the block's own parameters.
        slots = [
            (parameter, number, direction)
            for number, (_, own) in enumerate(changing)
            for direction, parameter in enumerate(own[: count - 1])
        ]
        self._rows, self._block_of_row, self._direction_of_row = np.array(slots, np.intp).reshape(-1, 3).T
        self._all_rows = [parameter for _, own in changing for parameter in own]

    def splits_a_block(self, index: int) -> bool:
        """Whether others are correlated only through this measurement. They then get scales of their own."""
        links = np.abs(self._correlations) > ROUNDING
        neighbours = links[:, index] & (np.arange(links.shape[1]) != index)
        # Mostly one of its neighbours is linked to all the others.
        has_hub = ((links | ~neighbours[:, None]).all(axis=2) & neighbours).any(axis=1)
        for block in np.flatnonzero(neighbours.any(axis=1) & ~has_hub):
            links[block, index] = links[block, :, index] = False
            if len(set(connected_blocks(links[block])[neighbours[block]])) > 1:
                return True
        return False

    def values_without(self, index: int) -> dict[str, float] | None:
        """The fitted observables; None if one of them needs this measurement."""
        inputs = self._inputs
        if (found := inputs.blue.without(index)) is None:
            return None
        inputs.require_harmless_asymmetries(without=index)
        blue_values = found[0]
        kept = np.flatnonzero(np.arange(len(inputs.names)) != index)
        likelihood = self._likelihood(kept)
        # The fit is of the change from BLUE, so it starts at 0.
        residuals = (inputs.values - inputs.blue.design @ blue_values)[kept]
        zeros = np.zeros(likelihood.size)
        data = Dataset(residuals, zeros, np.ones(likelihood.terms.count), likelihood.terms.k)
        # Only the names of the parameters are still those of the whole model.
        model = replace(self._model, likelihood=likelihood, init=zeros)
        change = Fitter(model, self._problem.with_data(data), zeros).best(margin=0).x[self._observables]
        return dict(zip(inputs.observables, (blue_values + change).tolist(), strict=True))

    def _likelihood(self, kept: Indices) -> Likelihood:
        directions, leftover = factorise_together(self._widths[:, kept], _among(self._correlations, kept))
        responses = self._responses[:, kept]
        responses[self._all_rows] = 0
        responses[self._rows] = directions[self._block_of_row, self._direction_of_row]

        gaussian = _among(self._gaussian, kept) + leftover
        total = _among(self._inputs.total.matrix, kept)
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


def _changing_blocks(source: Source) -> Iterator[tuple[Array, Indices]]:
    """The covariance and the rows of each block whose rank and leftover depend on who is present."""
    parts = source.parts
    if source.has_controls or not (parts.rank > 1 or parts.has_leftover):
        return
    covariance = source.covariance
    blocks = source.blocks[: parts.rank]
    for block in np.unique(blocks):
        is_inside = parts.responses[blocks == block].any(axis=0)
        yield covariance * np.outer(is_inside, is_inside), np.flatnonzero(blocks == block)


def _among(matrices: Array, kept: Indices) -> Array:
    return matrices.take(kept, axis=-1).take(kept, axis=-2)
