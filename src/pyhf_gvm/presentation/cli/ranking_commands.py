"""The commands that say what a result depends on: impacts, breakdown, sensitivity, scan and diagnose."""

from typing import Any

import click
import numpy as np

from pyhf_gvm import infer
from pyhf_gvm.combination.combination import Combination
from pyhf_gvm.infer.studies.sensitivities import REFITTED
from pyhf_gvm.presentation.cli import options
from pyhf_gvm.presentation.cli.input_files import Source
from pyhf_gvm.presentation.cli.output import Output, plain
from pyhf_gvm.presentation.cli.value_types import Number
from pyhf_gvm.results.studies import SCAN_TARGETS, TARGETS

_MOST_VALUES = 1000


@click.command()
@options.source_options
@options.group_option
@click.option("--top", type=click.IntRange(min=1), help="Rank only this many parameters.")
@options.bartlett_option
@options.run_options
@options.output_options(plot="the ranking")
def impacts(source: Source, output: Output, group: dict[str, list[str]], top: int | None, **how: Any) -> None:
    """Rank parameters, and groups of them, by their impact.

    A pre-fit impact is how far the POI moves when a parameter is held one nominal width up or down and the
    others are refitted. A post-fit impact uses its fitted width. A group's impact is what fixing the group
    removes from the uncertainty, in quadrature. None of these add up to the total: for that, use `breakdown`.
    """
    with source.compiled(every_source=True) as (data, model):
        result = infer.impacts(data, model, groups=source.groups(group), top=top, **how)
    output.write(result, result.tables, lambda plot: plot.ranking(result, top=top or 20, style=source.style))


@click.command()
@options.source_options
@options.group_option
@options.parameter_option
@options.bartlett_option
@options.run_options
@options.output_options(plot="the parts")
def breakdown(source: Source, output: Output, group: dict[str, list[str]], **how: Any) -> None:
    """Split the uncertainty into parts that add in quadrature.

    These are global impacts: how far the POI moves when a measurement moves by its own σ, with every
    parameter refitted. The bins give the statistical part, which includes free normalisations, and the
    auxiliary measurements give the groups. A parameter counts for the first group that matches it, or else
    for "(rest)"; without groups, each systematic is one. The widening by epsilon goes to the groups that
    have it. What does not add up is a row of its own, and each side has its own parts if the two differ.
    `impacts` holds parameters instead, so its numbers do not add up.
    """
    with source.compiled(every_source=True) as (data, model):
        result = infer.breakdown(data, model, groups=source.groups(group), **how)
    document = plain(result) | {"systematic": result.systematic, "remainder": result.remainder}
    output.write(document, result.tables, lambda plot: plot.breakdown(result, style=source.style))


@click.command()
@options.source_options
@click.option(
    "--target",
    type=click.Choice(TARGETS),
    multiple=True,
    help="What to judge by. Repeatable.  [default: all that apply]",
)
@click.option(
    "--trial-epsilon",
    type=Number(),
    default=0.3,
    show_default=True,
    help="The error on the error to try on each systematic in turn.",
)
@click.option(
    "--top",
    type=click.IntRange(min=1),
    default=REFITTED,
    show_default=True,
    help="Refit this many leaders. The other rows are estimates.",
)
@options.test_poi_option
@options.level_option
@options.bartlett_option
@options.output_options(plot="the ranking")
def sensitivity(source: Source, output: Output, trial_epsilon: float, test_poi: float, **how: Any) -> None:
    """Rank systematics by what an error on their error would change.

    For a signal strength that includes the significance of an excess, and the CLs and the limit of a search.
    Refitted rows also say at which epsilon 5σ, 3σ or the exclusion is lost.
    """
    with source.compiled(every_source=True) as (data, model):
        result = infer.sensitivity(data, model, epsilon=trial_epsilon, poi_test=test_poi, **how)
    output.write(result, result.tables, lambda plot: plot.sensitivity(result, style=source.style))


class _Values(click.ParamType):
    """A list of numbers, or an even grid."""

    name = "A,B,...|LOW:HIGH:COUNT"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[float]:
        separator = ":" if ":" in value else ","
        numbers = [Number().convert(part, param, ctx) for part in value.split(separator)]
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
@click.option(
    "--values",
    type=_Values(),
    help="The values to try.  [default: 0:0.6:7; for a factor 0:1.5:7; for a correlation 0 to 0.99]",
)
@click.option("--together", is_flag=True, help="Vary all the sources at once, not each in turn.")
@click.option("--factor", is_flag=True, help="Vary one factor on every epsilon that is set.")
@click.option("--correlation", is_flag=True, help="Vary the sources' correlation, not their epsilon.")
@click.option(
    "--between", nargs=2, metavar="A B", help="Vary only the correlation between these measurements."
)
@click.option(
    "--target", type=click.Choice(SCAN_TARGETS), default="interval", show_default=True, help="What to follow."
)
@options.against_option
@options.test_poi_option
@options.level_option
@options.parameter_option
@options.cl_option
@options.bartlett_option
@options.run_options
@options.output_options(plot="the target against the setting")
def scan(
    source: Source,
    output: Output,
    names: tuple[str, ...],
    values: list[float] | None,
    together: bool,
    factor: bool,
    correlation: bool,
    between: tuple[str, str] | None,
    parameter: str | None,
    test_poi: float,
    **how: Any,
) -> None:
    """Follow a result as epsilon, or a correlation, changes.

    For a significance, a tension, CLs or a limit it also finds where 5σ, 3σ or the exclusion is lost.
    """
    if (correlation or between) and not names:
        raise click.UsageError("Say whose correlation to vary, with --source.")
    if factor and (names or correlation or between):
        raise click.UsageError("--factor varies every epsilon, so it takes no --source and no correlation.")
    subject = source.read()
    if how["against"] and how["target"] == "interval":
        how |= {"target": "tension"}
    how |= {"parameter": parameter or source.poi, "measurement": source.measurement, "poi_test": test_poi}
    if values:
        how |= {"values": values}
    with source.named():
        if isinstance(subject, Combination):
            source.require_free_parameters()
        if factor:
            result = infer.epsilon_factor_scan(subject, **how)
        elif correlation or between:
            result = infer.correlation_scan(subject, names, between=between, **how)
        else:
            result = infer.epsilon_scan(subject, names or "*", together=together, **how)
    output.write(result, result.tables, lambda plot: plot.epsilon_scan(result, style=source.style))


@click.command()
@options.source_options
@click.option(
    "--source",
    "names",
    metavar="NAME",
    multiple=True,
    help="Those to try. Repeatable; wildcards.  [default: all]",
)
@click.option(
    "--trial-epsilon", type=Number(), default=0.3, show_default=True, help="What a chosen source gets."
)
@click.option(
    "--level", type=options.PROBABILITY, default=0.05, show_default=True, help="The p-value at which to stop."
)
@options.against_option
@options.parameter_option
@options.bartlett_option
@options.run_options
@options.output_options(default="text")
def diagnose(
    source: Source,
    output: Output,
    names: tuple[str, ...],
    trial_epsilon: float,
    parameter: str | None,
    **how: Any,
) -> None:
    """Find the sources whose error on the error a poor fit needs, one after another.

    This shows where a tension lies. It is no result to quote, as the sources are chosen after seeing the
    data.
    """
    subject = source.read()
    how |= {"parameter": parameter or source.poi, "measurement": source.measurement}
    with source.named():
        if isinstance(subject, Combination):
            source.require_free_parameters()
        result = infer.select_epsilon(subject, names or "*", trial_epsilon, **how)
    output.write(result, result.tables)
