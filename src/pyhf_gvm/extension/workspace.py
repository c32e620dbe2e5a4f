"""A pyhf workspace that can hold errors on errors. Every edit returns a new one."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import Any

import pyhf

from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.extension.copies import full_copy
from pyhf_gvm.extension.internals import compiled_for
from pyhf_gvm.extension.model import Model
from pyhf_gvm.files.reading import FilePath, display_name
from pyhf_gvm.files.writing import write_json
from pyhf_gvm.results.estimates import FitResult
from pyhf_gvm.spec import edits
from pyhf_gvm.spec.blinding import true_parameters, with_asimov, with_injected
from pyhf_gvm.spec.building import simplified_workspace, workspace_of
from pyhf_gvm.spec.carrying import Renaming
from pyhf_gvm.spec.data_vectors import AsimovData, data_of
from pyhf_gvm.spec.edits import Epsilon
from pyhf_gvm.spec.export import plain_workspace
from pyhf_gvm.spec.hs3.writing import to_hs3
from pyhf_gvm.spec.joining import combined
from pyhf_gvm.spec.operations import pruned, renamed, sorted_workspace
from pyhf_gvm.spec.parameter_edits import Fixings, Ranges, with_mask, with_parameters
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.patches import Patch, PatchKey, apply_patches, as_patchset
from pyhf_gvm.spec.settings import apply_settings, read_covariance, read_settings
from pyhf_gvm.spec.splitting import Groups, with_split_poi
from pyhf_gvm.spec.structure import (
    EXTENDED_VERSION,
    PLAIN_VERSION,
    Spec,
    distinct_modifiers,
    first_poi,
    is_asimov,
    observations_in,
    plain_copy,
    stored_terms,
    without_modifiers,
)
from pyhf_gvm.spec.workspaces import model_spec, read_workspace, workspace_in

Names = Collection[str] | None


class Workspace(pyhf.Workspace):
    """A `pyhf.Workspace`, plain or extended."""

    schema = "workspace.json"
    version = PLAIN_VERSION
    """Chooses the schemas that pyhf's own methods use. The file's version is `self["version"]`."""

    def __init__(
        self, spec: Json, validate: bool = True, *, schema: str = schema, version: str | None = None
    ) -> None:
        """`schema` and `version` choose one of pyhf's schemas, for the spec to satisfy as well as ours."""
        own = plain_copy(spec)
        self._adopt(workspace_in(own) if validate else own)
        version = PLAIN_VERSION if version in (None, EXTENDED_VERSION) else str(version)
        if validate and (schema, version) != (Workspace.schema, PLAIN_VERSION):
            try:
                pyhf.schema.validate(dict(self), schema, version=version)
            except (pyhf.exceptions.SchemaNotFound, pyhf.exceptions.InvalidSpecification) as error:
                raise InputError(f'schema "{schema}", version "{version}": {error}') from None
        self.schema, self.version = schema, version

    def _adopt(self, own: Spec) -> None:
        # Past pyhf's constructor, whose copying and validation take seconds on a published workspace.
        super(pyhf.Workspace, self).__init__(own, channels=without_modifiers(own)["channels"])
        self.measurement_names = [each["name"] for each in own["measurements"]]
        self.observations = observations_in(own)

    @classmethod
    def _holding(cls, own: Spec) -> "Workspace":
        """From a valid spec that nothing else refers to."""
        workspace = cls.__new__(cls)
        workspace._adopt(own)
        return workspace

    @cached_property
    def modifiers(self) -> list[tuple[str, str]]:
        """Each modifier's name and type, sorted."""
        return distinct_modifiers(self)

    @classmethod
    def load(cls, path: FilePath, *, analysis: str | None = None) -> "Workspace":
        """Read a workspace or an HS3 file: JSON or YAML, gzipped or not.

        Of an HS3 file it reads one `analysis`; by default the first that has real data.
        """
        return cls._holding(read_workspace(path, analysis))

    def save(self, path: FilePath) -> None:
        """Write JSON, whole or not at all."""
        write_json(path, self)

    @classmethod
    def simplified(
        cls,
        observed: Any,
        background: Any,
        covariance: Any,
        signal: Any,
        *,
        bins: Sequence[str] | None = None,
        channel: str = "SR",
        name: str = "bkg_model",
        epsilon: Epsilon | None = None,
    ) -> "Workspace":
        """Poisson counts, a background whose covariance is the linearsys `name`, and a signal times "mu"."""
        inputs = {"observed": observed, "background": background, "covariance": covariance, "signal": signal}
        inputs |= {} if bins is None else {"bins": bins}
        return cls(simplified_workspace(inputs, channel=channel, name=name, epsilon=epsilon), validate=False)

    @classmethod
    def build(
        cls, model: pyhf.Model, data: Any, name: str = "measurement", validate: bool = True
    ) -> "Workspace":
        """The workspace that gives this model and these data, with all their settings."""
        return cls(workspace_of(compiled_for(model), data, name), validate=validate)

    def model(
        self,
        measurement_name: str | None = None,
        measurement_index: int | None = None,
        patches: Iterable[Patch] | None = None,
        **options: Any,
    ) -> Model:
        """The model of one measurement. The options are those of `Model`.

        That of a background-only workspace has no POI. It can be fitted, but not tested.
        """
        measurement = measurement_index if measurement_name is None else measurement_name
        spec, poi_name = model_spec(self, measurement, patches or ())
        defaults: dict[str, Any] = {
            "poi_name": poi_name,
            "may_lack_poi": "poi_name" not in options,
            "validate": False,
        }
        return Model(spec, **defaults | options)

    def data(self, model: pyhf.Model, include_auxdata: bool = True) -> list[float]:
        """The observations in the model's order of channels, then its auxiliary data."""
        if not isinstance(model, Model):
            return super().data(model, include_auxdata)
        # pyhf's method would build the model's config.
        compiled = model.compiled
        if is_asimov(self) and include_auxdata:
            return AsimovData(data_of(self, compiled))
        observed = [value for name in compiled.channel_sizes for value in self.observations[name]]
        return observed + compiled.auxdata.tolist() if include_auxdata else observed

    def with_epsilon(
        self, epsilons: Mapping[str, Epsilon], *, independent: bool | None = None
    ) -> "Workspace":
        """Give errors on errors by name or wildcard, one term for each match. Later entries win.

        A value is ε, or a mapping with "epsilon" or "samples" and perhaps "independent".
        """
        return self._derived(edits.with_epsilon(self, epsilons, independent=independent))

    def with_correlation(
        self, name: str, parameters: Sequence[str], correlation: Any, epsilon: Epsilon | None = None
    ) -> "Workspace":
        """Correlate parameters, by a number or a matrix, in one term with one scale."""
        return self._derived(edits.with_correlation(self, name, parameters, correlation, epsilon=epsilon))

    def with_covariance(
        self,
        name: str,
        covariance: Any,
        channels: Sequence[str] | None = None,
        sample: str | None = None,
        *,
        labels: Sequence[str] | None = None,
        epsilon: Epsilon | None = None,
    ) -> "Workspace":
        """Add a covariance of a sample's yields, over the bins of `channels` in that order.

        `covariance` is a matrix, or the path of a file that holds one.
        """
        is_file = isinstance(covariance, str | PathLike)
        matrix = (
            read_covariance(covariance, labels) if is_file else {"covariance": covariance, "labels": labels}
        )
        return self._derived(
            edits.with_covariance(self, name, channels=channels, sample=sample, epsilon=epsilon, **matrix)
        )

    def with_parameters(
        self,
        *,
        fix: Fixings = (),
        set: Mapping[str, float] | None = None,
        bounds: Ranges | None = None,
        free: Names = None,
    ) -> "Workspace":
        """Change parameters in every measurement, by name or wildcard.

        `fix` holds them: a list where they start, a mapping at its values. `set` gives starting values,
        which are also those of pre-fit yields and Asimov data. `bounds` gives a low and a high end, with
        None for no bound. `free` releases parameters that the measurement fixes.
        """
        return self._derived(
            with_parameters(self, fix=fix, set=set or {}, bounds=bounds or {}, free=free or ())
        )

    def with_mask(self, channels: str | Iterable[str]) -> "Workspace":
        """Leave channels, or bins as in "SR[2]", out of the likelihood. `infer.yields` still predicts them.

        No result depends on their data. Free parameters that act only there are held.
        """
        return self._derived(with_mask(self, channels))

    def with_asimov(
        self, poi_value: float | None = None, fit: FitResult | None = None, **options: Any
    ) -> "Workspace":
        """Replace all data by those that the model expects: before a fit, or at the parameters of `fit`.

        The POI is put at `poi_value`. The result holds no observed count, and `data` gives it the right v
        for whatever ε it gets later. The `options` are those of `model`.
        """
        model = self.model(**options).compiled
        return self._derived(with_asimov(self, model, true_parameters(model, poi_value, fit)))

    def with_injected(self, strength: float, **options: Any) -> "Workspace":
        """Add the pre-fit signal, times `strength`, to the observations. `options` are those of `model`."""
        return self._derived(with_injected(self, self.model(**options).compiled, strength))

    def with_split_poi(self, groups: Groups | None = None) -> "Workspace":
        """Give each channel, or each group as in `{"low": "SR_low*"}`, a POI of its own, such as `mu_low`.

        Channels in no group share `mu_rest`. `infer.split_poi` tests whether the parts agree.
        """
        return self._derived(with_split_poi(self, first_poi(self), groups))

    def with_settings(self, settings: Json | FilePath) -> "Workspace":
        """Apply a settings file, or its content."""
        if isinstance(settings, Mapping):
            return self._derived(apply_settings(self, settings))
        with naming(display_name(settings)):
            return self._derived(apply_settings(self, read_settings(settings)))

    def with_patch(self, patch: Patch) -> "Workspace":
        """Apply an RFC 6902 patch."""
        return self._derived(apply_patches(self, [patch]))

    def with_signal(self, patchset: pyhf.PatchSet | Json | FilePath, name: PatchKey) -> "Workspace":
        """Apply one patch of a patchset, once its digest is verified.

        `patchset` is a file, its content or a `pyhf.PatchSet`. `name` is the patch's name, or its values.
        """
        return self._derived(as_patchset(patchset).apply(self, name))

    def to_pyhf(self) -> pyhf.Workspace:
        """The same likelihood as a stock workspace, or an error that says what would be lost."""
        return pyhf.Workspace(plain_workspace(self), validate=False)

    def to_hs3(self, measurement: str | int | None = None) -> Spec:
        """One measurement as the content of an HS3 file, or an error that says what would be lost."""
        return to_hs3(self, measurement)

    def prune(
        self,
        modifiers: Names = None,
        modifier_types: Names = None,
        samples: Names = None,
        channels: Names = None,
        measurements: Names = None,
        terms: Names = None,
    ) -> "Workspace":
        """Remove things by name. Pruning a term leaves its parameters, with plain Gaussian constraints."""
        chosen = _given(
            modifiers=modifiers,
            modifier_types=modifier_types,
            samples=samples,
            channels=channels,
            measurements=measurements,
            terms=terms,
        )
        return self._derived(pruned(self, **{k: [v] if isinstance(v, str) else v for k, v in chosen.items()}))

    def rename(
        self,
        modifiers: Renaming | None = None,
        samples: Renaming | None = None,
        channels: Renaming | None = None,
        measurements: Renaming | None = None,
        terms: Renaming | None = None,
    ) -> "Workspace":
        """Rename things, each by a mapping from old names to new."""
        chosen = _given(
            modifiers=modifiers, samples=samples, channels=channels, measurements=measurements, terms=terms
        )
        return self._derived(renamed(self, **chosen))

    @classmethod
    def combine(
        cls,
        left: Json,
        right: Json,
        join: str = "none",
        merge_channels: bool = False,
        validate: bool = True,
        *,
        correlations: Mapping[str, float] | None = None,
        poi: str | None = None,
    ) -> "Workspace":
        """Join two workspaces. Parameters with one name are shared, but for those in `correlations`.

        Differing POIs raise an InputError: rename one if they are one quantity, or choose with `poi`.
        Warnings list the shared free parameters, and whatever the join discards.
        Without `validate`, plain dictionaries are taken to be valid workspaces.
        """
        if validate:
            left, right = cls._checked(left), cls._checked(right)
        spec = combined(
            left, right, join=join, merge_channels=merge_channels, correlations=correlations or {}, poi=poi
        )
        return cls(spec, validate=False)

    @classmethod
    def sorted(cls, workspace: Json) -> "Workspace":
        """The same workspace with everything in order of name."""
        return cls(sorted_workspace(cls._checked(workspace)), validate=False)

    @classmethod
    def _checked(cls, spec: Json) -> "Workspace":
        return spec if isinstance(spec, Workspace) else cls(spec)

    def _derived(self, spec: Json) -> "Workspace":
        return self._holding(full_copy(spec))

    def __repr__(self) -> str:
        return (
            f"<pyhf_gvm.Workspace: {len(self.channels)} channels, {len(self.samples)} samples, "
            f"{len(self.modifiers)} modifiers, {len(stored_terms(self))} terms>"
        )


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
