"""The commands that draw toys: toys, merge and coverage."""

import logging
import re
from bisect import bisect_left
from typing import Any

import click

from pyhf_gvm import infer
from pyhf_gvm.calibration.recipes import ANALYTIC_RECIPES
from pyhf_gvm.errors import GVMError, InputError, naming
from pyhf_gvm.files.reading import display_name
from pyhf_gvm.infer.workflows.toy_files import toy_document, toys_in
from pyhf_gvm.presentation.cli import options
from pyhf_gvm.presentation.cli.input_files import Source, read_input
from pyhf_gvm.presentation.cli.output import Output, hypotest_document
from pyhf_gvm.presentation.cli.value_types import Number
from pyhf_gvm.results.hypotheses import HypotestResult, ToySet

log = logging.getLogger(__name__)


def _parse_shard(ctx: click.Context, param: click.Parameter, written: str | None) -> tuple[int, int] | None:
    if written is None:
        return None
    found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", written)
    if not found or int(found[1]) >= int(found[2]):
        raise click.BadParameter(f'"{written}" is not I/N with I below N. Ten shards are 0/10 to 9/10.')
    return int(found[1]), int(found[2])


@click.command()
@options.source_options
@options.test_poi_option
@click.option(
    "--test-stat",
    type=click.Choice(["q", "qtilde", "q0"]),
    default="qtilde",
    show_default=True,
    help="The test statistic. q0 is for discovery.",
)
@options.bartlett_option
@options.run_options
@click.option("--shard", metavar="I/N", callback=_parse_shard, help="Draw part I of N, counting from 0.")
@options.output_options()
def toys(source: Source, output: Output, test_poi: float, shard: tuple[int, int] | None, **how: Any) -> None:
    """Draw the toys of a hypothesis test, or one shard of them.

    The JSON output is a toy file, which `merge` reads. All shards of a run take the same --ntoys and --seed.
    """
    if how["test_stat"] == "q0":
        test_poi = 0.0
    with source.compiled() as (data, model):
        drawn = infer.toys(test_poi, data, model, shard=shard or (0, 1), **how)
    _write(drawn, None if shard else _result(drawn), output)


@click.command()
@click.argument("files", nargs=-1, required=True)
@options.output_options()
def merge(files: tuple[str, ...], output: Output) -> None:
    """Merge toy files into one, and give its CLs."""
    shards = []
    for file in files:
        document = read_input("toys", file)
        with naming(display_name(file)):
            shards.append(toys_in(document))
    if _clash(shards):
        # Find the first file that clashes with those before it, to name it in the error.
        culprit = bisect_left(range(len(files)), True, key=lambda last: _clash(shards[: last + 1]))
        with naming(display_name(files[culprit])):
            infer.merge_toys(shards[: culprit + 1])
    merged = infer.merge_toys(shards)
    if len(merged.numbers) < merged.ntoys:
        log.warning(
            "Shards are missing: these hold %d of the run's %d toys.", len(merged.numbers), merged.ntoys
        )
    _write(merged, _result(merged), output)


def _clash(shards: list[ToySet]) -> bool:
    try:
        infer.merge_toys(shards)
    except InputError:
        return True
    return False


def _result(drawn: ToySet) -> HypotestResult | None:
    """Toys that give no CLs are still worth keeping."""
    try:
        return infer.toy_result(drawn)
    except GVMError as error:
        log.warning("No result: %s", error)
        return None


def _write(drawn: ToySet, result: HypotestResult | None, output: Output) -> None:
    document = {"result": hypotest_document(result) if result else None} | toy_document(drawn)
    output.write(document, lambda: drawn.tables() + (result.tables() if result else []), seed=drawn.seed)


@click.command()
@options.source_options
@options.parameter_option
@click.option("--true-value", type=Number(), help="The value to draw toys at.  [default: the best fit]")
@click.option("--exclusion", is_flag=True, help="Also count how often CLs excludes the true signal.")
@click.option(
    "--bartlett",
    type=click.Choice(ANALYTIC_RECIPES),
    multiple=True,
    default=ANALYTIC_RECIPES,
    help="A recipe to check. Repeatable.  [default: all]",
)
@options.run_options
@options.output_options()
def coverage(source: Source, output: Output, **how: Any) -> None:
    """Measure with toys how well each calibration covers."""
    with source.compiled() as (data, model):
        result = infer.coverage(data, model, **how)
    output.write(result, result.tables)
