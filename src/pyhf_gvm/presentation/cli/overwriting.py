"""Refuse a command whose result would land on one of its inputs, or on another of its results."""

import os
import stat
import sys
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import IO, Any

import click

from pyhf_gvm.errors import InputError
from pyhf_gvm.files.reading import FilePath, display_name

_DESTINATION_OPTIONS = {"output_file": "-o", "plot": "--plot", "checkpoint": "--checkpoint"}
_WORKSPACE_EDITORS = ("patch", "prune", "rename", "combine", "sort", "export")


def require_distinct_destinations() -> None:
    """Refuse two results of the running command that are one file."""
    holders: dict[Hashable, str] = {}
    for destination, identity in _destinations().items():
        if holders.setdefault(identity, destination) != destination:
            raise InputError(
                f"{holders[identity]} and {destination} are the same file, so one result would overwrite "
                "the other. Give each its own name."
            )


def protect_inputs(role: str, files: Iterable[FilePath]) -> None:
    """Refuse to write over files that the running command reads, unless it edits them in place."""
    options = click.get_current_context().params
    edited = f"-o {options.get('output_file')}" if role == _role_of_result() else None
    destinations = {name: identity for name, identity in _destinations().items() if name != edited}
    if destinations:
        for file in files:
            identity = _stream_identity(sys.stdin) if file == "-" else _identity(file)
            for destination in destinations:
                if destinations[destination] == identity:
                    raise InputError(
                        f"{display_name(file)}: {destination} would overwrite this {role} file, which the "
                        "command reads. Write the result to another file."
                    )


def _role_of_result() -> str | None:
    """The kind of input that the command also writes, and may therefore replace."""
    context = click.get_current_context()
    name, options = context.command.name, context.params
    if name in _WORKSPACE_EDITORS and not options.get("as_patch"):
        return "workspace"
    if name == "merge" and (options["as_json"] or options["format"] == "json"):
        return "toys"
    return None


def _destinations() -> dict[str, Hashable]:
    """The files that the command will write, under the words that ask for each."""
    options = click.get_current_context().params
    paths = {flag: options[key] for key, flag in _DESTINATION_OPTIONS.items() if options.get(key)}
    found = {}
    if paths.get("-o", "-") == "-":
        paths.pop("-o", None)
        found["standard output"] = _stream_identity(sys.stdout)
    found |= {f"{flag} {path}": _identity(path) for flag, path in paths.items()}
    return {name: identity for name, identity in found.items() if identity is not None}


def _identity(path: FilePath) -> Hashable:
    """Equal for every name of one file, whether or not it exists yet."""
    try:
        return _file_identity(Path(path).stat())
    except OSError:
        return os.path.normcase(os.path.realpath(path))


def _stream_identity(stream: IO[Any]) -> Hashable:
    """The file that the shell has redirected a standard stream to, if it has."""
    try:
        return _file_identity(os.fstat(stream.fileno()))
    except OSError, ValueError, AttributeError:
        return None


def _file_identity(status: os.stat_result) -> Hashable:
    """None for a pipe or a device, where nothing is overwritten."""
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
