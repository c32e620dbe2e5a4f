"""The commands at the end of a pipeline: grid, show and report."""

import logging
from pathlib import Path
from typing import Any

import click

from pyhf_gvm.combination.combination import Combination
from pyhf_gvm.errors import import_extra, naming
from pyhf_gvm.files.reading import display_name
from pyhf_gvm.infer.workflows import signal_grids
from pyhf_gvm.infer.workflows.grid_files import grid_in
from pyhf_gvm.presentation.cli import options
from pyhf_gvm.presentation.cli.input_files import Source, read_input, read_patchset
from pyhf_gvm.presentation.cli.output import Output, check_destination, emit, provenance
from pyhf_gvm.results.result import log_doubts

log = logging.getLogger(__name__)


@click.command()
@click.argument("file")
@click.argument("signals", metavar="PATCHSET")
@options.edit_options
@click.option("--limits", is_flag=True, help="Find upper limits, not CLs.")
@options.test_poi_option
@options.level_option
@options.test_stat_option
@options.calctype_option
@options.bartlett_option
@options.run_options
@click.option(
    "--checkpoint",
    metavar="FILE",
    help="Keep finished points here, to resume from.  [default: OUTPUT-FILE.partial, until the end]",
)
@options.output_options(plot="the exclusion")
def grid(
    source: Source,
    output: Output,
    signals: str,
    limits: bool,
    test_poi: float,
    checkpoint: str | None,
    **how: Any,
) -> None:
    """Compute CLs or limits for every patch of a patchset.

    A point that fails is reported in the table and on standard error, and the rest go on.
    """
    check_destination(checkpoint)
    beside_output = None if checkpoint else _partial_file(output.output_file)
    spec, patchset, edits = read_input("workspace", source.file), read_patchset(signals), source.preparation()
    try:
        with source.named():
            result = signal_grids.grid(
                spec,
                patchset,
                quantity="limit" if limits else "cls",
                poi_test=test_poi,
                patches=[patch for _, patch in edits.patches],
                settings=edits.settings,
                epsilon=edits.epsilon,
                measurement=source.measurement,
                poi=source.poi,
                checkpoint=checkpoint or beside_output,
                **how,
            )
    except KeyboardInterrupt:
        if checkpoint or beside_output:
            log.info("Run the same command again to resume.")
        raise
    output.write(result, result.tables, lambda plot: plot.exclusion(result))
    if beside_output:
        beside_output.unlink(missing_ok=True)


def _partial_file(output_file: str | None) -> Path | None:
    """None where the output is a pipe or a device, which has no folder to write in."""
    if output_file is None or output_file == "-":
        return None
    path = Path(output_file)
    return Path(f"{output_file}.partial") if path.is_file() or not path.exists() else None


@click.command()
@click.argument("file", default="-")
@options.output_options("text", plot="the exclusion")
def show(file: str, output: Output) -> None:
    """Show what `grid` wrote, as a table or a plot."""
    with naming(display_name(file)):
        result = grid_in(read_input("grid", file))
    log_doubts(result.doubts)
    output.write(result, result.tables, lambda plot: plot.exclusion(result))


@click.command()
@options.source_options
@options.bartlett_option
@options.toy_options
@click.option("--title", help="[default: the file's name]")
@options.output_file_option
def report(source: Source, output_file: str | None, title: str | None, **how: Any) -> None:
    """Write one HTML page on what errors on errors change, and why."""
    import_extra("matplotlib", "plot")
    from pyhf_gvm.presentation.report.combination_page import combination_report
    from pyhf_gvm.presentation.report.workspace_page import workspace_report

    check_destination(output_file)
    subject = source.read()
    title = title or f"Errors on errors in {Path(display_name(source.file)).name}"
    with source.named():
        if isinstance(subject, Combination):
            page = combination_report(title, subject, source.poi, **how)
        else:
            page = workspace_report(title, *source.compile(subject), **how)
    page.provenance(provenance())
    emit(page.html(), output_file)
