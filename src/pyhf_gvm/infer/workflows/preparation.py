"""The edits that a command makes to a published workspace, always in one order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.setup import Method
from pyhf_gvm.results.result import log_doubts
from pyhf_gvm.spec.binning import Binning, bins_matching
from pyhf_gvm.spec.blinding import true_parameters, with_asimov, with_injected
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.edits import Epsilon, with_epsilon
from pyhf_gvm.spec.parameter_edits import with_mask, with_parameters
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.patches import Patch, apply_patches
from pyhf_gvm.spec.settings import apply_settings
from pyhf_gvm.spec.structure import Spec
from pyhf_gvm.spec.workspaces import compile_workspace


@dataclass(frozen=True)
class Preparation:
    """Patches, the mask, settings, ε, parameters, and last the data.

    Wildcards therefore reach the parameters that a signal brings.
    """

    measurement: str | None = None
    poi: str | None = None
    patches: Sequence[tuple[str, Patch]] = ()
    """Each with what an error should call it."""
    settings: Json | None = None
    settings_name: str = "settings"
    epsilon: Mapping[str, Epsilon] = field(default_factory=dict)
    independent: bool | None = None
    parameters: Json = field(default_factory=dict)
    """The arguments of `with_parameters`."""
    mask: Sequence[str] = ()
    asimov: float | None = None
    asimov_fit: Sequence[str] = ()
    """The channels whose real data give the Asimov data their nuisance parameters."""
    inject: float | None = None

    def applied_to(self, spec: Json) -> Spec:
        """The edited copy of a validated workspace."""
        return self.with_data(self.with_edits(self.with_patches(spec)))

    def with_patches(self, spec: Json) -> Spec:
        # Together, as one patch may leave a workspace that only the next makes valid.
        with naming(" and ".join(name for name, _ in self.patches)):
            return apply_patches(spec, [patch for _, patch in self.patches], self.measurement)

    def with_edits(self, spec: Json) -> Spec:
        if self.mask:
            spec = with_mask(spec, self.mask)
        if self.settings:
            with naming(self.settings_name):
                spec = apply_settings(spec, self.settings)
        if self.epsilon:
            spec = with_epsilon(spec, self.epsilon, independent=self.independent)
        return with_parameters(spec, **self.parameters)

    def with_data(self, spec: Spec) -> Spec:
        if self.asimov is not None:
            model, data = compile_workspace(spec, self.measurement, self.poi)
            with naming("Asimov data"):
                truth = true_parameters(model, self.asimov)
                spec = with_asimov(
                    spec, model, self._fitted(data, model, truth) if self.asimov_fit else truth
                )
        if self.inject is not None:
            with naming("injected signal"):
                spec = with_injected(
                    spec, compile_workspace(spec, self.measurement, self.poi).model, self.inject
                )
        return spec

    def _fitted(self, data: Array, model: CompiledModel, start: Array) -> Array:
        """With the POI held at its value in the Asimov data."""
        sizes = model.channel_sizes
        is_fitted = bins_matching(self.asimov_fit, sizes) & (model.binning.places >= 0)
        if not is_fitted.any():
            raise InputError("every channel to fit for them is masked. Name others.")
        masked = model.rebuilt(model.spec["channels"], None, Binning.keeping(sizes, is_fitted))
        is_held = masked.fixed | np.isin(masked.labels, model.poi_name or "")
        fitter = Method.of().set_up(data, masked, start, fixed_params=is_held).fitter
        best = fitter.best()
        log_doubts([f"In the fit for the Asimov data: {doubt}" for doubt in doubts.of_fits(fitter, best)])
        return best.x
