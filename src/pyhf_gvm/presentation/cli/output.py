"""Write a command's result: strict JSON that says where it came from, tables, and a plot."""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np

from pyhf_gvm.errors import GVMError, InputError, import_extra
from pyhf_gvm.files.writing import json_text, write_whole
from pyhf_gvm.infer import method
from pyhf_gvm.presentation import plot
from pyhf_gvm.presentation.cli.overwriting import protect_inputs, require_distinct_destinations
from pyhf_gvm.results.hypotheses import HypotestResult
from pyhf_gvm.results.table import Table, render
from pyhf_gvm.spec.compiled import CompiledModel

FORMATS = ("json", "text", "markdown", "latex", "csv")
_PLOT_SUFFIXES = (".png", ".pdf", ".svg")
_READ_BY_PEOPLE = 5_000_000
"""Longer JSON is not indented, which would take five times as long."""
_INPUTS, _MODEL = "pyhf_gvm.inputs", "pyhf_gvm.model"
# These say where the work is done and where it goes. They do not change a result.
_NOT_SETTINGS = {
    "file",
    "more_files",
    "format",
    "as_json",
    "output_file",
    "plot",
    "jobs",
    "scheduler",
    "checkpoint",
    "seed",
}


@dataclass(frozen=True)
class Output:
    """Where a result goes, and in what form. What can be refused is refused before the work starts."""

    format: str = "json"
    as_json: bool = False
    output_file: str | None = None
    plot: str | None = None

    def __post_init__(self) -> None:
        for path in (self.output_file, self.plot):
            check_destination(path)
        require_distinct_destinations()
        if self.plot:
            if Path(self.plot).suffix.lower() not in _PLOT_SUFFIXES:
                raise InputError(f"{self.plot}: a plot's name must end in {', '.join(_PLOT_SUFFIXES)}.")
            import_extra("matplotlib", "plot")

    def write(
        self,
        document: Any,
        tables: Callable[[], Sequence[Table]],
        figure: Callable[[Any], Any] | None = None,
        **known: Any,
    ) -> None:
        """Write `document` with its provenance, or `tables()`. For --plot, save `figure(pyhf_gvm.plot)`.

        `known` replaces entries of the provenance that come from a file, not from an option.
        """
        if self.as_json or self.format == "json":
            whole = plain(document)
            # A file in one of our stored formats has only the keys of its schema.
            whole |= ({} if "format" in whole else _method()) | {"provenance": provenance() | known}
            compact = json_text(whole, indent=None)
            emit(compact if len(compact) > _READ_BY_PEOPLE else json_text(whole), self.output_file)
        else:
            emit(render(tables(), self.format), self.output_file)
        if self.plot and figure:
            plot.save(figure(plot), self.plot)


def check_destination(path: str | None) -> None:
    """Refuse a file that could not be written after an hour's work."""
    if path and not Path(path).parent.is_dir():
        raise InputError(f'{path}: the file cannot be written, as there is no folder "{Path(path).parent}".')
    if path and Path(path).is_dir():
        raise InputError(f"{path}: this is a folder. Give a file's name.")


def emit(text: str, output_file: str | None) -> None:
    """Write to a file, whole or not at all, or to standard output."""
    if output_file in (None, "-"):
        _print(text)
    else:
        write_whole(str(output_file), text)


def _print(text: str) -> None:
    if sys.stdout is None:
        raise GVMError("standard output is closed. Name a file with -o.")
    try:
        sys.stdout.flush()
        stream = click.open_file("-", "w", encoding="utf-8", errors="backslashreplace")
        stream.write(text)
        stream.flush()
    except BrokenPipeError:
        raise  # The reader has had enough, and click ends quietly.
    except OSError as error:
        # Python would otherwise try the unwritten text again as it exits, and print that failure too.
        with suppress(OSError):
            sys.stdout.close()
        raise GVMError(
            f"standard output cannot be written: {error.strerror or error}. Name a file with -o."
        ) from None


def plain(value: Any) -> Any:
    """Results and arrays as JSON data. JSON has no infinity or NaN, so those become null."""
    if is_dataclass(value):
        return {each.name: plain(getattr(value, each.name)) for each in fields(value)}
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        array: Any = np.asarray(value)
        return array.tolist() if array.dtype == float and np.isfinite(array).all() else plain(array.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def hypotest_document(result: HypotestResult) -> dict[str, Any]:
    """pyhf's two keys, then ours."""
    ours = plain(result)
    return {"CLs_obs": ours.pop("cls"), "CLs_exp": ours.pop("expected"), **ours}


def record_input(role: str, file: str, sha256: str) -> None:
    """Note an input for the running command's provenance, and refuse to write over it."""
    protect_inputs(role, [file])
    inputs = click.get_current_context().meta.setdefault(_INPUTS, [])
    inputs.append({"role": role, "file": file, "sha256": sha256})


def record_model(model: CompiledModel) -> None:
    """Note the model that the running command's result is of."""
    click.get_current_context().meta[_MODEL] = model


def _method() -> dict[str, str]:
    """The paragraph for a paper, if the running command fits one model by one recipe."""
    context = click.get_current_context()
    model, recipe = context.meta.get(_MODEL), context.params.get("bartlett")
    if model is None or not isinstance(recipe, str):
        return {}
    return {"method": method(model, bartlett=recipe, calctype=context.params.get("calctype", "asymptotics"))}


def provenance() -> dict[str, Any]:
    """The running command's inputs, settings, seed and versions."""
    import platform
    from importlib.metadata import version

    context = click.get_current_context()
    versions = {package: version(package) for package in ("pyhf-gvm", "pyhf", "numpy", "scipy", "iminuit")}
    return {
        "command": context.command.name,
        "inputs": context.meta.get(_INPUTS, []),
        "settings": plain({k: v for k, v in sorted(context.params.items()) if k not in _NOT_SETTINGS}),
        "seed": context.params.get("seed"),
        "versions": versions | {"python": platform.python_version()},
    }
