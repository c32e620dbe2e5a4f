"""From a command's files to a model and its data."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from pyhf_gvm.arrays import Array
from pyhf_gvm.combination import loading
from pyhf_gvm.combination.combination import Combination
from pyhf_gvm.errors import FitError, InputError, naming
from pyhf_gvm.files.digest import digest
from pyhf_gvm.files.documents import read_document
from pyhf_gvm.files.reading import display_name
from pyhf_gvm.presentation.cli.output import record_input
from pyhf_gvm.presentation.cli.overwriting import protect_inputs
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.patches import Patch, Patchset
from pyhf_gvm.spec.preparation import Preparation
from pyhf_gvm.spec.settings import read_settings
from pyhf_gvm.spec.structure import Spec
from pyhf_gvm.spec.validation import validate_workspace
from pyhf_gvm.spec.workspaces import compile_workspace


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
    epsilon: Mapping[str, float] = field(default_factory=dict)
    less_than: Any = None

    def __post_init__(self) -> None:
        if (self.patchset is None) != (self.patch_name is None):
            raise click.UsageError(
                "--patchset and --patch-name go together. For every patch, use `pyhf-gvm grid`."
            )
        if [self.file, *self.patch, self.patchset, self.settings].count("-") > 1:
            raise click.UsageError("Only one file can come from standard input. Name the others.")

    @contextmanager
    def named(self) -> Iterator[None]:
        """Put the file's name before any error raised inside."""
        try:
            with naming(display_name(self.file)):
                yield
        except FitError as error:
            raise FitError(f"{display_name(self.file)}: {error}") from None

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
        elif every_source:
            model, data = compile_workspace(subject.to_spec(all_modifiers=True, poi=self.poi))
        else:
            model, data = subject.compiled(self.poi)
        return data, model

    def read(self) -> Spec | Combination:
        """The validated workspace, or the combination, after its edits."""
        matrix_files: list[Path] = []
        with self.named():
            document, is_combination = loading.read_input(self.file, self.less_than, matrix_files.append)
            subject = Combination(document) if is_combination else document
        if isinstance(subject, Combination):
            record_input("combination", self.file, digest(subject.spec))
            protect_inputs("matrix", matrix_files)
            return self._edited_combination(subject)
        with self.named():
            validate_workspace(subject)
        record_input("workspace", self.file, digest(subject))
        preparation = self.preparation(self._signal(subject))
        with self.named():
            return preparation.applied_to(subject)

    def preparation(self, first: Sequence[tuple[str, Patch]] = ()) -> Preparation:
        """The edits, read from their files. The patches in `first` come before those of -p."""
        patches = [*first, *((display_name(file), read_input("patch", file)) for file in self.patch)]
        if self.settings is None:
            return Preparation(self.measurement, patches, epsilon=self.epsilon)
        settings = read_settings_input(self.settings)
        return Preparation(self.measurement, patches, settings, display_name(self.settings), self.epsilon)

    def _signal(self, spec: Spec) -> list[tuple[str, Patch]]:
        if self.patchset is None or self.patch_name is None:
            return []
        patchset = read_patchset(self.patchset)
        with naming(display_name(self.patchset)):
            patchset.verify(spec)
            name = patchset.name_of(self.patch_name)
        return [(f'patch "{name}"', patchset[name])]

    def _edited_combination(self, combination: Combination) -> Combination:
        settings = self.preparation().settings or {}
        with self.named():
            if (
                self.patch
                or self.patchset
                or self.measurement
                or set(settings) - {"epsilon", "description", "version"}
            ):
                raise InputError(
                    "this is a combination, which takes no patch, no --measurement and no settings but "
                    "epsilon. Edit the file, or make a workspace of it with `pyhf-gvm convert`."
                )
            for epsilons in filter(None, (settings.get("epsilon"), self.epsilon)):
                combination = combination.with_epsilon(epsilons)
        return combination
