"""Make a workspace from a simplified likelihood's numbers, or from a model."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyhf_gvm.errors import InputError
from pyhf_gvm.spec.bounds import NO_BOUND
from pyhf_gvm.spec.compiled import CompiledModel, compile_model
from pyhf_gvm.spec.data_vectors import are_asimov
from pyhf_gvm.spec.edits import Epsilon, with_covariance
from pyhf_gvm.spec.modifiers import MODIFIERS
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.structure import PLAIN_VERSION, Spec, plain_copy, with_block, written_pois
from pyhf_gvm.spec.validation import require_one_per_bin, validate_document, validate_workspace

log = logging.getLogger(__name__)


def simplified_workspace(
    inputs: Json, *, channel: str = "SR", name: str = "bkg_model", epsilon: Epsilon | None = None
) -> Spec:
    """One channel from "observed", "background", "covariance", "signal" and, optionally, "bins"."""
    inputs = plain_copy(inputs)
    validate_document(inputs, "simplified")
    for key in ("background", "signal", "bins"):
        require_one_per_bin(f'"{key}"', inputs.get(key, inputs["observed"]), len(inputs["observed"]))
    strength = {"name": "mu", "type": "normfactor", "data": None}
    samples = [
        {"name": "signal", "data": inputs["signal"], "modifiers": [strength]},
        {"name": "background", "data": inputs["background"], "modifiers": []},
    ]
    spec = {
        "channels": [{"name": channel, "samples": samples}],
        "observations": [{"name": channel, "data": inputs["observed"]}],
        "measurements": [{"name": "measurement", "config": {"poi": "mu", "parameters": []}}],
        "version": PLAIN_VERSION,
    }
    validate_workspace(spec)
    return with_covariance(spec, name, inputs["covariance"], labels=inputs.get("bins"), epsilon=epsilon)


def workspace_of(model: CompiledModel, data: Sequence[float], name: str) -> Spec:
    """The workspace that gives this model, with its present settings, and this data."""
    sizes = model.channel_sizes
    bins = sum(sizes.values())
    values = np.asarray(data, dtype=float)
    if values.shape not in ((bins,), (bins + len(model.auxdata),)):
        raise InputError(
            f"the data have shape {values.shape}, for {bins} bins and {len(model.auxdata)} auxiliary values."
        )
    if any(map(model.settings.has_corner, MODIFIERS)):
        log.warning("A workspace does not hold modifier_settings. Pass them to model() again.")
    if (model.settings.clip_sample_data, model.settings.clip_bin_data) != (None, None):
        log.warning("A workspace cannot hold clipping. Pass it to model() again.")
    counts = np.split(values[:bins], np.cumsum(list(sizes.values())))
    auxdata = values[bins:] if len(values) > bins else model.auxdata
    is_asimov = are_asimov(np.concatenate([values[:bins], auxdata]), model)
    if (auxdata[len(model.likelihood.constraints.constrained) :] != 1).any() and not is_asimov:
        raise InputError("a workspace cannot hold variance estimates other than 1. Pass the main data only.")
    configs = _configs(model, auxdata)
    pois = written_pois(list(dict.fromkeys([model.poi_name or "", *model.other_pois])))
    spec = {
        "channels": model.spec["channels"],
        "observations": [{"name": n, "data": each.tolist()} for n, each in zip(sizes, counts, strict=False)],
        "measurements": [{"name": name, "config": {"poi": pois, "parameters": configs}}],
        "gvm": model.spec.get("gvm", {}),
    }
    spec = with_block(plain_copy(spec), asimov=is_asimov)
    validate_workspace(spec)
    return spec


def _configs(model: CompiledModel, auxdata: Any) -> list[Json]:
    """The spec's own settings and those changed since. Defaults are left out: a written bound would hold."""
    written = compile_model(model.spec, poi_name=None)
    configs = {config["name"]: dict(config) for config in model.spec.get("parameters", [])}
    bounds, written_bounds = (
        np.column_stack([each.lower, each.upper]).clip(-NO_BOUND, NO_BOUND) for each in (model, written)
    )
    position = 0
    for name, each in model.parameters.sets.items():
        own = slice(each.start, each.start + each.size)
        auxiliary = slice(position, position + (each.size if each.constraint else 0))
        position = auxiliary.stop
        changes = {
            key: now.tolist()
            for key, now, before in (
                ("inits", model.init[own], written.init[own]),
                ("bounds", bounds[own], written_bounds[own]),
                ("fixed", model.fixed[own], written.fixed[own]),
                ("auxdata", auxdata[auxiliary], written.auxdata[auxiliary]),
            )
            if not np.array_equal(now, before)
        }
        if len(set(changes.get("fixed", ()))) == 1:
            changes["fixed"] = changes["fixed"][0]
        if changes:
            configs.setdefault(name, {"name": name}).update(changes)
    return list(configs.values())
