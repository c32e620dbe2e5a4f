"""Replace a workspace's data by what its model expects, or add a signal to them."""

import math
from collections.abc import Mapping

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.errors import InputError
from pyhf_gvm.results.estimates import FitResult
from pyhf_gvm.spec.binning import channel_slices
from pyhf_gvm.spec.compiled import NO_SIGNAL, CompiledModel
from pyhf_gvm.spec.data_vectors import expected_data
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.structure import Spec, observations_in, parameters_in, with_block
from pyhf_gvm.spec.validation import check_workspace


def true_parameters(model: CompiledModel, poi_value: float | None, fit: FitResult | None = None) -> Array:
    """The starting values, or a fit's where it has them, with the POI at a value if one is given."""
    fitted = dict(zip(fit.labels, fit.bestfit.tolist(), strict=True)) if fit else {}
    if fit and fitted.keys().isdisjoint(model.labels):
        raise InputError("this fit is of a model with other parameters.")
    x = np.array([fitted.get(label, start) for label, start in zip(model.labels, model.init, strict=True)])
    poi = model.poi_index
    if poi_value is None or (poi is None and poi_value == 0):
        return x
    if poi is None:
        raise InputError(f"there is no parameter of interest to put at {poi_value:g}. {NO_SIGNAL}")
    if not (math.isfinite(poi_value) and model.lower[poi] <= poi_value <= model.upper[poi]):
        raise InputError(
            f'"{model.poi_name}" cannot be {poi_value:g}, outside its bounds '
            f"[{model.lower[poi]:g}, {model.upper[poi]:g}]. Widen them."
        )
    x[poi] = poi_value
    return x


def with_asimov(spec: Json, model: CompiledModel, x: Array) -> Spec:
    """The workspace with the data that `model` expects at x, auxiliary ones included."""
    data = expected_data(model, x)
    sets = model.parameters.sets
    auxiliary = model.likelihood.constraints.expected(x)
    moved = {
        name: values
        for name, each in sets.items()
        if each.auxdata and (values := auxiliary[each.indices].tolist()) != list(each.auxdata)
    }
    measurements = [_with_auxdata(each, moved) for each in spec["measurements"]]
    return with_block(_with_counts(spec, model, data) | {"measurements": measurements}, asimov=True)


def with_data_of(spec: Json, asimov: Json) -> Spec:
    """The workspace with the data of an Asimov one for the same channels, such as that of another signal."""
    known, measurements = parameters_in(spec).sets, []
    for own, other in zip(spec["measurements"], asimov["measurements"], strict=True):
        configs = [
            each for each in other["config"]["parameters"] if each["name"] in known and "auxdata" in each
        ]
        measurements.append(_with_auxdata(own, {each["name"]: each["auxdata"] for each in configs}))
    return with_block(
        {**spec, "observations": asimov["observations"], "measurements": measurements}, asimov=True
    )


def with_injected(spec: Json, model: CompiledModel, strength: float) -> Spec:
    """The workspace with the pre-fit signal of this strength added to its observations."""
    with_signal = true_parameters(model, strength)
    without = model.init.copy()
    if model.poi_index is not None:
        without[model.poi_index] = 0
    signal = model.unmasked.deviance.expected(with_signal) - model.unmasked.deviance.expected(without)
    injected = _with_counts(spec, model, model.data(observations_in(spec))[: len(signal)] + signal)
    check_workspace(injected)
    return injected


def _with_counts(spec: Json, model: CompiledModel, counts: Array) -> Spec:
    """Observations of channels that the model lacks go too, as they would not be blind."""
    own = channel_slices(model.channel_sizes)
    names = [each["name"] for each in spec["observations"] if each["name"] in own]
    return {**spec, "observations": [{"name": name, "data": counts[own[name]].tolist()} for name in names]}


def _with_auxdata(measurement: Json, auxdata: Mapping[str, list[float]]) -> Json:
    configs = {config["name"]: config for config in measurement["config"]["parameters"]}
    configs |= {
        name: {**configs.get(name, {"name": name}), "auxdata": each} for name, each in auxdata.items()
    }
    return {**measurement, "config": {**measurement["config"], "parameters": list(configs.values())}}
