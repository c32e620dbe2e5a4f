"""A pyhf model with errors on errors, correlations, linearsys modifiers and Gaussian channels."""

from __future__ import annotations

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
    """A ``pyhf.Model`` that can have errors on errors, correlations and Gaussian channels.

    Get one from `Workspace.model`. pyhf's own methods work on the numpy and jax backends, and
    `pyhf_gvm.infer` follows any change that you make to ``model.config``. pyhf's dense tensors are built only
    when ``logpdf`` or ``expected_data`` is first called.

    Parameters
    ----------
    spec : mapping
        The "channels", the measurement's "parameters", and any "gvm" block.
    poi_name : str, list of str or None, default "mu"
        The parameter of interest. Of a list, tests are about the first.
    may_lack_poi : bool, default False
        Whether a model without that parameter is accepted. It can be fitted, but not tested.
    batch_size : int, optional
        As in pyhf, for ``logpdf`` and ``expected_data``.
    validate : bool, default True
        Whether to check the spec.
    modifier_settings : mapping, optional
        The interpolation codes, as in pyhf. All but "code2" are supported.
    clip_sample_data : float, optional
        The least yield of a sample in a bin, as in pyhf.
    clip_bin_data : float, optional
        The least total yield of a bin, as in pyhf.
    modifier_set : None
        pyhf's custom modifiers are not supported.

    Raises
    ------
    InputError
        If the spec is not valid, or has no such parameter of interest.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> workspace = gvm.examples.workspace()
    >>> model = gvm.Model(workspace.model().spec)
    >>> model.config.npars
    10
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
        modifier_set: None = None,
    ) -> None:
        if modifier_set is not None:
            raise InputError("a pyhf-gvm model takes no modifier_set. For custom modifiers, use pyhf's own.")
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
        """The fast likelihood that `pyhf_gvm.infer` runs on, with the config's present settings."""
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

    def with_epsilon(self, epsilons: Mapping[str, Epsilon], *, independent: bool | None = None) -> Model:
        """Give errors on errors, without compiling the yields again.

        This is the quick way to try several values of ε. Each scale adds an entry to the data vector, so call
        ``workspace.data`` with the new model.

        Parameters
        ----------
        epsilons : mapping
            As for `Workspace.with_epsilon`.
        independent : bool, optional
            As for `Workspace.with_epsilon`.

        Returns
        -------
        Model
            A new model, with this one's settings.

        Raises
        ------
        InputError
            If a name matches nothing that can take an ε, or a value is outside 0 to 2.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> workspace = gvm.examples.workspace()
        >>> model = workspace.model().with_epsilon({"bkg_theory": 0.5})
        >>> print(f"{gvm.infer.cls(1.0, workspace.data(model), model).cls:.3f}")
        0.210
        """
        spec = self._compiled.spec
        workspace = {**spec, "measurements": [{"config": {"parameters": spec.get("parameters", [])}}]}
        terms = stored_terms(with_epsilon(workspace, epsilons, independent=independent))
        model = object.__new__(type(self))
        model._adopt(self.compiled.with_terms(terms), self.batch_size)
        return model

    @cached_property
    def spec(self) -> Spec:
        """The model's spec. An extended one is marked, so that stock pyhf refuses it."""
        spec = plain_copy(self._compiled.spec)
        spec.get("gvm", {}).pop("asimov", None)  # It is about the data.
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
        """pyhf's density of the bins, with any Gaussian channels and masks."""
        stock = self._stock.main_model
        gaussian = gaussian_channels(self._compiled.spec)
        is_masked = self._compiled.binning.places < 0
        return MixedMainModel(stock, gaussian, is_masked) if gaussian or is_masked.any() else stock

    @cached_property
    def constraint_model(self) -> Any:
        """pyhf's density of the auxiliary data, with any correlations and errors on errors."""
        config = config_of(self._compiled)
        terms = self._compiled.terms
        measured = len(self._compiled.likelihood.constraints.constrained)
        config.set_auxinfo(config.auxdata[:measured], config.auxdata_order)
        with outside_tracing():
            stock = _ConstraintModel(config, self.batch_size)
        return ConstraintModel(stock, terms) if terms else stock

    @cached_property
    def fullpdf_tv(self) -> Partition:
        """What pyhf splits a data vector with, into those two parts."""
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
