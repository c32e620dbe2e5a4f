"""The commands for combinations: average, tension and convert."""

import logging
from typing import Any

import click

from pyhf_gvm.files.writing import json_text
from pyhf_gvm.presentation.cli import options
from pyhf_gvm.presentation.cli.input_files import Source
from pyhf_gvm.presentation.cli.output import Output, emit
from pyhf_gvm.presentation.cli.value_types import Assignment, as_groups
from pyhf_gvm.spec.names import Groups

log = logging.getLogger(__name__)


def _as_subsets(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> str | Groups | None:
    if len(given) == 1 and "=" not in given[0]:
        return given[0]
    pairs = tuple(Assignment(click.STRING).convert(each, param, ctx) for each in given)
    return as_groups(ctx, param, pairs) or None


@click.command()
@options.combination_options
@options.against_option
@click.option(
    "--by",
    metavar="HEADING",
    multiple=True,
    callback=_as_subsets,
    help="Average each experiment, or each entry of any such column, too. Or list each, as in 'CMS=c*,d'.",
)
@click.option("--round", "rounding", type=click.Choice(["pdg"]), help="Round tables and plots by PDG's rule.")
@options.cl_option
@options.bartlett_option
@click.option(
    "--leave-one-out/--no-leave-one-out",
    default=None,
    help="Refit with epsilon without each measurement.  [default: if the combination is small]",
)
@options.run_options
@options.output_options(default="text", plot="the measurements and their average")
def average(source: Source, output: Output, **how: Any) -> None:
    """Combine measurements, with errors on errors, with plain BLUE and with PDG's scale factor.

    The files may be ours, tables, HEPData's, xFitter's, HAverager's or Convino's.
    """
    combination = source.read_combination()
    with source.named():
        source.require_free_parameters()
        result = combination.average(**how)
    output.write(result, result.tables, lambda plot: plot.measurements(result, style=source.style))


@click.command()
@options.combination_options
@options.against_option
@click.option(
    "--pairs",
    type=click.IntRange(min=0),
    default=10,
    show_default=True,
    help="How many of the least compatible pairs to test.",
)
@options.bartlett_option
@options.run_options
@options.output_options(default="text")
def tension(source: Source, output: Output, **how: Any) -> None:
    """Give the tension in σ: of the fit and its worst pairs, or with the measurements named in --against."""
    combination = source.read_combination()
    with source.named():
        source.require_free_parameters()
        result = combination.tension(**how)
    output.write(result, result.tables)


@click.command()
@options.combination_options
@click.option("--as-combination", is_flag=True, help="Write our format of a combination, to edit, instead.")
@click.option("--all-modifiers", is_flag=True, help="Give sources without epsilon parameters too.")
@click.option(
    "--channel-name",
    "channel",
    default="combination",
    show_default=True,
    help="The name of the workspace's channel.",
)
@click.option(
    "--measurement-name", default="combination", show_default=True, help="The name of its measurement."
)
@options.output_file_option
def convert(
    source: Source,
    measurement_name: str,
    as_combination: bool,
    all_modifiers: bool,
    channel: str,
    output_file: str | None,
) -> None:
    """Turn a combination into a workspace."""
    combination = source.read_combination()
    with source.named():
        workspace = (
            combination.spec
            if as_combination
            else source.as_workspace(
                combination, every_source=all_modifiers, channel=channel, measurement=measurement_name
            )
        )
    for note in combination.notes:
        log.warning("%s", note)
    emit(json_text(workspace), output_file)
