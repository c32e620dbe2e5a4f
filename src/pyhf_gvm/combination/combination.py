"""A combination of measurements: what users load, edit, average and turn into a workspace."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pyhf_gvm.calibration.recipes import DEFAULT_RECIPE
from pyhf_gvm.combination import spec_edits, tensions
from pyhf_gvm.combination.averaging import average
from pyhf_gvm.combination.conversion import workspace_spec
from pyhf_gvm.combination.formats.choices import Choices, Patterns
from pyhf_gvm.combination.loading import read_input, self_contained
from pyhf_gvm.combination.scales import epsilons_of
from pyhf_gvm.combination.state import State
from pyhf_gvm.combination.tables.cell_meaning import LessThan
from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.files.reading import FilePath, display_names
from pyhf_gvm.infer.profiling.doubts import merged
from pyhf_gvm.infer.profiling.setup import method_of
from pyhf_gvm.results.averages import Average
from pyhf_gvm.results.result import log_doubts, reported
from pyhf_gvm.results.tensions import Tension
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.data_vectors import Data
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.structure import Spec, plain_copy, with_block
from pyhf_gvm.spec.validation import require_known

if TYPE_CHECKING:
    from pyhf_gvm.extension.workspace import Workspace

log = logging.getLogger(__name__)


class Combination:
    """Measurements and their sources of uncertainty. Each edit returns a new combination."""

    def __init__(self, spec: Json) -> None:
        """From data in our format or that of gvm-combinations."""
        self._adopt(State.of(self_contained(plain_copy(spec), Path(), {})))

    @classmethod
    def load(
        cls,
        path: FilePath,
        *more: FilePath,
        less_than: LessThan = None,
        shifts_at: str | None = None,
        columns: Patterns = (),
        correlated: Patterns | None = None,
        correlated_bins: Patterns = (),
        ignore: Patterns = (),
    ) -> "Combination":
        """From one file or several: ours, tables, HEPData's, xFitter's, HAverager's or Convino's.

        - `less_than` reads a table's "<0.01" as "zero" or as its "bound".
        - `shifts_at="measured"` takes relative and asymmetric shifts at the measured values, not the fitted.
        - `columns` picks HEPData columns, by name, wildcard or number.
        - `correlated` names the errors that are fully correlated across all bins and files, or is `[]` for
          none. `correlated_bins` names those that are so within each HEPData column only.
        - `ignore` names HEPData errors to leave out.
        """
        choices = Choices.of(less_than, shifts_at, columns, correlated, correlated_bins, ignore)
        document, is_combination = read_input([path, *more], choices)
        with naming(display_names([path, *more])):
            if not is_combination:
                raise InputError(
                    'this is not a combination, which has "measurements" and "sources" and no "channels".'
                )
            return cls._of(State.of(document))

    @classmethod
    def _of(cls, state: State) -> "Combination":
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
        return self._inputs.names

    @property
    def observables(self) -> tuple[str, ...]:
        return self._inputs.observables

    @property
    def sources(self) -> tuple[str, ...]:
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
        """The sources that `with_epsilon` would set. Wildcards skip statistical errors and a total's rest."""
        entries = self._entries()
        systematics = set(self.systematics)
        selected: list[str] = []
        for pattern in [patterns] if isinstance(patterns, str) else patterns:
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
        """Whether setting this ε on a source would change nothing. A scan fits such points only once."""
        require_known("source", [name], self.sources)
        entry = self._entries()[name]
        return "samples" not in entry and entry.get("epsilon", 0.0) == epsilon

    def with_epsilon(self, epsilons: Mapping[str, Any], *, independent: bool | None = None) -> "Combination":
        """Set errors on errors by name or wildcard. Later entries override earlier ones.

        A value is a number, a list with one for each measurement, or a mapping with "epsilon" or "samples"
        and optionally "independent".
        """
        if not isinstance(epsilons, Mapping):
            raise InputError('give epsilons by source, as in {"theory": 0.3}.')
        entries = self._entries()
        changed = {}
        for pattern, choice in plain_copy(epsilons).items():
            settings = spec_edits.scale_settings(choice, independent)
            names = self.select([pattern])
            spec_edits.check_settings(self._spec, pattern, settings)
            for name in names:
                entries[name] = changed[name] = spec_edits.with_scale(entries[name], settings)
        return self._of(self._state.with_scales(changed))

    def with_epsilon_factor(self, factor: float) -> "Combination":
        """With every error on an error times this."""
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
    ) -> "Combination":
        """Give sources another correlation: a number or a matrix.

        With `between`, as in `("ATLAS*", "CMS*")`, only the entries between those measurements change.
        With `keep_scales`, a correlation of 0 leaves them the common scale that any other number gives.
        """
        correlation = plain_copy(correlation)
        entries = self._entries()
        blocks = None
        if between is not None:
            if isinstance(between, str) or len(between) != 2:
                raise InputError('"between" takes two sets of measurements, as in ("ATLAS*", "CMS*").')
            blocks = [self._places(side) for side in between]
        known = dict(self._inputs.written)
        for name in spec_edits.matches(sources, entries, "source"):
            spec_edits.check_settings(self._spec, name, {"correlation": correlation})
            with naming(f'source "{name}"'):
                size = len(self.measurements)
                entries[name] = spec_edits.correlated(entries[name], size, correlation, blocks, keep_scales)
            del known[name]
        return self._of(State.of({**self._spec, "sources": list(entries.values())}, known))

    def without(self, measurements: Patterns) -> "Combination":
        """Leave out measurements, by name or wildcard."""
        kept = self._others(self._places(measurements))
        if not kept:
            raise InputError("that leaves no measurement.")
        return self._of(State.of(spec_edits.restricted(self._spec, kept)))

    def _places(self, measurements: Patterns) -> list[int]:
        places = {name: index for index, name in enumerate(self.measurements)}
        return [places[name] for name in spec_edits.matches(measurements, places, "measurement")]

    def _others(self, places: Iterable[int]) -> list[int]:
        return sorted(set(range(len(self.measurements))).difference(places))

    def with_asimov(self, value: float, others: Mapping[str, float] | None = None) -> "Combination":
        """Replace the measurements by what they would be, with every observable at `value`.

        `others` gives some observables, by name or wildcard, another value. No measured value stays.
        """
        truth = dict.fromkeys(self.observables, value)
        for pattern, other in (others or {}).items():
            truth |= dict.fromkeys(spec_edits.matches(pattern, self.observables, "observable"), other)
        point = np.array(list(truth.values()), dtype=float)
        expected = self._inputs.predictions.at(point).tolist()
        measurements = [
            each | {"value": own} for each, own in zip(self._spec["measurements"], expected, strict=True)
        ]
        # Notes on how a table was read can quote its numbers.
        kept = {key: entry for key, entry in self._spec.items() if key != "notes"}
        kept |= {"parameters": truth} if self._inputs.predictions.formulas else {}
        return self._of(State.of(kept | {"measurements": measurements, "asimov": True}))

    def to_spec(
        self,
        *,
        all_modifiers: bool = False,
        poi: str | None = None,
        channel: str = "combination",
        measurement: str = "combination",
    ) -> Spec:
        """The extended workspace as plain JSON. Its POI is `poi`, or the first observable.

        Sources with no ε are summed into the Gaussian covariance, unless `all_modifiers` is set.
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

    def to_workspace(self, **options: Any) -> "Workspace":
        """The combination as a `Workspace`. Takes the options of `to_spec`."""
        from pyhf_gvm.extension.workspace import Workspace

        return Workspace(self.to_spec(**options), validate=False)

    def compiled(self, poi: str | None = None) -> tuple[CompiledModel, Data]:
        """A model and its data for `pyhf_gvm.infer`, without loading pyhf."""
        poi = self.observables[0] if poi is None else poi
        require_known("observable", [poi], self.observables)
        model, data = self._state.compiled()
        log_doubts(self._state.doubts)
        return replace(model, poi_name=poi), data

    def average(
        self,
        cl: float | None = None,
        *,
        bartlett: str = DEFAULT_RECIPE,
        leave_one_out: bool | None = None,
        against: Patterns = (),
        **options: Any,
    ) -> Average:
        """The result with errors on errors beside BLUE, with weights, breakdowns and checks.

        `cl` is one sigma by default. With ε, leaving each measurement out takes a fit each. By default
        that is done only if the combination is small; BLUE's leave-one-out is always given.
        Each name or wildcard in `against` is a prediction: it is left out of the average, and compared with
        it. The `options` are `ntoys`, `seed`, `executor` and `track_progress`, for `bartlett="toys"`.
        """
        method = method_of(bartlett=bartlett, **options)
        predictions = [self._places(each) for each in ([against] if isinstance(against, str) else against)]
        averaged = self.without(against) if predictions else self
        result = average(averaged._state, method, cl, leave_one_out)
        rest = self._others(place for each in predictions for place in each)
        found = tuple(tensions.between(self._state, rest, each, method) for each in predictions)
        return reported(
            replace(result, tensions=found, doubts=merged(result.doubts, *(t.doubts for t in found)))
        )

    def tension(
        self, against: Patterns = (), *, of: Patterns = (), pairs: int = 10, **options: Any
    ) -> Tension:
        """How many σ apart the measurements `of` (by default, all others) are from those `against`.

        A prediction with its own error is listed as a measurement, and named in `against`. Without that, it
        is the tension of the whole fit, and of its least compatible `pairs`. The `options` are `bartlett`,
        with its `ntoys` and `seed`.
        """
        method = method_of(**options)
        second = self._places(against)
        first = self._others([*second, *(self._others(self._places(of)) if of else ())])
        if not first:
            raise InputError("that leaves no measurement to compare.")
        if second:
            return reported(tensions.between(self._state, first, second, method))
        return reported(tensions.of_fit(self._state.restricted(first) if of else self._state, method, pairs))
