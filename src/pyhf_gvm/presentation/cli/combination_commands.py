"""The commands for combinations: average and convert."""

import logging
from typing import Any

import click

from pyhf_gvm.combination.combination import Combination
from pyhf_gvm.errors import InputError
from pyhf_gvm.files.writing import json_text
from pyhf_gvm.presentation.cli import options
from pyhf_gvm.presentation.cli.input_files import Source
from pyhf_gvm.presentation.cli.output import Output, emit

log = logging.getLogger(__name__)


def _combination(source: Source) -> Combination:
    subject = source.read()
    if not isinstance(subject, Combination):
        with source.named():
            raise InputError(
                "this is a workspace, not a combination. Use `pyhf-gvm interval` or `fit` on it."
            )
    return subject


@click.command()
@options.combination_options
@click.option(
    "--without", metavar="NAME", multiple=True, help="Leave out measurements. Repeatable; wildcards."
)
@options.cl_option
@options.bartlett_option
@click.option(
    "--leave-one-out/--no-leave-one-out",
    default=None,
    help="Refit with epsilon without each measurement.  [default: if the combination is small]",
)
@options.run_options
@options.output_options(default="text", plot="the measurements and their average")
def average(source: Source, output: Output, without: tuple[str, ...], **how: Any) -> None:
    """Combine measurements, with errors on errors and with plain BLUE."""
    combination = _combination(source)
    with source.named():
        source.require_free_parameters()
        combination = combination.without(without) if without else combination
        result = combination.average(**how)
    output.write(result, result.tables, lambda plot: plot.measurements(result, style=source.style))


@click.command()
@options.combination_options
@click.option("--all-modifiers", is_flag=True, help="Give sources without epsilon parameters too.")
@click.option("--channel-name", "channel", default="combination", show_default=True)
@click.option("--measurement-name", default="combination", show_default=True)
@options.output_file_option
def convert(
    source: Source, measurement_name: str, all_modifiers: bool, channel: str, output_file: str | None
) -> None:
    """Turn a combination into a workspace."""
    combination = _combination(source)
    with source.named():
        workspace = source.as_workspace(
            combination, every_source=all_modifiers, channel=channel, measurement=measurement_name
        )
    for note in combination.notes:
        log.warning("%s", note)
    emit(json_text(workspace), output_file)
