"""From any model that users pass, ours or stock pyhf's, to the fast likelihood."""

from typing import Any

import pyhf
from pyhf.modifiers import histfactory_set

from pyhf_gvm.errors import InputError
from pyhf_gvm.extension.configs import with_settings_of
from pyhf_gvm.extension.model import Model
from pyhf_gvm.spec.compiled import CompiledModel, compile_model
from pyhf_gvm.spec.validation import check_channels


def compiled_for(model: Any) -> CompiledModel:
    """The model's fast likelihood, with the present settings of its config."""
    if isinstance(model, CompiledModel):
        return model
    if isinstance(model, Model):
        return model.compiled
    if not isinstance(model, pyhf.Model):
        raise InputError(f"a model is needed, not a {type(model).__name__}. The order is (data, model).")
    return with_settings_of(model.config, _compile_stock(model))


def _compile_stock(model: pyhf.Model) -> CompiledModel:
    main = model.main_model
    for name, kind in model.config.modifiers:
        if kind not in histfactory_set or type(main.modifiers_appliers[kind]) is not histfactory_set[kind][1]:
            raise InputError(
                f'"{name}" is a custom {kind} modifier, which only pyhf\'s own inference can fit.'
            )
    spec = {"channels": model.spec["channels"], "parameters": model.spec.get("parameters", [])}
    check_channels(spec)
    compiled = compile_model(
        spec,
        poi_name=None,
        modifier_settings=model.config.modifier_settings,
        clip_sample_data=main.clip_sample_data,
        clip_bin_data=main.clip_bin_data,
    )
    if compiled.labels != model.config.par_names:
        raise InputError(
            "the model's parameters are not in pyhf's usual order. Build it without modifier_set."
        )
    return compiled
