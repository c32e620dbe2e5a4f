"""A pyhf workspace that can hold errors on errors. Every edit returns a new one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from types import EllipsisType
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
from pyhf_gvm.spec.data_vectors import data_of
from pyhf_gvm.spec.edits import Epsilon
from pyhf_gvm.spec.export import plain_workspace
from pyhf_gvm.spec.hs3.writing import to_hs3
from pyhf_gvm.spec.joining import combined
from pyhf_gvm.spec.names import Groups, Patterns, as_list
from pyhf_gvm.spec.operations import pruned, renamed, sorted_workspace
from pyhf_gvm.spec.parameter_edits import Fixings, Ranges, with_mask, with_parameters
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.patches import Patch, PatchKey, apply_patches, as_patchset
from pyhf_gvm.spec.settings import apply_settings, read_covariance, read_settings
from pyhf_gvm.spec.splitting import with_split_poi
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


class Workspace(pyhf.Workspace):
    """A ``pyhf.Workspace`` that can hold errors on errors.

    Every edit returns a new workspace, and leaves this one as it was. Without any extension, the likelihood
    is pyhf's. With one, stock pyhf refuses the workspace, so that it cannot drop the extension unseen.

    Parameters
    ----------
    spec : mapping
        The content of a workspace file, plain or extended, or of an HS3 file. It is copied.
    validate : bool, default True
        Whether to check it.
    schema : str, default "workspace.json"
        As in pyhf: one of its schemas, for the spec to satisfy as well as ours.
    version : str, optional
        The version of that schema.

    Raises
    ------
    InputError
        If the spec is not valid. The message names the field.

    See Also
    --------
    Workspace.load : Read one from a file.

    Examples
    --------
    >>> import json
    >>> import pyhf_gvm as gvm
    >>> gvm.Workspace(json.loads(gvm.examples.path("workspace.json").read_text()))
    <pyhf_gvm.Workspace: 2 channels, 2 samples, 9 modifiers, 0 terms>
    """

    schema = "workspace.json"
    version = PLAIN_VERSION
    """Chooses the schemas that pyhf's own methods use. The file's version is `self["version"]`."""

    def __init__(
        self, spec: Json, validate: bool = True, *, schema: str = schema, version: str | None = None
    ) -> None:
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
    def _holding(cls, own: Spec) -> Workspace:
        """From a valid spec that nothing else refers to."""
        workspace = cls.__new__(cls)
        workspace._adopt(own)
        return workspace

    @cached_property
    def modifiers(self) -> list[tuple[str, str]]:
        """Each modifier's name and type, sorted."""
        return distinct_modifiers(self)

    @classmethod
    def load(cls, path: FilePath, *, analysis: str | None = None) -> Workspace:
        """Read a workspace or an HS3 file.

        Parameters
        ----------
        path : str or path
            A JSON or YAML file, which is gzipped if its name ends in ".gz".
        analysis : str, optional
            Which analysis of an HS3 file to read. The default is the first that has real data.

        Returns
        -------
        Workspace
            Its content, checked.

        Raises
        ------
        InputError
            If the file cannot be read, or is not valid. The message names the file and the field.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> gvm.Workspace.load(gvm.examples.path("workspace.json")).samples
        ['background', 'signal']
        """
        return cls._holding(read_workspace(path, analysis))

    def save(self, path: FilePath) -> None:
        """Write the workspace as JSON.

        Parameters
        ----------
        path : str or path
            The file, which is gzipped if its name ends in ".gz". It is replaced only once the new content is
            complete.

        Raises
        ------
        InputError
            If the file cannot be written.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> workspace = gvm.examples.workspace()
        >>> workspace.with_epsilon({"JET_*": 0.3}).save("extended.json")
        >>> gvm.Workspace.load("extended.json")["version"]
        'pyhf-gvm-1'
        """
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
    ) -> Workspace:
        """Make a workspace from a simplified likelihood.

        The counts are Poisson, the background has a Gaussian covariance over the bins, and the signal is
        multiplied by the parameter of interest "mu".

        Parameters
        ----------
        observed : array_like
            The count in each bin.
        background : array_like
            The expected background in each bin.
        covariance : array_like
            The covariance matrix of that background.
        signal : array_like
            The expected signal in each bin.
        bins : list of str, optional
            The names of the bins.
        channel : str, default "SR"
            The name of the channel.
        name : str, default "bkg_model"
            The name of the modifier that carries the covariance.
        epsilon : float or mapping, optional
            The error on that error, as for `with_epsilon`.

        Returns
        -------
        Workspace
            A workspace of one channel.

        Raises
        ------
        InputError
            If the lengths differ, or the matrix is not a covariance.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> simple = gvm.Workspace.simplified([105, 48], [100, 50], [[25, 6], [6, 9]], [5, 10], epsilon=0.3)
        >>> simple.model().config.par_names
        ['mu', 'bkg_model[0]', 'bkg_model[1]']
        """
        inputs = {"observed": observed, "background": background, "covariance": covariance, "signal": signal}
        if bins is not None:
            inputs |= {"bins": bins}
        return cls(simplified_workspace(inputs, channel=channel, name=name, epsilon=epsilon), validate=False)

    @classmethod
    def build(
        cls, model: pyhf.Model, data: Any, name: str = "measurement", validate: bool = True
    ) -> Workspace:
        """Make the workspace that gives this model and these data.

        Unlike pyhf's, it keeps the measurement's settings, any changes to ``model.config``, and the auxiliary
        data.

        Parameters
        ----------
        model : pyhf.Model
            One of ours, or a stock one.
        data : array_like
            The bins' data, with or without the auxiliary data.
        name : str, default "measurement"
            The name of its measurement.
        validate : bool, default True
            Whether to check the result.

        Returns
        -------
        Workspace
            A workspace with one measurement.

        Raises
        ------
        InputError
            If the data do not belong to the model.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> data, model = gvm.examples.search()
        >>> gvm.Workspace.build(model, data).model()
        <pyhf_gvm.Model: 4 bins, 10 parameters, 1 terms, POI 'mu'>
        """
        return cls(workspace_of(compiled_for(model), data, name), validate=validate)

    def model(
        self,
        measurement_name: str | None = None,
        measurement_index: int | None = None,
        patches: Iterable[Patch] | None = None,
        *,
        poi_name: str | list[str] | EllipsisType | None = ...,
        batch_size: int | None = None,
        validate: bool = False,
        modifier_settings: Json | None = None,
        clip_sample_data: float | None = None,
        clip_bin_data: float | None = None,
        modifier_set: None = None,
    ) -> Model:
        """Make the model of one measurement.

        The model of a background-only workspace has no parameter of interest. It can be fitted, but not
        tested.

        Parameters
        ----------
        measurement_name : str, optional
            Which measurement. The default is the first.
        measurement_index : int, optional
            The same, by its position.
        patches : iterable of list, optional
            JSON patches to apply first, as in pyhf.
        poi_name : str, list of str or None, optional
            The parameter of interest, or None for none. The default is the measurement's.
        batch_size : int, optional
            As for `Model`.
        validate : bool, default False
            Whether to check the spec again, as after changing this workspace in place.
        modifier_settings : mapping, optional
            As for `Model`.
        clip_sample_data : float, optional
            As for `Model`.
        clip_bin_data : float, optional
            As for `Model`.
        modifier_set : None
            As for `Model`.

        Returns
        -------
        Model
            The model, compiled once for all later fits.

        Raises
        ------
        InputError
            If there is no such measurement or parameter, or a patch does not apply.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> workspace = gvm.examples.workspace()
        >>> workspace.model()
        <pyhf_gvm.Model: 4 bins, 10 parameters, 0 terms, POI 'mu'>
        """
        measurement = measurement_index if measurement_name is None else measurement_name
        spec, own_poi = model_spec(self, measurement, patches or ())
        return Model(
            spec,
            poi_name=own_poi if poi_name is ... else poi_name,
            may_lack_poi=poi_name is ...,
            batch_size=batch_size,
            validate=validate,
            modifier_settings=modifier_settings,
            clip_sample_data=clip_sample_data,
            clip_bin_data=clip_bin_data,
            modifier_set=modifier_set,
        )

    def data(self, model: pyhf.Model, include_auxdata: bool = True) -> list[float]:
        """Give the data vector for a model of this workspace.

        Parameters
        ----------
        model : pyhf.Model
            The model. Ask again for each new one, as the length depends on which terms have an ε.
        include_auxdata : bool, default True
            Whether to add the auxiliary data: pyhf's, and then a variance estimate for each scale with an ε.

        Returns
        -------
        list of float
            The observations in the model's order of channels, and then the auxiliary data.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> workspace = gvm.examples.workspace()
        >>> workspace.data(workspace.model(), include_auxdata=False)
        [1010, 139, 74, 29]
        """
        if not isinstance(model, Model):
            return super().data(model, include_auxdata)
        # pyhf's method would build the model's config.
        compiled = model.compiled
        if is_asimov(self) and include_auxdata:
            return data_of(self, compiled).tolist()
        observed = [value for name in compiled.channel_sizes for value in self.observations[name]]
        return observed + compiled.auxdata.tolist() if include_auxdata else observed

    def with_epsilon(self, epsilons: Mapping[str, Epsilon], *, independent: bool | None = None) -> Workspace:
        """Give systematic uncertainties an error on their error, ε.

        With ε = 0.3, a quoted size is taken to be right to about 30%. Whatever has a Gaussian constraint can
        take one. Each match becomes a term with an unknown scale of its own, and ε = 0 makes it Gaussian
        again.

        Parameters
        ----------
        epsilons : mapping
            The keys are names of modifiers or terms, single components such as "staterror_SR[2]", or
            wildcards. Later entries override earlier ones. A value is an ε from 0 to 2; or ``{"samples":
            n}``, for a width that was estimated from n control measurements; or a mapping with "epsilon" and
            "independent".
        independent : bool, optional
            Whether each component of a match has its own scale, or all share one. By default the bins of a
            staterror have their own.

        Returns
        -------
        Workspace
            A new workspace.

        Raises
        ------
        InputError
            If a key matches nothing, or names a parameter without a Gaussian constraint. A wildcard skips
            those, with a warning.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> workspace = gvm.examples.workspace()
        >>> extended = workspace.with_epsilon({"JET_*": 0.3, "bkg_theory": {"samples": 2}})
        >>> {term["name"]: round(term["epsilon"], 2) for term in extended["gvm"]["terms"]}
        {'JET_resolution': 0.3, 'JET_scale': 0.3, 'bkg_theory': 0.71}
        """
        return self._derived(edits.with_epsilon(self, epsilons, independent=independent))

    def with_correlation(
        self, name: str, parameters: Sequence[str], correlation: Any, epsilon: Epsilon | None = None
    ) -> Workspace:
        """Correlate parameters that have Gaussian constraints.

        They keep their names and widths, and become one term, with one scale.

        Parameters
        ----------
        name : str
            The name of the term. Using it again replaces the term.
        parameters : list of str
            Their names or wildcards. A parameter can be in one term only.
        correlation : float or array_like
            One number for every pair, or a matrix with a row for each component. It must be positive
            definite. For a correlation of 1, `rename` the modifiers to one name.
        epsilon : float or mapping, optional
            The term's error on the error. The default is the one that all its members have.

        Returns
        -------
        Workspace
            A new workspace.

        Raises
        ------
        InputError
            If a name matches nothing, the matrix is not valid, or the members' ε differ and none is given.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> workspace = gvm.examples.workspace()
        >>> workspace.with_correlation("btag", ["btag_16", "btag_17"], 0.5, epsilon=0.2)["gvm"]["terms"]
        [{'name': 'btag', 'parameters': ['btag_16', 'btag_17'], 'correlation': 0.5, 'epsilon': 0.2}]
        """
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
    ) -> Workspace:
        """Add a covariance of one sample's yields over bins.

        It becomes a ``linearsys`` modifier, with one parameter for each independent direction. Its shifts are
        added to the nominal yields, so the sample's normalisation factors multiply them too.

        Parameters
        ----------
        name : str
            The name of the modifier.
        covariance : array_like, str or path
            The matrix, or a file that holds it. One triangle is enough.
        channels : list of str, optional
            The channels that the matrix runs over, in its order. They are needed if there are several.
        sample : str, optional
            The sample. It is needed if there are several backgrounds.
        labels : list of str, optional
            The names of the rows. A file with labels is put in this order.
        epsilon : float or mapping, optional
            The error on this error, as for `with_epsilon`.

        Returns
        -------
        Workspace
            A new workspace.

        Raises
        ------
        InputError
            If the matrix does not fit the bins, or is not a covariance beyond rounding.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> workspace = gvm.examples.workspace()
        >>> matrix = [[25, 6, 0], [6, 9, 1], [0, 1, 4]]
        >>> modelled = workspace.with_covariance("shape", matrix, ["SR"], "background", epsilon=0.3)
        >>> modelled.model().config.par_names[-3:]
        ['shape[0]', 'shape[1]', 'shape[2]']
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
        free: Patterns | None = None,
    ) -> Workspace:
        """Fix, start, bound or release parameters, by name or wildcard, in every measurement.

        Parameters
        ----------
        fix : list of str or mapping, optional
            The parameters to hold: a list holds them where they start, and a mapping at its values. A fixed
            parameter leaves its term.
        set : mapping, optional
            Starting values. They are also the values for pre-fit yields and Asimov data.
        bounds : mapping, optional
            A low and a high end for each. None is no bound.
        free : str or list of str, optional
            Parameters to release, which the measurement fixes.

        Returns
        -------
        Workspace
            A new workspace.

        Raises
        ------
        InputError
            If a name matches nothing, or a value lies outside its bounds.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> workspace = gvm.examples.workspace()
        >>> edited = workspace.with_parameters(fix={"lumi": 1.0}, bounds={"mu": (-5, None)})
        >>> model = edited.model()
        >>> print(gvm.infer.interval(edited.data(model), model))
        68.27% confidence set
        parameter  value    low   high
        ---------  -----  -----  -----
        mu         0.511  0.016  1.034
        No correction for ε.
        """
        return self._derived(
            with_parameters(self, fix=fix, set=set or {}, bounds=bounds or {}, free=free or ())
        )

    def with_mask(self, channels: Patterns) -> Workspace:
        """Leave channels or bins out of the likelihood.

        No result depends on their data, but `pyhf_gvm.infer.yields` still predicts them. A free parameter
        that acts only there is held where it starts.

        Parameters
        ----------
        channels : str or list of str
            Channels, bins such as "SR[2]", or wildcards.

        Returns
        -------
        Workspace
            A new workspace.

        Raises
        ------
        InputError
            If a name matches nothing.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> workspace = gvm.examples.workspace()
        >>> control = workspace.with_mask("SR").with_parameters(fix={"mu": 0})
        >>> model = control.model()
        >>> gvm.infer.yields(control.data(model), model).channels["SR"].total.round(1)
        array([143.9,  66.8,  22.3])
        """
        return self._derived(with_mask(self, channels))

    def with_asimov(
        self, poi_value: float | None = None, fit: FitResult | None = None, *, model: Model | None = None
    ) -> Workspace:
        """Replace all data by those that the model expects.

        The result holds no observed count, so it can be shared while an analysis is blind. It stays right for
        any ε that is set later.

        Parameters
        ----------
        poi_value : float, optional
            The true value of the parameter of interest. By default it is the starting or the fitted one.
        fit : FitResult, optional
            A fit whose values the other parameters take, such as one to the control regions. By default they
            take their starting values.
        model : Model, optional
            The model that predicts the data. The default is ``self.model()``.

        Returns
        -------
        Workspace
            A new workspace.

        Raises
        ------
        InputError
            If the fit is of another model, or a bin would expect a negative count.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> workspace = gvm.examples.workspace()
        >>> workspace.with_asimov(1.0).observations["SR"]
        [129.0, 69.0, 30.0]
        """
        compiled = compiled_for(model or self.model())
        return self._derived(with_asimov(self, compiled, true_parameters(compiled, poi_value, fit)))

    def with_injected(self, strength: float, *, model: Model | None = None) -> Workspace:
        """Add the pre-fit signal to the observed data.

        Parameters
        ----------
        strength : float
            What the signal is multiplied by.
        model : Model, optional
            The model that predicts the signal. The default is ``self.model()``.

        Returns
        -------
        Workspace
            A new workspace.

        Raises
        ------
        InputError
            If the model has no parameter of interest, or a count would be negative.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> workspace = gvm.examples.workspace()
        >>> workspace.with_injected(2.0).observations["SR"]
        [157.0, 102.0, 53.0]
        """
        return self._derived(with_injected(self, compiled_for(model or self.model()), strength))

    def with_split_poi(self, groups: Groups | None = None) -> Workspace:
        """Give each channel, or each group of channels, a parameter of interest of its own.

        Use this for contours or rankings of the parts. `pyhf_gvm.infer.split_poi` measures them, and tests
        whether they agree.

        Parameters
        ----------
        groups : mapping, optional
            The channels of each part, by name or wildcard. The part "low" of ``mu`` is named ``mu_low``, and
            channels in no group share ``mu_rest``. By default each channel with signal is a part.

        Returns
        -------
        Workspace
            A new workspace.

        Raises
        ------
        InputError
            If a name matches nothing, or there would be fewer than two parts.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> workspace = gvm.Workspace.load(gvm.examples.path("measurement/workspace.json"))
        >>> split = workspace.with_split_poi({"e": "SR_electron", "m": "SR_muon"})
        >>> [name for name, _ in split.modifiers if name.startswith("mu")]
        ['mu_e', 'mu_m']
        """
        return self._derived(with_split_poi(self, first_poi(self), groups))

    def with_settings(self, settings: Json | FilePath) -> Workspace:
        """Apply the edits in a settings file.

        A settings file keeps the errors on errors apart from a published workspace. It can also hold
        covariances, correlations, edits of parameters and a mask.

        Parameters
        ----------
        settings : mapping, str or path
            The file, or its content.

        Returns
        -------
        Workspace
            A new workspace.

        Raises
        ------
        InputError
            If the settings are not valid, or a name in them matches nothing.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> workspace = gvm.examples.workspace()
        >>> workspace.with_settings({"epsilon": {"JET_*": 0.3}, "fix": ["lumi"]})
        <pyhf_gvm.Workspace: 2 channels, 2 samples, 9 modifiers, 2 terms>
        """
        if isinstance(settings, Mapping):
            return self._derived(apply_settings(self, settings))
        with naming(display_name(settings)):
            return self._derived(apply_settings(self, read_settings(settings)))

    def with_patch(self, patch: Patch) -> Workspace:
        """Apply a JSON patch (RFC 6902).

        If it removes parameters, the terms lose them.

        Parameters
        ----------
        patch : list or jsonpatch.JsonPatch
            The operations. Their paths start at the workspace.

        Returns
        -------
        Workspace
            A new workspace.

        Raises
        ------
        InputError
            If the patch does not apply, or leaves a workspace that is not valid.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> workspace = gvm.examples.workspace()
        >>> change = {"op": "replace", "path": "/observations/1/data/0", "value": 950}
        >>> workspace.with_patch([change]).observations["CR"]
        [950]
        """
        return self._derived(apply_patches(self, [patch]))

    def with_signal(self, patchset: pyhf.PatchSet | Json | FilePath, name: PatchKey) -> Workspace:
        """Apply one signal of a patchset to a background-only workspace.

        Do this before `with_epsilon`, if wildcards are to reach the signal's own systematics.

        Parameters
        ----------
        patchset : pyhf.PatchSet, mapping, str or path
            The patchset, or its file.
        name : str or tuple
            The patch's name, or its values, such as the masses.

        Returns
        -------
        Workspace
            A new workspace.

        Raises
        ------
        InputError
            If there is no such patch, or the patchset's digest is that of another workspace.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> background = gvm.examples.path("pipeline/BkgOnly.json")
        >>> signals = gvm.examples.path("pipeline/patchset.json")
        >>> gvm.Workspace.load(background).with_signal(signals, (300, 0)).samples
        ['background', 'signal']
        """
        return self._derived(as_patchset(patchset).apply(self, name))

    def to_pyhf(self) -> pyhf.Workspace:
        """Convert to a stock workspace with exactly the same likelihood.

        Each component of a covariance becomes a symmetric histosys.

        Returns
        -------
        pyhf.Workspace
            A workspace that pyhf reads without this package.

        Raises
        ------
        InputError
            If anything would be lost, such as an ε or a mask. The message lists what.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> simple = gvm.Workspace.simplified([105, 48], [100, 50], [[25, 6], [6, 9]], [5, 10])
        >>> simple.to_pyhf().modifiers
        [('bkg_model[0]', 'histosys'), ('bkg_model[1]', 'histosys'), ('mu', 'normfactor')]
        """
        return pyhf.Workspace(plain_workspace(self), validate=False)

    def to_hs3(self, measurement: str | int | None = None, *, for_root: bool = True) -> Spec:
        """Convert one measurement to HS3, which ROOT reads.

        ROOT then has the likelihood with its errors on errors, but not our calibration, so its intervals are
        too narrow.

        Parameters
        ----------
        measurement : str or int, optional
            Its name or position. The default is the first.
        for_root : bool, default True
            Whether to add what ROOT needs to make a ``simPdf`` that RooStats can use. That includes an axis
            without bins, which other readers of HS3 may refuse.

        Returns
        -------
        dict
            The content of an HS3 file, to write as JSON.

        Raises
        ------
        InputError
            If anything would be lost, such as a Gaussian channel or a mask. The message lists what.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> workspace = gvm.examples.workspace()
        >>> content = workspace.with_epsilon({"JET_*": 0.3}).to_hs3()
        >>> content["metadata"]["hs3_version"]
        '0.2'
        """
        return to_hs3(self, measurement, for_root=for_root)

    def prune(
        self,
        modifiers: Patterns | None = None,
        modifier_types: Patterns | None = None,
        samples: Patterns | None = None,
        channels: Patterns | None = None,
        measurements: Patterns | None = None,
        terms: Patterns | None = None,
    ) -> Workspace:
        """Remove things by name, as in pyhf.

        A term loses the parameters that go, and the others keep their correlation.

        Parameters
        ----------
        modifiers : list of str, optional
            The modifiers to remove.
        modifier_types : list of str, optional
            The types whose modifiers to remove.
        samples : list of str, optional
            The samples to remove.
        channels : list of str, optional
            The channels to remove.
        measurements : list of str, optional
            The measurements to remove.
        terms : list of str, optional
            The terms to remove. Their parameters stay, with plain Gaussian constraints.

        Returns
        -------
        Workspace
            A new workspace.

        Raises
        ------
        InputError
            If a name is unknown, or nothing valid is left.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> workspace = gvm.examples.workspace()
        >>> workspace.prune(channels=["CR"]).channels
        ['SR']
        """
        chosen = _given(
            modifiers=modifiers,
            modifier_types=modifier_types,
            samples=samples,
            channels=channels,
            measurements=measurements,
            terms=terms,
        )
        return self._derived(pruned(self, **{kind: as_list(names) for kind, names in chosen.items()}))

    def rename(
        self,
        modifiers: Renaming | None = None,
        samples: Renaming | None = None,
        channels: Renaming | None = None,
        measurements: Renaming | None = None,
        terms: Renaming | None = None,
    ) -> Workspace:
        """Rename things, as in pyhf.

        Terms and Gaussian channels follow their modifiers and channels. Modifiers that get one name become
        one parameter.

        Parameters
        ----------
        modifiers : mapping, optional
            The new name of each modifier, by its old one.
        samples : mapping, optional
            The same for samples.
        channels : mapping, optional
            The same for channels.
        measurements : mapping, optional
            The same for measurements.
        terms : mapping, optional
            The same for terms.

        Returns
        -------
        Workspace
            A new workspace.

        Raises
        ------
        InputError
            If a name is unknown, or two modifiers that get one name are in different terms.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> workspace = gvm.examples.workspace()
        >>> workspace.rename(channels={"CR": "top"}).channels
        ['SR', 'top']
        """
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
    ) -> Workspace:
        """Join two workspaces.

        Parameters with the same name become one. Warnings list the free ones among them, and whatever the
        join discards.

        Parameters
        ----------
        left : Workspace or mapping
            The first workspace.
        right : Workspace or mapping
            The second, which may come from `Combination.to_workspace`.
        join : {"none", "outer", "left outer", "right outer"}, default "none"
            What to do with channels and measurements that both have, as in pyhf.
        merge_channels : bool, default False
            Whether to join the samples of channels with one name.
        validate : bool, default True
            Whether to check workspaces that are given as plain mappings.
        correlations : mapping, optional
            Shared parameters to keep apart, as ``NAME_1`` and ``NAME_2``, each with the correlation between
            the two. The keys may be wildcards.
        poi : str, optional
            The result's parameter of interest, where the two have different ones.

        Returns
        -------
        Workspace
            A new workspace.

        Raises
        ------
        InputError
            If the two conflict under this join, or their parameters of interest differ and `poi` is not
            given.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> workspace = gvm.examples.workspace()
        >>> later = workspace.rename(channels={"SR": "SR2", "CR": "CR2"}, modifiers={"staterror_SR": "mc2"})
        >>> gvm.Workspace.combine(workspace, later, "outer", correlations={"lumi": 0.6}).channels
        ['CR', 'CR2', 'SR', 'SR2']
        """
        if validate:
            left, right = cls._checked(left), cls._checked(right)
        spec = combined(
            left, right, join=join, merge_channels=merge_channels, correlations=correlations or {}, poi=poi
        )
        return cls(spec, validate=False)

    @classmethod
    def sorted(cls, workspace: Json) -> Workspace:
        """Put everything in a workspace in order of name, as in pyhf.

        Parameters
        ----------
        workspace : Workspace or mapping
            The workspace to sort.

        Returns
        -------
        Workspace
            A new workspace, with the same likelihood.

        Raises
        ------
        InputError
            If a mapping is not a valid workspace.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> workspace = gvm.examples.workspace()
        >>> [channel["name"] for channel in gvm.Workspace.sorted(workspace)["channels"]]
        ['CR', 'SR']
        """
        return cls(sorted_workspace(cls._checked(workspace)), validate=False)

    @classmethod
    def _checked(cls, spec: Json) -> Workspace:
        return spec if isinstance(spec, Workspace) else cls(spec)

    def _derived(self, spec: Json) -> Workspace:
        return self._holding(full_copy(spec))

    def __repr__(self) -> str:
        return (
            f"<pyhf_gvm.Workspace: {len(self.channels)} channels, {len(self.samples)} samples, "
            f"{len(self.modifiers)} modifiers, {len(stored_terms(self))} terms>"
        )


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
