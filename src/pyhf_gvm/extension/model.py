"""A pyhf model with errors on errors, correlations, linearsys modifiers and Gaussian channels."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import cached_property
from typing import Any

import numpy as np
import pyhf
from pyhf.pdf import _ConstraintModel

from pyhf_gvm.errors import InputError
from pyhf_gvm.extension.backends import outside_tracing
from pyhf_gvm.extension.configs import Settings, config_of, copy_of_settings, settings_in, with_settings_of
from pyhf_gvm.extension.constraints import ConstraintModel
from pyhf_gvm.extension.copies import packed_copy
from pyhf_gvm.extension.gaussian_channels import MixedMainModel
from pyhf_gvm.extension.modifiers import MODIFIER_SET
from pyhf_gvm.extension.partitions import Partition
from pyhf_gvm.spec.compiled import CompiledModel, compile_model
from pyhf_gvm.spec.edits import Epsilon, with_epsilon
from pyhf_gvm.spec.modifiers import MODIFIERS
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.structure import (
    Spec,
    extension_in,
    gaussian_channels,
    plain_copy,
    stored_terms,
    with_modifiers,
)
from pyhf_gvm.spec.validation import validate_model_spec

# pyhf's schema rejects this key in a channel, and `Workspace.build` copies nothing but channels.
_MARKER = "needs_pyhf_gvm"
_BUILT_ON_DEMAND = ("spec", "_stock", "main_model", "constraint_model", "fullpdf_tv")


@contextmanager
def _own_copy(spec: Json, validate: bool) -> Iterator[Spec]:
    """An unmarked copy to compile and keep. Only a spec that is known to be valid can be packed."""
    with nullcontext(plain_copy(spec)) if validate else packed_copy(spec) as own:
        for channel in own.get("channels", []):
            if isinstance(channel, dict):
                channel.pop(_MARKER, None)
        if validate:
            validate_model_spec(own)
        yield own


class Model(pyhf.Model):
    """A `pyhf.Model` of `{"channels", "parameters", "gvm"}`, usually made by `Workspace.model`.

    Our inference runs on `compiled`. pyhf's config and dense tensors are built when first needed.
    """

    schema = "model.json"
    version = None

    def __init__(
        self,
        spec: Json,
        *,
        poi_name: str | list[str] | None = "mu",
        may_lack_poi: bool = False,
        batch_size: int | None = None,
        validate: bool = True,
        modifier_settings: Json | None = None,
        clip_sample_data: float | None = None,
        clip_bin_data: float | None = None,
        **unsupported: Any,
    ) -> None:
        if unsupported:
            raise InputError(f"a pyhf-gvm model takes no {', '.join(unsupported)}.")
        with _own_copy(spec, validate) as own:
            compiled = compile_model(
                own,
                poi_name=poi_name,
                may_lack_poi=may_lack_poi,
                modifier_settings=modifier_settings,
                clip_sample_data=clip_sample_data,
                clip_bin_data=clip_bin_data,
            )
        self._adopt(compiled, batch_size)

    def _adopt(self, compiled: CompiledModel, batch_size: int | None) -> None:
        self.batch_size = batch_size
        self._compiled = compiled
        self._settings: Settings | None = None
        """Those of the config when `_compiled` last followed it. None until there is a config."""

    @cached_property
    def _config(self) -> Any:
        config = config_of(self._compiled)
        self._settings = copy_of_settings(config)
        return config

    @property
    def compiled(self) -> CompiledModel:
        """The fast likelihood, with the config's present settings."""
        if self._settings is None:
            return self._compiled
        try:
            is_current = settings_in(self._config) == self._settings
        except ValueError:  # a setting is an array, and has no plain truth value
            is_current = False
        if not is_current:
            self._compiled = with_settings_of(self._config, self._compiled)
            self._settings = copy_of_settings(self._config)
        return self._compiled

    def with_epsilon(self, epsilons: Mapping[str, Epsilon], *, independent: bool | None = None) -> "Model":
        """As `Workspace.with_epsilon`, without compiling the yields again. Ask for the data again."""
        spec = self._compiled.spec
        workspace = {**spec, "measurements": [{"config": {"parameters": spec.get("parameters", [])}}]}
        terms = stored_terms(with_epsilon(workspace, epsilons, independent=independent))
        model = object.__new__(type(self))
        model._adopt(self.compiled.with_terms(terms), self.batch_size)
        return model

    @cached_property
    def spec(self) -> Spec:
        """If extended, it is marked so that stock pyhf refuses it and cannot drop the extension."""
        spec = plain_copy(self._compiled.spec)
        if not any(spec.get("gvm", {}).values()):
            spec.pop("gvm", None)
        if extension_in(spec):
            spec["channels"][0][_MARKER] = True
        return spec

    @cached_property
    def _stock(self) -> pyhf.Model:
        """For its yields alone. pyhf would refuse the settings of a constraint that it doesn't expect."""
        settings = self._compiled.settings
        spec = with_modifiers(
            self._compiled.spec, lambda _, s: [MODIFIERS[m["type"]].for_pyhf(m) for m in s["modifiers"]]
        )
        spec["parameters"] = [
            {"name": name, **MODIFIERS[each.kind].required_settings}
            for name, each in self._compiled.parameters.sets.items()
        ]
        with outside_tracing():
            return pyhf.Model(
                plain_copy(spec),
                modifier_set=MODIFIER_SET,
                batch_size=self.batch_size,
                validate=False,
                poi_name=None,
                modifier_settings=self.config.modifier_settings,
                clip_sample_data=settings.clip_sample_data,
                clip_bin_data=settings.clip_bin_data,
            )

    @cached_property
    def main_model(self) -> Any:
        stock = self._stock.main_model
        gaussian = gaussian_channels(self._compiled.spec)
        is_masked = self._compiled.binning.places < 0
        return MixedMainModel(stock, gaussian, is_masked) if gaussian or is_masked.any() else stock

    @cached_property
    def constraint_model(self) -> Any:
        config = config_of(self._compiled)
        terms = self._compiled.terms
        measured = len(self._compiled.likelihood.constraints.constrained)
        config.set_auxinfo(config.auxdata[:measured], config.auxdata_order)
        with outside_tracing():
            stock = _ConstraintModel(config, self.batch_size)
        return ConstraintModel(stock, terms) if terms else stock

    @cached_property
    def fullpdf_tv(self) -> Partition:
        main, auxiliary = self.config.nmaindata, self.config.nauxdata
        return Partition([part for part in np.split(np.arange(main + auxiliary), [main]) if len(part)])

    def __getstate__(self) -> dict[str, Any]:
        # Unpickled, pyhf's tensors would no longer follow a change of backend.
        return {key: value for key, value in vars(self).items() if key not in _BUILT_ON_DEMAND}

    def __repr__(self) -> str:
        config = self.config
        return (
            f"<pyhf_gvm.Model: {config.nmaindata} bins, {config.npars} parameters, "
            f"{len(self._compiled.terms)} terms, POI {config.poi_name!r}>"
        )
