"""From a command's files to a model and its data."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import click

from pyhf_gvm.arrays import Array
from pyhf_gvm.combination import loading
from pyhf_gvm.combination.combination import Combination
from pyhf_gvm.combination.formats.choices import Choices
from pyhf_gvm.errors import FitError, InputError, naming
from pyhf_gvm.files.digest import digest
from pyhf_gvm.files.documents import read_document
from pyhf_gvm.files.reading import display_name, display_names
from pyhf_gvm.infer.workflows.preparation import Preparation
from pyhf_gvm.presentation.cli.output import record_input, record_model
from pyhf_gvm.presentation.cli.overwriting import protect_inputs
from pyhf_gvm.presentation.style import Style
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.names import matching
from pyhf_gvm.spec.parameter_edits import with_parameters
from pyhf_gvm.spec.patches import Patch, Patchset
from pyhf_gvm.spec.settings import PARAMETER_EDITS, read_settings
from pyhf_gvm.spec.structure import Spec
from pyhf_gvm.spec.workspaces import compile_workspace, workspace_in

_READING_AND_PATCHING = (
    *("file", "more_files", "less_than", "shifts_at", "column", "correlated", "correlated_bins", "ignore"),
    *("value_heading", "without", "measurement", "poi", "patch", "patchset", "patch_name"),
)


def read_input(role: str, file: str) -> Any:
    """A JSON or YAML file's content, noted in the provenance."""
    document = read_document(file)
    record_input(role, file, digest(document))
    return document


def read_patchset(file: str) -> Patchset:
    """A patchset, noted in the provenance."""
    with naming(display_name(file)):
        return Patchset(read_input("patchset", file))


def read_settings_input(file: str) -> Spec:
    """A settings file with its matrices, noted in the provenance."""
    matrix_files: list[Path] = []
    settings = read_settings(file, matrix_files.append)
    record_input("settings", file, digest(settings))
    protect_inputs("matrix", matrix_files)
    return settings


@dataclass(frozen=True)
class Source:
    """A workspace or a combination, and the edits to make to it."""

    file: str = "-"
    measurement: str | None = None
    poi: str | None = None
    patch: tuple[str, ...] = ()
    patchset: str | None = None
    patch_name: str | None = None
    settings: str | None = None
    epsilon: Mapping[str, Any] = field(default_factory=dict)
    independent: bool | None = None
    more_files: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    value_heading: str | None = None
    less_than: Any = None
    shifts_at: str | None = None
    column: tuple[str, ...] = ()
    correlated: tuple[str, ...] = ()
    correlated_bins: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    fix: Mapping[str, float | None] = field(default_factory=dict)
    set: Mapping[str, float] = field(default_factory=dict)
    bounds: Mapping[str, Any] = field(default_factory=dict)
    free: tuple[str, ...] = ()
    mask: tuple[str, ...] = ()
    asimov: float | None = None
    asimov_fit: tuple[str, ...] = ()
    inject: float | None = None

    def __post_init__(self) -> None:
        if (self.patchset is None) != (self.patch_name is None):
            raise click.UsageError(
                "--patchset and --patch-name go together. For every patch, use `pyhf-gvm grid`."
            )
        if [*self.files, *self.patch, self.patchset, self.settings].count("-") > 1:
            raise click.UsageError("Only one file can come from standard input. Name the others.")
        if self.asimov_fit and self.asimov is None:
            raise click.UsageError("--asimov-fit goes with --asimov, which gives the signal's strength.")

    @property
    def files(self) -> list[str]:
        return [self.file, *self.more_files]

    def only_patched(self) -> Source:
        """The same files with their patches, and no other edit."""
        return Source(**{key: getattr(self, key) for key in _READING_AND_PATCHING})

    @cached_property
    def stated(self) -> Spec:
        """The content of the settings file."""
        return {} if self.settings is None else read_settings_input(self.settings)

    @property
    def style(self) -> Style:
        return Style.load(self.stated)

    def groups(self, given: Mapping[str, list[str]]) -> Mapping[str, Any]:
        """Those of the command line, or else of the settings."""
        return given or self.stated.get("groups", {})

    @contextmanager
    def named(self) -> Iterator[None]:
        """Put the file's name before any error raised inside."""
        try:
            with naming(display_names(self.files)):
                yield
        except FitError as error:
            raise FitError(f"{display_names(self.files)}: {error}") from None

    @contextmanager
    def compiled(self, *, every_source: bool = False) -> Iterator[tuple[Array, CompiledModel]]:
        """The data and the model. `every_source` gives each source of a combination parameters."""
        subject = self.read()
        with self.named():
            yield self.compile(subject, every_source=every_source)

    def compile(
        self, subject: Spec | Combination, *, every_source: bool = False
    ) -> tuple[Array, CompiledModel]:
        """The data and the model of what `read` gave."""
        if not isinstance(subject, Combination):
            model, data = compile_workspace(subject, self.measurement, self.poi)
        elif every_source or self.edits_parameters:
            model, data = compile_workspace(self.as_workspace(subject, every_source=every_source))
        else:
            model, data = subject.compiled(self.poi)
        record_model(model)
        return data, model

    @property
    def edits_parameters(self) -> bool:
        return any(getattr(self, key) or key in self.stated for key in PARAMETER_EDITS)

    def as_workspace(self, combination: Combination, *, every_source: bool = False, **form: Any) -> Spec:
        """Only as a workspace does a combination have parameters to edit."""
        spec = combination.to_spec(all_modifiers=every_source, poi=self.poi, **form)
        spec = with_parameters(
            spec, **{key: self.stated[key] for key in PARAMETER_EDITS if key in self.stated}
        )
        return with_parameters(spec, **self._parameter_edits)

    def require_free_parameters(self) -> None:
        """For the work on a combination that sets it beside BLUE."""
        if any(getattr(self, key) or key in self.stated for key in ("fix", "bounds")):
            raise InputError(
                "this command cannot fix or bound the parameters of a combination. Use `interval` or `fit`, "
                "or make a workspace of it with `convert`."
            )

    @property
    def _parameter_edits(self) -> Spec:
        return {key: getattr(self, key) for key in PARAMETER_EDITS}

    def read(self) -> Spec | Combination:
        """The validated workspace, or the combination, after its edits."""
        other_files: list[Path] = []
        choices = Choices.of(
            self.less_than,
            self.shifts_at,
            self.column,
            self.correlated or None,
            self.correlated_bins,
            self.ignore,
            self.value_heading,
        )
        subject, is_combination = loading.read_input(self.files, choices, other_files.append)
        if is_combination:
            sha256 = digest(subject)
            for file in self.files:
                record_input("combination", file, sha256)
            protect_inputs("matrix or data", other_files)
            with self.named():
                subject = Combination(subject)
                subject = subject.without(self.without) if self.without else subject
            return self._edited_combination(subject)
        with self.named():
            if self.without:
                raise InputError("--without is for combinations. To leave out channels, use --mask.")
            document = subject
            subject = workspace_in(subject, self.measurement)
        record_input("workspace", self.file, digest(document))
        if document is not subject:
            # A workspace holds only one of its analyses, so no edit may take its place.
            protect_inputs("HS3", [self.file])
        preparation = self.preparation(self._signal(subject))
        with self.named():
            return preparation.applied_to(subject)

    def read_combination(self) -> Combination:
        if not isinstance(subject := self.read(), Combination):
            with self.named():
                raise InputError(
                    "this is a workspace, not a combination. Use `pyhf-gvm interval` or `fit` on it."
                )
        return subject

    def preparation(self, first: Sequence[tuple[str, Patch]] = ()) -> Preparation:
        """The edits, read from their files. The patches in `first` come before those of -p."""
        patches = [*first, *((display_name(file), read_input("patch", file)) for file in self.patch)]
        return Preparation(
            measurement=self.measurement,
            poi=self.poi,
            patches=patches,
            settings=self.stated,
            settings_name=display_name(self.settings or "settings"),
            epsilon=self.epsilon,
            independent=self.independent,
            parameters=self._parameter_edits,
            mask=self.mask,
            asimov=self.asimov,
            asimov_fit=self.asimov_fit,
            inject=self.inject,
        )

    def _signal(self, spec: Spec) -> list[tuple[str, Patch]]:
        if self.patchset is None or self.patch_name is None:
            return []
        patchset = read_patchset(self.patchset)
        with naming(display_name(self.patchset)):
            patchset.verify(spec)
            name = patchset.name_of(self.patch_name)
        return [(f'patch "{name}"', patchset[name])]

    def _edited_combination(self, combination: Combination) -> Combination:
        settings = self.stated
        with self.named():
            if self.mask or "mask" in settings:
                raise InputError(
                    "a combination has no channels to mask. Leave measurements out with --without."
                )
            options = (self.patch, self.patchset, self.measurement, self.asimov_fit, self.inject is not None)
            if any(options) or settings.keys() & {"covariances", "correlations"}:
                raise InputError(
                    "this is a combination, which takes no patch, --measurement, --asimov-fit or --inject, "
                    "and no covariances or correlations from settings. Edit the file, or make a workspace of "
                    "it with `pyhf-gvm convert`."
                )
            combination = combination.with_epsilon(settings.get("epsilon", {}))
            combination = combination.with_epsilon(self.epsilon, independent=self.independent)
            if self.asimov is None:
                return combination
            values = {**settings.get("set", {}), **self.set, **self.fix}
            others = {
                name: value
                for name, value in values.items()
                if value is not None and matching(name, combination.observables)
            }
            return combination.with_asimov(
                self.asimov, others | {self.poi or combination.observables[0]: self.asimov}
            )
