"""A combination of measurements: what users load, edit, average and turn into a workspace."""

import logging
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyhf_gvm.calibration.recipes import DEFAULT_RECIPE
from pyhf_gvm.combination import spec_edits
from pyhf_gvm.combination.averaging import average
from pyhf_gvm.combination.conversion import listed, workspace_spec
from pyhf_gvm.combination.inputs import checked_inputs
from pyhf_gvm.combination.loading import read_input, self_contained
from pyhf_gvm.combination.scales import terms_of
from pyhf_gvm.combination.sources import Source
from pyhf_gvm.combination.tables.cell_meaning import LessThan
from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.files.reading import FilePath, display_name
from pyhf_gvm.infer.profiling.setup import method_of
from pyhf_gvm.results.averages import Average
from pyhf_gvm.results.result import reported
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.data_vectors import AsimovData, Data, under_terms
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.structure import Spec, plain_copy, with_block
from pyhf_gvm.spec.validation import require_known
from pyhf_gvm.spec.workspaces import compile_workspace

if TYPE_CHECKING:
    from pyhf_gvm.extension.workspace import Workspace

log = logging.getLogger(__name__)

Patterns = str | Sequence[str]


class Combination:
    """Measurements and their sources of uncertainty. Each edit returns a new combination."""

    def __init__(self, spec: Json) -> None:
        """From data in our format or that of gvm-combinations."""
        self._build(self_contained(plain_copy(spec), Path(), {}), {})

    @classmethod
    def load(cls, path: FilePath, *, less_than: LessThan = None) -> "Combination":
        """From JSON, YAML, CSV or xlsx. `less_than` reads a table's "<0.01" as "zero" or as its "bound"."""
        loaded = load_input(path, less_than)
        if not isinstance(loaded, Combination):
            raise InputError(
                f'{display_name(path)}: this is not a combination, which has "measurements" and "sources" '
                'and no "channels".'
            )
        return loaded

    @classmethod
    def _from_valid(cls, spec: Json, known: Mapping[str, Source]) -> "Combination":
        combination = cls.__new__(cls)
        combination._build(spec, known)
        return combination

    def _build(self, spec: Json, known: Mapping[str, Source]) -> None:
        self._spec = spec
        self._inputs = checked_inputs(spec, known)
        self._notes = self._inputs.notes()
        self._terms = self._terms_of(spec["sources"])
        # The last model compiled, by its modifiers. Combinations that differ only in ε share this.
        self._models: dict[tuple[str, ...], CompiledModel] = {}

    def _terms_of(self, entries: Sequence[Json]) -> dict[str, list[dict[str, Any]]]:
        terms = {}
        for entry in entries:
            with naming(f'source "{entry["name"]}"'):
                terms[entry["name"]] = terms_of(entry, self._inputs.sources[entry["name"]])
        return terms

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

    def select(self, patterns: Patterns) -> list[str]:
        """The sources that `with_epsilon` would set. Wildcards skip statistical errors and a total's rest."""
        entries = self._entries()
        selected: list[str] = []
        for pattern in [patterns] if isinstance(patterns, str) else patterns:
            found = spec_edits.matches(pattern, entries, "source")
            skipped = [
                n for n in found if n != pattern and ("total" in entries[n] or entries[n].get("statistical"))
            ]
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
        entries, changed = self._entries(), {}
        for pattern, choice in plain_copy(epsilons).items():
            settings = spec_edits.scale_settings(choice, independent)
            names = self.select([pattern])
            spec_edits.check_settings(self._spec, pattern, settings)
            for name in names:
                entries[name] = changed[name] = spec_edits.with_scale(entries[name], settings)
        edited = copy(self)
        edited._spec = {**self._spec, "sources": list(entries.values())}
        edited._terms = self._terms | self._terms_of(list(changed.values()))
        return edited

    def with_correlation(
        self, sources: Patterns, correlation: Any, *, between: tuple[Patterns, Patterns] | None = None
    ) -> "Combination":
        """Give sources another correlation: a number or a matrix.

        With `between`, as in `("ATLAS*", "CMS*")`, only the entries between those measurements change.
        """
        correlation, entries = plain_copy(correlation), self._entries()
        blocks = None
        if between is not None:
            if isinstance(between, str) or len(between) != 2:
                raise InputError('"between" takes two sets of measurements, as in ("ATLAS*", "CMS*").')
            names = self.measurements
            blocks = [
                [names.index(n) for n in spec_edits.matches(side, names, "measurement")] for side in between
            ]
        known = dict(self._inputs.sources)
        for name in spec_edits.matches(sources, entries, "source"):
            spec_edits.check_settings(self._spec, name, {"correlation": correlation})
            with naming(f'source "{name}"'):
                entries[name] = spec_edits.correlated(
                    entries[name], len(self.measurements), correlation, blocks
                )
            del known[name]
        return self._from_valid({**self._spec, "sources": list(entries.values())}, known)

    def without(self, measurements: Patterns) -> "Combination":
        """Leave out measurements, by name or wildcard."""
        dropped = spec_edits.matches(measurements, self.measurements, "measurement")
        kept = [index for index, name in enumerate(self.measurements) if name not in dropped]
        if not kept:
            raise InputError("that leaves no measurement.")
        return self._from_valid(spec_edits.restricted(self._spec, kept), {})

    def with_asimov(self, value: float, others: Mapping[str, float] | None = None) -> "Combination":
        """Replace the measurements by what they would be, with every observable at `value`.

        `others` gives some observables, by name or wildcard, another value. No measured value stays.
        """
        truth = dict.fromkeys(self.observables, value)
        for pattern, other in (others or {}).items():
            truth |= dict.fromkeys(spec_edits.matches(pattern, self.observables, "observable"), other)
        expected = (self._inputs.blue.design @ list(truth.values())).tolist()
        measurements = [
            each | {"value": own} for each, own in zip(self._spec["measurements"], expected, strict=True)
        ]
        # Notes on how a table was read can quote its numbers.
        kept = {key: entry for key, entry in self._spec.items() if key != "notes"}
        return self._from_valid(kept | {"measurements": measurements, "asimov": True}, {})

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
            self._inputs,
            self._terms,
            all_modifiers=all_modifiers,
            poi=poi,
            channel=channel,
            measurement=measurement,
        )
        return with_block(spec, asimov=True) if self._spec.get("asimov") else spec

    def to_workspace(self, **options: Any) -> "Workspace":
        """The combination as a `Workspace`. Takes the options of `to_spec`."""
        from pyhf_gvm.extension.workspace import Workspace

        return Workspace(self.to_spec(**options), validate=False)

    def compiled(self, poi: str | None = None) -> tuple[CompiledModel, Data]:
        """A model and its data for `pyhf_gvm.infer`, without loading pyhf."""
        poi = self.observables[0] if poi is None else poi
        require_known("observable", [poi], self.observables)
        modifiers = tuple(name for name, terms in self._terms.items() if terms)
        if (model := self._models.get(modifiers)) is not None:
            model = model.with_terms(listed(self._terms))
        else:
            model, _ = compile_workspace(self.to_spec())
            self._models.clear()
            self._models[modifiers] = model
        data = model.data({"combination": self._inputs.values.tolist()})
        return replace(model, poi_name=poi), under_terms(AsimovData(data), model) if self._spec.get(
            "asimov"
        ) else data

    def average(
        self,
        cl: float | None = None,
        *,
        bartlett: str = DEFAULT_RECIPE,
        leave_one_out: bool | None = None,
        ntoys: int | None = None,
        seed: int | None = None,
        executor: Any = None,
        track_progress: bool = False,
    ) -> Average:
        """The result with errors on errors beside BLUE, with weights, breakdowns and checks.

        `cl` is one sigma by default. With ε, leaving each measurement out takes a fit each. By default
        that is done only if the combination is small; BLUE's leave-one-out is always given.
        """
        method = method_of(
            bartlett=bartlett, ntoys=ntoys, seed=seed, executor=executor, track_progress=track_progress
        )
        model, data = self.compiled()
        setup = method.set_up(data, model)
        return reported(average(self._inputs, self._terms, self._spec, setup, cl, leave_one_out))


def load_input(path: FilePath, less_than: LessThan = None) -> Any:
    """The combination in a file; or, if it holds something else, its data as read."""
    with naming(display_name(path)):
        document, is_combination = read_input(path, less_than)
        return Combination._from_valid(document, {}) if is_combination else document
