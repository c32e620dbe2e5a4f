"""The commands at the end of a pipeline: grid, show, hepdata and report."""

import logging
from pathlib import Path
from typing import Any

import click

from pyhf_gvm.combination.combination import Combination
from pyhf_gvm.errors import InputError, import_extra, naming
from pyhf_gvm.files.reading import display_name
from pyhf_gvm.infer.workflows.grid_files import grid_in
from pyhf_gvm.infer.workflows.grid_runs import PointTest, prepared_grid
from pyhf_gvm.infer.workflows.yield_files import yields_document, yields_in
from pyhf_gvm.presentation import plot as plots
from pyhf_gvm.presentation.cli import options
from pyhf_gvm.presentation.cli.input_files import Source, read_input, read_patchset
from pyhf_gvm.presentation.cli.output import Output, check_destination, emit, provenance
from pyhf_gvm.results.grids import Grid
from pyhf_gvm.results.result import log_doubts
from pyhf_gvm.results.yields import Yields

log = logging.getLogger(__name__)


@click.command()
@click.argument("file")
@click.argument("signals", metavar="PATCHSET")
@options.edit_options
@click.option("--limits", is_flag=True, help="Find upper limits, not CLs.")
@click.option(
    "--asimov-signal",
    metavar="PATCH",
    help="Test every point on the --asimov data of this one signal.  [default: each on its own]",
)
@click.option(
    "--theory-uncertainty",
    type=options.PROBABILITY,
    help="Of the signal's cross section, as in 0.1.  [default: that of the settings' cross sections]",
)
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
    asimov_signal: str | None,
    theory_uncertainty: float | None,
    checkpoint: str | None,
    executor: int | str | None,
    track_progress: bool,
    **how: Any,
) -> None:
    """Compute CLs or limits for every patch of a patchset.

    A point that fails is reported in the table and on standard error, and the rest go on.
    """
    check_destination(checkpoint)
    beside_output = None if checkpoint else _partial_file(output.output_file)
    spec = read_input("workspace", source.file)
    patchset = read_patchset(signals)
    edits = source.preparation()
    try:
        with source.named():
            result = prepared_grid(
                spec,
                patchset,
                edits,
                PointTest("limit" if limits else "cls", test_poi, **how),
                asimov_signal=asimov_signal,
                theory_uncertainty=theory_uncertainty,
                checkpoint=checkpoint or beside_output,
                executor=executor,
                track_progress=track_progress,
            )
    except KeyboardInterrupt:
        if checkpoint or beside_output:
            log.info("Run the same command again to resume.")
        raise
    output.write(result, result.tables, lambda plot: plot.exclusion(result, style=source.style))
    if beside_output:
        beside_output.unlink(missing_ok=True)


def _partial_file(output_file: str | None) -> Path | None:
    """None where the output is a pipe or a device, which has no folder to write in."""
    if output_file is None or output_file == "-":
        return None
    path = Path(output_file)
    return Path(f"{output_file}.partial") if path.is_file() or not path.exists() else None


def _stored(file: str) -> Grid | Yields:
    with naming(display_name(file)):
        document = read_input("result", file)
        result = (
            yields_in(document)
            if isinstance(document, dict) and "is_prefit" in document
            else grid_in(document)
        )
    log_doubts(result.doubts)
    return result


@click.command()
@click.argument("file", default="-")
@click.option("--reference", metavar="FILE", help="The same grid without epsilon, to draw beside it.")
@click.option("--contours", is_flag=True, help="Give the coordinates of a grid's contours, not its points.")
@options.style_option
@options.output_options("text", plot="the exclusion, or the yields")
def show(file: str, output: Output, reference: str | None, contours: bool, settings: str | None) -> None:
    """Show what `grid` or `yields` wrote, as a table or a plot."""
    result = _stored(file)
    before = _stored(reference) if reference else None
    style = Source(settings=settings).style
    with naming(display_name(file)):
        if isinstance(result, Yields) and not (before or contours):
            output.write(
                yields_document(result, with_covariance=False),
                result.tables,
                lambda plot: plot.yields(result, style=style),
            )
        elif isinstance(result, Yields) or isinstance(before, Yields):
            raise InputError("--reference and --contours are for grids, not for yields.")
        else:
            shown = plots.contours(result) if contours else result
            output.write(
                shown, shown.tables, lambda plot: plot.exclusion(result, reference=before, style=style)
            )


@click.command()
@click.argument("files", nargs=-1, required=True)
@options.style_option
@click.option("-o", "--output-file", metavar="PATH", required=True, help="A .zip to upload, or a new folder.")
def hepdata(files: tuple[str, ...], settings: str | None, output_file: str) -> None:
    """Make a HEPData submission of what `grid` and `yields` wrote: numbers, contours and yields."""
    from pyhf_gvm.presentation.hepdata import write

    write(output_file, *map(_stored, files), style=Source(settings=settings).style)


@click.command()
@options.source_options
@options.bartlett_option
@options.toy_options
@options.group_option
@options.against_option
@click.option("--title", help="The page's heading.  [default: from the file's name]")
@options.output_file_option
def report(
    source: Source,
    output_file: str | None,
    title: str | None,
    group: dict[str, list[str]],
    against: tuple[str, ...],
    **how: Any,
) -> None:
    """Write one HTML page on what errors on errors change, and why."""
    import_extra("matplotlib", "plot")
    from pyhf_gvm.presentation.report.combination_page import combination_report
    from pyhf_gvm.presentation.report.workspace_page import workspace_report

    check_destination(output_file)
    subject = source.read_combination() if against else source.read()
    title = title or f"Errors on errors in {Path(display_name(source.file)).name}"
    with source.named():
        if isinstance(subject, Combination):
            source.require_free_parameters()
            page = combination_report(title, subject, source.poi, against, source.style, **how)
        else:
            page = workspace_report(
                title, *source.compile(subject), source.style, source.groups(group), **how
            )
    page.provenance(provenance())
    emit(page.html(), output_file)
