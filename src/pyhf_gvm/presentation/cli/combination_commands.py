"""The commands for combinations, and for varying a setting: average, convert and scan."""

import logging
from typing import Any

import click
import numpy as np

from pyhf_gvm import infer
from pyhf_gvm.combination.combination import Combination
from pyhf_gvm.errors import InputError
from pyhf_gvm.files.writing import json_text
from pyhf_gvm.presentation.cli import options
from pyhf_gvm.presentation.cli.input_files import Source
from pyhf_gvm.presentation.cli.output import Output, emit

log = logging.getLogger(__name__)

_MOST_VALUES = 1000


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
        combination = combination.without(without) if without else combination
        result = combination.average(**how)
    output.write(result, result.tables, lambda plot: plot.measurements(result))


@click.command()
@options.combination_options
@click.option("--all-modifiers", is_flag=True, help="Give sources without epsilon parameters too.")
@click.option("--channel-name", "channel", default="combination", show_default=True)
@click.option("--measurement-name", default="combination", show_default=True)
@options.output_file_option
def convert(source: Source, measurement_name: str, output_file: str | None, **form: Any) -> None:
    """Turn a combination into a workspace."""
    combination = _combination(source)
    with source.named():
        workspace = combination.to_spec(poi=source.poi, measurement=measurement_name, **form)
    for note in combination.notes:
        log.warning("%s", note)
    emit(json_text(workspace), output_file)


class _Values(click.ParamType):
    """A list of numbers, or an even grid."""

    name = "A,B,...|LOW:HIGH:COUNT"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[float]:
        separator = ":" if ":" in value else ","
        numbers = [options.Number().convert(part, param, ctx) for part in value.split(separator)]
        if separator == ",":
            return numbers
        if len(numbers) != 3 or numbers[2] not in range(2, _MOST_VALUES + 1):
            self.fail(f'"{value}" must be LOW:HIGH:COUNT, with a count from 2 to {_MOST_VALUES}.', param, ctx)
        return np.linspace(numbers[0], numbers[1], int(numbers[2])).round(12).tolist()


@click.command()
@options.source_options
@click.option(
    "--source",
    "names",
    metavar="NAME",
    multiple=True,
    help="What to vary: a source, a parameter or a term. Repeatable; wildcards.  [default: all]",
)
@click.option("--values", type=_Values(), help="[default: 0:0.6:7, or for a correlation 0 to 0.99]")
@click.option("--together", is_flag=True, help="Vary all the sources at once, not each in turn.")
@click.option("--correlation", is_flag=True, help="Vary the sources' correlation, not their epsilon.")
@click.option(
    "--between", nargs=2, metavar="A B", help="Vary only the correlation between these measurements."
)
@options.parameter_option
@options.cl_option
@options.bartlett_option
@options.run_options
@options.output_options(plot="the value, the interval and the fit quality")
def scan(
    source: Source,
    output: Output,
    names: tuple[str, ...],
    values: list[float] | None,
    together: bool,
    correlation: bool,
    between: tuple[str, str] | None,
    parameter: str | None,
    **how: Any,
) -> None:
    """Follow the value, the interval and the fit quality as epsilon, or a correlation, changes."""
    if (correlation or between) and not names:
        raise click.UsageError("Say whose correlation to vary, with --source.")
    subject = source.read()
    how |= {"parameter": parameter or source.poi, "measurement": source.measurement}
    how |= {"values": values} if values else {}
    with source.named():
        if correlation or between:
            result = infer.correlation_scan(subject, names, between=between, **how)
        else:
            result = infer.epsilon_scan(subject, names or "*", together=together, **how)
    output.write(result, result.tables, lambda plot: plot.epsilon_scan(result))
