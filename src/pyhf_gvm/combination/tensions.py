"""How many σ apart two sets of measurements are, or all of them from their fit."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pyhf_gvm.arrays import Array, Indices
from pyhf_gvm.combination.conversion import compiled_model
from pyhf_gvm.combination.inputs import Inputs
from pyhf_gvm.combination.state import State
from pyhf_gvm.combination.summaries import least_compatible_pairs
from pyhf_gvm.errors import GVMError, InputError, some_of
from pyhf_gvm.infer.profiling.fit_quality import fit_test
from pyhf_gvm.infer.profiling.setup import Method
from pyhf_gvm.infer.testing.chi_square_tests import test_values
from pyhf_gvm.results.hypotheses import ChiSquareTest
from pyhf_gvm.results.tensions import Reference, Tension


def of_fit(state: State, method: Method, pairs: int) -> Tension:
    """With those of the `pairs` that are least compatible as quoted."""
    names = state.quoted.names
    found = []
    notes = []
    if len(names) > 2:
        for pair in least_compatible_pairs(state.quoted, state.quoted.blue, pairs)[0]:
            try:
                found.append(_of_pair(state, names.index(pair.first), names.index(pair.second), method))
            except GVMError as error:
                notes.append(f'There is no test of "{pair.first}" and "{pair.second}": {error}')
    tension = _tension(state, partial(_fit_quality, method=method), names, ())
    return replace(tension, pairs=tuple(found), doubts=tension.doubts + notes)


def _of_pair(state: State, first: int, second: int, method: Method) -> Tension:
    """Both measure one quantity, whatever the others' curve or design."""
    plain = {
        key: value for key, value in state.spec.items() if key not in ("design", "parameters", "prediction")
    }
    plain["measurements"] = [{"name": each["name"], "value": each["value"]} for each in plain["measurements"]]
    return between(replace(state, spec=plain), [first], [second], method)


def between(state: State, first: Sequence[int], second: Sequence[int], method: Method) -> Tension:
    """The likelihood ratio for giving the second set an offset in each quantity. Other measurements go."""
    kept = sorted([*first, *second])
    both = state.restricted(kept)
    inputs = both.quoted
    is_second = np.isin(kept, second)
    predictions = inputs.predictions
    names = np.array(inputs.names)
    kinds: Indices = np.unique(predictions.kinds[is_second])
    if all(predictions.measured):
        kinds = np.intersect1d(kinds, predictions.kinds[~is_second])
    if not len(kinds):
        raise InputError(f"{some_of(names[is_second].tolist())} and the others measure nothing in common.")
    moved = (is_second[:, None] & (predictions.kinds[:, None] == kinds)).astype(float)
    references = tuple(
        Reference(
            inputs.names[i], predictions.measured[i], float(inputs.values[i]), float(inputs.total.widths[i])
        )
        for i in np.flatnonzero(is_second)
    )
    return _tension(
        both, partial(_offset_test, moved=moved, method=method), tuple(names[~is_second].tolist()), references
    )


def _offset_test(state: State, moved: Array, method: Method) -> ChiSquareTest:
    if state.quoted.blue.ndof == moved.shape[1]:
        # The offsets then fit exactly, so this is the test of the fit.
        return _fit_quality(state, method)
    offsets = [f"offset of {state.quoted.names[column.argmax()]}".replace("`", "'") for column in moved.T]
    wider = _with_offsets(state.inputs, offsets, moved)
    model = compiled_model(wider, state.terms)
    return test_values(method.set_up(state.data_for(model), model), dict.fromkeys(offsets, 0.0))


def _with_offsets(inputs: Inputs, names: Sequence[str], moved: Array) -> Inputs:
    """Shifts stay as the common fit has them, so that both fits have one likelihood."""
    start = inputs.blue.estimate
    wider = replace(inputs, predictions=inputs.predictions.with_offsets(names, moved, start), point=None)
    return replace(wider, point=wider.blue.estimate)


def _fit_quality(state: State, method: Method) -> ChiSquareTest:
    model, data = state.compiled()
    fitter, calibration, _ = method.set_up(data, model)
    return fit_test(fitter, fitter.best(), calibration)


def _tension(
    state: State, run: Callable[[State], ChiSquareTest], first: tuple[str, ...], second: tuple[Reference, ...]
) -> Tension:
    test = run(state)
    return Tension(
        sigma=test.sigma,
        p_value=test.p_value,
        blue_sigma=(run(state.without_epsilon()) if state.has_epsilon else test).sigma,
        ndof=test.ndof,
        raw_statistic=test.raw_statistic,
        bartlett=test.bartlett,
        scale_counts=state.scale_counts,
        measurements=first,
        against=second,
        doubts=test.doubts + state.doubts,
    )
