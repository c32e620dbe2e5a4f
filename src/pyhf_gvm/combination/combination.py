"""A combination of measurements: what users load, edit, average and turn into a workspace."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pyhf_gvm.calibration.recipes import DEFAULT_RECIPE
from pyhf_gvm.combination import spec_edits, subsets, tensions
from pyhf_gvm.combination.averaging import average
from pyhf_gvm.combination.conversion import workspace_spec
from pyhf_gvm.combination.formats.choices import Choices
from pyhf_gvm.combination.loading import read_input, self_contained
from pyhf_gvm.combination.scales import epsilons_of
from pyhf_gvm.combination.state import State
from pyhf_gvm.combination.tables.cell_meaning import LessThan
from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.files.numbers import is_quantity
from pyhf_gvm.files.reading import FilePath, display_names
from pyhf_gvm.infer.profiling.arguments import (
    Workers,
    choice,
    with_shared_docs,
)
from pyhf_gvm.infer.profiling.doubts import merged
from pyhf_gvm.infer.profiling.setup import Method
from pyhf_gvm.results.averages import Average
from pyhf_gvm.results.result import log_doubts, reported
from pyhf_gvm.results.tensions import Tension
from pyhf_gvm.spec.data_vectors import ModelAndData
from pyhf_gvm.spec.names import Groups, Patterns, as_list
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.structure import Spec, plain_copy, with_block
from pyhf_gvm.spec.validation import require_known

if TYPE_CHECKING:
    from pyhf_gvm.extension.workspace import Workspace

log = logging.getLogger(__name__)


class Combination:
    """Published measurements, and their sources of uncertainty.

    Without any error on an error, their average is BLUE. Give a source an ε, and the average stops trusting
    its size when the data contradict it. Every edit returns a new combination.

    Parameters
    ----------
    spec : mapping
        The "measurements", each with a "name" and a "value", and the "sources", each with a "name", its
        "shifts", and optionally a "correlation" and an "epsilon". The manual lists the other keys. The format
        of gvm-combinations is accepted too, and lists may be arrays.

    Raises
    ------
    InputError
        If the spec is not valid, or the total covariance is not positive definite.

    See Also
    --------
    Combination.load : Read one from files.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> gvm.Combination(
    ...     {
    ...         "measurements": [{"name": "ATLAS", "value": 172.7}, {"name": "CMS", "value": 171.8}],
    ...         "sources": [
    ...             {"name": "stat", "shifts": [0.3, 0.2]},
    ...             {"name": "theory", "shifts": [0.5, 0.4], "correlation": 0.5, "epsilon": 0.3},
    ...         ],
    ...     }
    ... )
    <Combination of 2 measurements of mu, with 2 sources>
    """

    def __init__(self, spec: Json) -> None:
        self._adopt(State.of(self_contained(plain_copy(spec), Path(), {})))

    @classmethod
    def load(
        cls,
        path: FilePath,
        *more: FilePath,
        value: str | None = None,
        less_than: LessThan = None,
        shifts_at: str | None = None,
        columns: Patterns = (),
        correlated: Patterns | None = None,
        correlated_bins: Patterns = (),
        ignore: Patterns = (),
    ) -> Combination:
        """Read a combination from one file or several.

        The content decides the format: ours, a table, HEPData's, xFitter's, HAverager's, Convino's or that of
        gvm-combinations. Check `notes` for what was ignored or converted.

        Parameters
        ----------
        path : str or path
            The file.
        *more : str or path
            More files. Measurements of one observable are averaged, whichever file they are in.
        value : str, optional
            The heading of a table's values, where its layout leaves that open.
        less_than : {"zero", "bound"}, optional
            How to read a table's "<0.01". By default such a cell is refused.
        shifts_at : {"fitted", "measured", "pdg"}, optional
            Where relative shifts are taken. The default is the file's choice, or else the fitted values.
            "measured" makes asymmetric errors symmetric, and "pdg" gives them PDG's rule in place of their
            likelihood.
        columns : str, int or list of them, optional
            The columns of a HEPData table to combine, by name, wildcard or number.
        correlated : str or list of str, optional
            The errors that are fully correlated across all bins and files, or ``[]`` for none. It is needed
            where the files do not say.
        correlated_bins : str or list of str, optional
            The errors that are fully correlated within each HEPData column only.
        ignore : str or list of str, optional
            HEPData errors to leave out.

        Returns
        -------
        Combination
            The measurements of all the files.

        Raises
        ------
        InputError
            If a file cannot be read, or can be read in two ways. The message names the place and the cause.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> combination = gvm.Combination.load(gvm.examples.path("combination/table.csv"))
        >>> combination.sources
        ('stat', 'jet scale', 'pile-up', 'hadronisation')
        """
        choices = Choices.of(less_than, shifts_at, columns, correlated, correlated_bins, ignore, value)
        document, is_combination = read_input([path, *more], choices)
        with naming(display_names([path, *more])):
            if not is_combination:
                raise InputError(
                    'this is not a combination, which has "measurements" and "sources" and no "channels".'
                )
            return cls._of(State.of(document))

    @classmethod
    def _of(cls, state: State) -> Combination:
        combination = cls.__new__(cls)
        combination._adopt(state)
        return combination

    def _adopt(self, state: State) -> None:
        self._state, self._spec, self._inputs = state, state.spec, state.quoted
        self._notes = (*state.spec.get("notes", ()), *state.quoted.notes())

    def __repr__(self) -> str:
        return (
            f"<Combination of {len(self.measurements)} measurements of {', '.join(self.observables)}, "
            f"with {len(self.sources)} sources>"
        )

    @property
    def spec(self) -> Spec:
        """A copy of the combination in our format, with every matrix written out."""
        return plain_copy(self._spec)

    @property
    def measurements(self) -> tuple[str, ...]:
        """The names of the measurements."""
        return self._inputs.names

    @property
    def observables(self) -> tuple[str, ...]:
        """The names of the quantities that are measured."""
        return self._inputs.observables

    @property
    def sources(self) -> tuple[str, ...]:
        """The names of the sources of uncertainty."""
        return tuple(self._inputs.sources)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was done to the inputs, such as a matrix made symmetric."""
        return self._notes

    @property
    def systematics(self) -> tuple[str, ...]:
        """The sources that wildcards reach: all but statistical errors and the rest of a total."""
        skipped = self._inputs.statistical
        return tuple(
            name for name, entry in self._entries().items() if not ("total" in entry or name in skipped)
        )

    @property
    def scale_counts(self) -> dict[str, int]:
        """How many unknown scales each source with ε has."""
        return self._state.scale_counts

    def select(self, patterns: Patterns) -> list[str]:
        """List the sources that `with_epsilon` would set for these names.

        Parameters
        ----------
        patterns : str or list of str
            Names or wildcards. A wildcard skips statistical errors, and the undocumented rest of a total.

        Returns
        -------
        list of str
            Their names, each once.

        Raises
        ------
        InputError
            If a pattern matches no source, or only those that wildcards skip.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> combination = gvm.Combination.load(gvm.examples.path("combination/table.csv"))
        >>> combination.select("*")
        ['jet scale', 'pile-up', 'hadronisation']
        """
        entries = self._entries()
        systematics = set(self.systematics)
        selected: list[str] = []
        for pattern in as_list(patterns):
            found = spec_edits.matches(pattern, entries, "source")
            skipped = [n for n in found if n != pattern and n not in systematics]
            if len(skipped) == len(found):
                raise InputError(
                    f'"{pattern}" matches only sources that wildcards skip: {", ".join(skipped)}.'
                )
            if skipped:
                log.warning(
                    '"%s" skips statistical errors and undocumented rests: %s.', pattern, ", ".join(skipped)
                )
            selected += [name for name in found if name not in skipped]
        return list(dict.fromkeys(selected))

    def _entries(self) -> dict[str, Json]:
        return {entry["name"]: entry for entry in self._spec["sources"]}

    def has_epsilon(self, name: str, epsilon: float) -> bool:
        """Say whether a source has exactly this ε, so that setting it would change nothing.

        Parameters
        ----------
        name : str
            The source.
        epsilon : float
            The value to compare with.

        Returns
        -------
        bool
            It is false for a source whose ε is written as a list, or as a number of samples.

        Raises
        ------
        InputError
            If there is no such source.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> combination = gvm.examples.combination()
        >>> combination.has_epsilon("syst", 0.2)
        True
        """
        require_known("source", [name], self.sources)
        entry = self._entries()[name]
        return "samples" not in entry and entry.get("epsilon", 0.0) == epsilon

    def with_epsilon(self, epsilons: Mapping[str, Any], *, independent: bool | None = None) -> Combination:
        """Give sources an error on their error, ε.

        With ε = 0.3, a source's size is taken to be right to about 30%. By default each block of measurements
        that the source correlates has an unknown scale of its own, so that an outlier can lose weight.

        Parameters
        ----------
        epsilons : mapping
            The keys are names or wildcards, and later entries override earlier ones. A value is an ε from 0
            to 2; or a list with one for each measurement; or a mapping with "epsilon" or "samples", and
            optionally "independent".
        independent : bool, optional
            True also gives each measurement a scale for its private part of a correlated source. False gives
            each source one scale for all its measurements. By default a source keeps its setting. With no
            `epsilons`, it applies to every source that has an ε.

        Returns
        -------
        Combination
            A new combination.

        Raises
        ------
        InputError
            If a key matches no source, or a value is not valid.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> combination = gvm.examples.combination()
        >>> print(f"{combination.with_epsilon({'syst': 0.5}).average().observables['mu'].value:.2f}")
        10.26
        """
        if not isinstance(epsilons, Mapping):
            raise InputError('give epsilons by source, as in {"theory": 0.3}.')
        entries = self._entries()
        changed: dict[str, Json] = {}
        if independent is not None and not epsilons:
            changed = {name: {**entries[name], "independent": independent} for name in self.scale_counts}
            if not changed:
                raise InputError("no source has an epsilon whose scales could be independent. Set one too.")
        for pattern, given in plain_copy(epsilons).items():
            settings = spec_edits.scale_settings(given, independent)
            names = self.select([pattern])
            spec_edits.check_settings(self._spec, pattern, settings)
            for name in names:
                entries[name] = changed[name] = spec_edits.with_scale(entries[name], settings)
        return self._of(self._state.with_scales(changed))

    def with_epsilon_factor(self, factor: float) -> Combination:
        """Multiply every error on an error by one factor.

        Parameters
        ----------
        factor : float
            The factor. 0 gives plain BLUE.

        Returns
        -------
        Combination
            A new combination.

        Raises
        ------
        InputError
            If no source has an ε, or one would leave the range from 0 to 2.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> combination = gvm.examples.combination()
        >>> combination.with_epsilon_factor(2).has_epsilon("syst", 0.4)
        True
        """
        entries = {name: entry for name, entry in self._entries().items() if self._state.terms[name]}
        if not entries:
            raise InputError("no source has an epsilon to multiply. Set some first.")
        scaled = {
            name: spec_edits.with_scale(entry, {"epsilon": (factor * epsilons_of(entry)).tolist()})
            for name, entry in entries.items()
        }
        return self._of(self._state.with_scales(scaled))

    def with_correlation(
        self,
        sources: Patterns,
        correlation: Any,
        *,
        between: tuple[Patterns, Patterns] | None = None,
        keep_scales: bool = False,
    ) -> Combination:
        """Give sources another correlation between the measurements.

        Parameters
        ----------
        sources : str or list of str
            Their names or wildcards.
        correlation : float or array_like
            One number for every pair, or a matrix over the measurements.
        between : pair of str, optional
            Two sets of measurements, such as ``("ATLAS*", "CMS*")``. Only the entries between them change.
        keep_scales : bool, default False
            Whether a correlation of 0 leaves the measurements the common scale that any other number gives
            them.

        Returns
        -------
        Combination
            A new combination.

        Raises
        ------
        InputError
            If a name matches nothing, or the total covariance would not be positive definite.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> combination = gvm.Combination.load(gvm.examples.path("combination/table.csv"))
        >>> changed = combination.with_correlation("jet scale", 0.8, between=("North*", "South*"))
        >>> print(f"{changed.average().observables['mu'].blue.error:.3f}")
        0.459
        """
        correlation = plain_copy(correlation)
        entries = self._entries()
        blocks = None
        if between is not None:
            if isinstance(between, str) or len(between) != 2:
                raise InputError('"between" takes two sets of measurements, as in ("ATLAS*", "CMS*").')
            blocks = [self._places(side) for side in between]
        changed = {}
        for name in spec_edits.matches(sources, entries, "source"):
            spec_edits.check_settings(self._spec, name, {"correlation": correlation})
            with naming(f'source "{name}"'):
                size = len(self.measurements)
                changed[name] = spec_edits.correlated(entries[name], size, correlation, blocks, keep_scales)
        return self._of(self._state.with_sources(changed))

    def without(self, measurements: Patterns) -> Combination:
        """Leave out measurements.

        Parameters
        ----------
        measurements : str or list of str
            Their names or wildcards.

        Returns
        -------
        Combination
            A new combination.

        Raises
        ------
        InputError
            If a name matches nothing, or no measurement is left.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> combination = gvm.examples.combination()
        >>> combination.without("D").measurements
        ('A', 'B', 'C')
        """
        kept = self._others(self._places(measurements))
        if not kept:
            raise InputError("that leaves no measurement.")
        return self._of(State.of(spec_edits.restricted(self._spec, kept)))

    def _places(self, measurements: Patterns) -> list[int]:
        places = {name: index for index, name in enumerate(self.measurements)}
        return [places[name] for name in spec_edits.matches(measurements, places, "measurement")]

    def _others(self, places: Iterable[int]) -> list[int]:
        return sorted(set(range(len(self.measurements))).difference(places))

    def with_asimov(self, value: float, others: Mapping[str, float] | None = None) -> Combination:
        """Replace the measured values by those expected for given true values.

        No measured value stays, so the result can be shared while a combination is blind.

        Parameters
        ----------
        value : float
            The true value of every observable.
        others : mapping, optional
            Other values for some observables, by name or wildcard.

        Returns
        -------
        Combination
            A new combination.

        Raises
        ------
        InputError
            If a name matches no observable.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> combination = gvm.examples.combination()
        >>> [each["value"] for each in combination.with_asimov(10.0).spec["measurements"]]
        [10.0, 10.0, 10.0, 10.0]
        """
        truth = dict.fromkeys(self.observables, value)
        for pattern, other in (others or {}).items():
            truth |= dict.fromkeys(spec_edits.matches(pattern, self.observables, "observable"), other)
        point = np.array(list(truth.values()), dtype=float)
        expected = self._inputs.predictions.at(point).tolist()
        measurements = [
            each | {"value": own} for each, own in zip(self._spec["measurements"], expected, strict=True)
        ]
        # A table's labels, and the notes on how it was read, can quote its numbers.
        for each in (each for each in measurements if "labels" in each):
            each["labels"] = {key: text for key, text in each["labels"].items() if not is_quantity(text)}
        kept = {key: entry for key, entry in self._spec.items() if key != "notes"}
        if self._inputs.predictions.formulas:
            kept |= {"parameters": truth}
        return self._of(State.of(kept | {"measurements": measurements, "asimov": True}))

    def to_spec(
        self,
        *,
        all_modifiers: bool = False,
        poi: str | None = None,
        channel: str = "combination",
        measurement: str = "combination",
    ) -> Spec:
        """Convert to the content of an extended workspace, without loading pyhf.

        Parameters
        ----------
        all_modifiers : bool, default False
            As for `to_workspace`.
        poi : str, optional
            As for `to_workspace`.
        channel : str, default "combination"
            As for `to_workspace`.
        measurement : str, default "combination"
            As for `to_workspace`.

        Returns
        -------
        dict
            Plain data, to write as JSON.

        Raises
        ------
        InputError
            As for `to_workspace`.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> combination = gvm.examples.combination()
        >>> combination.to_spec()["observations"]
        [{'name': 'combination', 'data': [10.8, 9.1, 10.3, 20.0]}]
        """
        spec = workspace_spec(
            self._state.inputs,
            self._state.terms,
            [name for name, entry in self._entries().items() if entry.get("independent") is False],
            all_modifiers=all_modifiers,
            poi=poi,
            channel=channel,
            measurement=measurement,
        )
        log_doubts(self._state.doubts)
        return plain_copy(with_block(spec, asimov=True) if self._spec.get("asimov") else spec)

    def to_workspace(
        self,
        *,
        all_modifiers: bool = False,
        poi: str | None = None,
        channel: str = "combination",
        measurement: str = "combination",
    ) -> Workspace:
        """Convert to a workspace, for `pyhf_gvm.infer` or to join with a binned one.

        The measurements become one Gaussian channel. Each source with an ε becomes a modifier, with as many
        parameters as its correlation matrix has rank.

        Parameters
        ----------
        all_modifiers : bool, default False
            Whether the sources without ε become modifiers too, for pulls and impacts. By default they are
            summed into the channel's covariance. The results are the same.
        poi : str, optional
            The observable to make the parameter of interest. The default is the first.
        channel : str, default "combination"
            The name of the channel.
        measurement : str, default "combination"
            The name of the workspace's measurement.

        Returns
        -------
        Workspace
            A workspace with the same likelihood.

        Raises
        ------
        InputError
            If there is no such observable, or the sources cannot all be modifiers.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> combination = gvm.examples.combination()
        >>> workspace = combination.to_workspace()
        >>> model = workspace.model()
        >>> print(gvm.infer.interval(workspace.data(model), model, cl=0.95))
        95% confidence set
        parameter  value   low   high
        ---------  -----  ----  -----
        mu         11.04  9.31  12.83
        Factor 1.068 from pyhf-gvm's own calibration (adjusted).
        """
        from pyhf_gvm.extension.workspace import Workspace

        spec = self.to_spec(all_modifiers=all_modifiers, poi=poi, channel=channel, measurement=measurement)
        return Workspace(spec, validate=False)

    def compiled(self, poi: str | None = None) -> ModelAndData:
        """Give a model and its data for `pyhf_gvm.infer`, without the time that it takes to load pyhf.

        Parameters
        ----------
        poi : str, optional
            The observable to make the parameter of interest. The default is the first.

        Returns
        -------
        model : object
            A model that only `pyhf_gvm.infer` can use.
        data : numpy.ndarray
            Its data. The functions there take these two in the other order.

        Raises
        ------
        InputError
            If there is no such observable.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> combination = gvm.examples.combination()
        >>> model, data = combination.compiled()
        >>> {name: round(scale, 1) for name, scale in gvm.infer.fit(data, model).scales.items()}
        {'syst[0]': 0.9, 'syst[1]': 1.0, 'syst[2]': 0.9, 'syst[3]': 5.1}
        """
        poi = self.observables[0] if poi is None else poi
        require_known("observable", [poi], self.observables)
        model, data = self._state.compiled()
        log_doubts(self._state.doubts)
        return ModelAndData(replace(model, poi_name=poi), data)

    @with_shared_docs
    def average(
        self,
        cl: float | None = None,
        *,
        leave_one_out: bool | None = None,
        against: Patterns = (),
        by: str | Groups | None = None,
        rounding: str | None = None,
        bartlett: str = DEFAULT_RECIPE,
        optimizer: str = "newton",
        ntoys: int | None = None,
        seed: int | None = None,
        executor: Workers | None = None,
        track_progress: bool = False,
    ) -> Average:
        """Average the measurements, with errors on errors and with plain BLUE.

        The result is the global minimum, with every piece of its confidence set. It comes with PDG's scale
        factor, the goodness of fit, the weights, a breakdown of the error, and checks of each measurement.

        Parameters
        ----------
        $cl
        leave_one_out : bool, optional
            Whether to refit with ε without each measurement in turn. By default that is done only for a small
            combination. BLUE without each one is always given.
        against : str or list of str, optional
            Measurements that are predictions. Each name or wildcard is left out of the average, and compared
            with it.
        by : str or mapping, optional
            Average subsets too, and compare them. Give a heading of the table, such as "experiment", or the
            names or wildcards of each subset, as in ``{"ATLAS": "A*", "CMS": "C*"}``.
        rounding : {"pdg"}, optional
            Round the results in tables and plots by PDG's rule. The numbers themselves keep every digit.
        $bartlett
        $optimizer
        $toy_options

        Returns
        -------
        Average
            The result for each observable, and all that explains it.

        Raises
        ------
        InputError
            If an argument is wrong.
        FitError
            If a fit does not converge.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> combination = gvm.examples.combination()
        >>> mu = combination.average().observables["mu"]
        >>> print(f"BLUE gives {mu.blue.value:.2f}, and errors on errors give {mu.value:.2f}")
        BLUE gives 12.55, and errors on errors give 11.04
        """
        method = Method.of(bartlett, optimizer, ntoys, seed, executor, track_progress)
        predictions = [self._places(each) for each in as_list(against)]
        averaged = self.without(against) if predictions else self
        members = subsets.members_by(averaged._spec["measurements"], by) if by else {}
        rounding = rounding and choice("rounding", rounding, ("pdg",))
        result = average(averaged._state, method, cl, leave_one_out)
        parts, comparisons = subsets.averages_by(averaged._state, members, method, cl)
        rest = self._others(place for each in predictions for place in each)
        found = tuple(tensions.between(self._state, rest, each, method) for each in predictions)
        doubts = merged(
            result.doubts,
            *(each.doubts for each in found),
            [
                f'For "{name}": {doubt}'
                for name, each in parts.items()
                for doubt in each.doubts
                if doubt not in result.doubts
            ],
        )
        return reported(
            replace(
                result, tensions=found, by=parts, comparisons=comparisons, rounding=rounding, doubts=doubts
            )
        )

    @with_shared_docs
    def tension(
        self,
        against: Patterns = (),
        *,
        of: Patterns = (),
        pairs: int = 10,
        bartlett: str = DEFAULT_RECIPE,
        optimizer: str = "newton",
        ntoys: int | None = None,
        seed: int | None = None,
        executor: Workers | None = None,
        track_progress: bool = False,
    ) -> Tension:
        """Find how many σ the measurements are from each other, or from a prediction.

        To compare with a prediction, list it as a measurement with a source for its error, and name it in
        `against`. The test is then the likelihood ratio for an offset between the two sides. Without that, it
        is the goodness of fit.

        Parameters
        ----------
        against : str or list of str, optional
            The measurements on one side, by name or wildcard.
        of : str or list of str, optional
            The measurements on the other side. The default is all the others.
        pairs : int, default 10
            Without `against`: how many of the least compatible pairs to test as well, each on its own.
        $bartlett
        $optimizer
        $toy_options

        Returns
        -------
        Tension
            The two-sided σ, with errors on errors and as quoted.

        Raises
        ------
        InputError
            If a name matches nothing, or the two sides share no observable.
        FitError
            If a fit does not converge.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> combination = gvm.examples.combination()
        >>> result = combination.tension(against="D")
        >>> print(f"{result.blue_sigma:.1f}σ as quoted, and {result.sigma:.1f}σ with ε")
        6.1σ as quoted, and 4.9σ with ε
        """
        method = Method.of(bartlett, optimizer, ntoys, seed, executor, track_progress)
        second = self._places(against)
        first = self._others([*second, *(self._others(self._places(of)) if of else ())])
        if not first:
            raise InputError("that leaves no measurement to compare.")
        if second:
            return reported(tensions.between(self._state, first, second, method))
        return reported(tensions.of_fit(self._state.restricted(first) if of else self._state, method, pairs))
