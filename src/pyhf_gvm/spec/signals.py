"""The signal: what the parameter of interest adds to the yields."""

from dataclasses import replace

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.likelihood.likelihood import Likelihood
from pyhf_gvm.likelihood.problem import Dataset, Problem
from pyhf_gvm.likelihood.signal_path import signal_at
from pyhf_gvm.search.minimum import local_minimum
from pyhf_gvm.spec.carrying import carried
from pyhf_gvm.spec.compiled import CompiledModel, compile_model
from pyhf_gvm.spec.data_vectors import ModelAndData, are_asimov, under_terms
from pyhf_gvm.spec.formulas import parse
from pyhf_gvm.spec.modifiers import MODIFIERS
from pyhf_gvm.spec.modifiers.formula import FormulaFactor, expressions
from pyhf_gvm.spec.modifiers.normfactor import Normfactor
from pyhf_gvm.spec.parameters import Json

_LEAST_INFORMATION = 0.01
"""Of the whole model's. With less, a mask makes the POI's error over ten times as large."""


def mask_hides_signal(model: CompiledModel, problem: Problem, start: Array, poi: int) -> bool:
    """Whether the fitted bins can hardly tell a signal from none. This looks at no data."""
    background = problem.holding(poi, 0.0).clip(start)
    signal = signal_at(model.unmasked, background, poi, start[poi] or 1.0)
    yields = model.unmasked.deviance.expected(background)
    if not 0 < (size := np.sqrt(signal**2 @ (1 / (np.abs(yields) + 1)))) < np.inf:
        return False
    # About 1σ, whatever the POI's unit, and so small that the fits are nearly linear.
    counts = yields + signal / size
    counts[model.unmasked.bins.is_poisson & (counts < 0)] = 0

    def rise(likelihood: Likelihood, counts: Array) -> float:
        asimov = Dataset(counts, likelihood.constraints.expected(background), *problem.data[2:])
        held = problem.with_data(asimov).without_epsilon().holding(poi, 0.0)
        return local_minimum(likelihood, held, background).deviance

    kept = rise(model.likelihood, model.binning.counted(counts))
    return kept < _LEAST_INFORMATION * rise(model.unmasked, counts)


def without_signal(model: CompiledModel, data: Array) -> ModelAndData:
    """The background alone, as if no signal had been patched in.

    A POI at 0 is not enough: a signal's yields count in the width of a staterror, and its systematics in the
    terms that they share.
    """
    named = [name for name in (model.poi_name, *model.other_pois) if name]
    owners = model.parameters.owners
    pois = {name for name in named if MODIFIERS[owners[model.parameters.index(name)].kind].can_be_signal}
    if not pois:
        return ModelAndData(model, data)
    spec = _without_signal_samples(model, pois)
    background = compile_model(spec, poi_name=None, binning=model.binning, **vars(model.settings))
    old = np.array([model.parameters.index(label) for label in background.labels], dtype=np.intp)
    is_poi = np.isin(background.labels, list(pois))
    # A bin's factor is fixed where it has no yield, which may be so only with or only without the signal.
    is_changed = (model.fixed != (model.parameters.is_fixed | model.idle()))[old]
    background = replace(
        background,
        init=np.where(is_poi, 0, model.init[old]),
        lower=model.lower[old],
        upper=model.upper[old],
        fixed=np.where(is_changed, model.fixed[old], background.fixed) | is_poi,
    )
    bins, before = sum(model.channel_sizes.values()), model.likelihood.constraints
    auxiliary = np.zeros(len(model.init))
    auxiliary[before.constrained] = data[bins : bins + len(before.constrained)]
    after = background.likelihood.constraints
    carried_over = after.expected(before.preferred(auxiliary, model.init)[old])[after.constrained]
    vector = np.concatenate([data[:bins], carried_over])
    return ModelAndData(background, under_terms(vector, background, is_asimov=are_asimov(data, model)))


def _without_signal_samples(model: CompiledModel, pois: set[str]) -> Json:
    """They stay, empty, as a channel needs a sample."""

    def emptied(sample: Json) -> Json:
        if any(_vanishes(modifier, pois) for modifier in sample["modifiers"]):
            return {**sample, "data": [0.0] * len(sample["data"]), "modifiers": []}
        return sample

    spec = model.spec
    workspace = {
        **spec,
        "observations": [{"name": name, "data": [0.0] * size} for name, size in model.channel_sizes.items()],
        "measurements": [{"name": "", "config": {"poi": "", "parameters": spec.get("parameters", [])}}],
    }
    channels = [{**each, "samples": list(map(emptied, each["samples"]))} for each in spec["channels"]]
    block = carried(workspace, workspace | {"channels": channels}).get("gvm", {})
    return {**spec, "channels": channels, "gvm": block}


def _vanishes(modifier: Json, pois: set[str]) -> bool:
    """Whether this factor is 0 without signal."""
    if modifier["type"] != FormulaFactor.name:
        return modifier["type"] == Normfactor.name and modifier["name"] in pois
    for formula in map(parse, expressions(modifier["data"], 1)):
        # The others take values at which nothing is likely to cancel.
        values = [0.0 if name in pois else np.pi / (4 + i) for i, name in enumerate(formula.parameters)]
        with np.errstate(all="ignore"):
            if formula.evaluated(values, np) != 0:
                return False
    return True
