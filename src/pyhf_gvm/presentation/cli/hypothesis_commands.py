"""The commands that test a hypothesis: cls, limit, significance, regions, gof and joint."""

from typing import Any

import click

from pyhf_gvm import infer
from pyhf_gvm.combination.combination import Combination
from pyhf_gvm.errors import InputError
from pyhf_gvm.presentation.cli import options
from pyhf_gvm.presentation.cli.input_files import Source
from pyhf_gvm.presentation.cli.output import Output, hypotest_document
from pyhf_gvm.presentation.cli.value_types import Assignment, Number, as_mapping
from pyhf_gvm.presentation.curves import cls_without_epsilon, scan_past_limit
from pyhf_gvm.spec.binning import places_matching


@click.command()
@options.source_options
@options.test_poi_option
@options.test_stat_option
@options.calctype_option
@options.bartlett_option
@options.run_options
@options.optimizer_options
@options.output_options()
def cls(source: Source, output: Output, test_poi: float, **how: Any) -> None:
    """Compute observed and expected CLs, as `pyhf cls` does."""
    with source.compiled() as (data, model):
        result = infer.cls(test_poi, data, model, **how)
    output.write(hypotest_document(result), result.tables)


@click.command()
@options.source_options
@options.level_option
@options.test_stat_option
@options.calctype_option
@options.bartlett_option
@options.run_options
@options.output_options(plot="the Brazil band, with and without epsilon")
def limit(source: Source, output: Output, level: float, **how: Any) -> None:
    """Find the observed and the five expected upper limits."""
    with source.compiled() as (data, model):
        result = infer.upper_limit(data, model, level=level, **how)
        scan = scan_past_limit(result, data, model, **how) if output.plot else None
        reference = cls_without_epsilon(scan, data, model, **how) if scan else None
    document = result._asdict() | {"poi": model.poi_name, "level": level}
    details = ("at_bound", "observed_error", "expected_errors", "toys", "doubts")
    document |= {key: getattr(result, key) for key in details}
    output.write(
        document,
        result.tables,
        lambda plot: plot.brazil(scan, level=level, limit=result, reference=reference, style=source.style),
    )


@click.command()
@options.source_options
@options.calctype_option
@options.bartlett_option
@options.run_options
@options.against_option
@click.option("--against-zero", is_flag=True, help="For a combination: do test its average against 0.")
@options.output_options()
def significance(
    source: Source, output: Output, against: tuple[str, ...], against_zero: bool, **how: Any
) -> None:
    """Compute the observed and expected discovery significance. With --against, it is the `tension`."""
    if against:
        if against_zero or how.pop("calctype") != "asymptotics":
            raise click.UsageError("--against takes no --against-zero or --calctype.")
        combination = source.read_combination()
        with source.named():
            source.require_free_parameters()
            tension = combination.tension(against, **how)
        output.write(tension, tension.tables)
        return
    subject = source.read()
    with source.named():
        if isinstance(subject, Combination) and not against_zero:
            raise InputError(
                "on a combination this would test the average against 0. If you mean that, add "
                "--against-zero. To test against a prediction, name it in --against. For how far the "
                "measurements are from each other, use `pyhf-gvm tension`."
            )
        result = infer.significance(*source.compile(subject), **how)
    output.write(result, result.tables)


@click.command()
@options.source_options
@click.option(
    "--region",
    metavar="[NAME=]CHANNEL,...",
    multiple=True,
    help="Each channel or bin that matches, or with NAME= their sum. Repeatable.  [default: SR*]",
)
@click.option(
    "--control",
    metavar="CHANNEL",
    multiple=True,
    help="Fit these beside each region. Repeatable; wildcards.  [default: the others, but SR* and VR*]",
)
@click.option("--luminosity", type=Number(0), help="In inverse femtobarns.  [default: that of the settings]")
@options.level_option
@options.calctype_option
@options.bartlett_option
@options.run_options
@options.output_options()
def regions(
    source: Source,
    output: Output,
    region: tuple[str, ...],
    control: tuple[str, ...],
    luminosity: float | None,
    **how: Any,
) -> None:
    """Give each signal region's model-independent limit, and its p0.

    A region is one count, with a signal of unknown origin there and none in the control regions.
    """
    with source.compiled() as (data, model):
        sums: dict[str, Any] = {}
        for written in region:
            name, _, patterns = written.rpartition("=")
            listed = [pattern.strip() for pattern in patterns.split(",")]
            sums |= (
                {name: listed}
                if name
                else {n: n for each in listed for n in places_matching(each, model.channel_sizes)}
            )
        luminosity = luminosity or source.style.luminosity
        result = infer.region_limits(data, model, sums, control=control or None, luminosity=luminosity, **how)
    output.write(result, result.tables)


@click.command()
@options.source_options
@options.calctype_option
@options.bartlett_option
@options.run_options
@options.output_options()
def gof(source: Source, output: Output, **how: Any) -> None:
    """Test the goodness of fit, against the saturated model."""
    with source.compiled() as (data, model):
        result = infer.goodness_of_fit(data, model, **how)
    output.write(result, result.tables)


@click.command()
@options.source_options
@click.option(
    "--at",
    type=Assignment(),
    multiple=True,
    required=True,
    callback=as_mapping,
    help="A parameter and the value to test. Repeatable.",
)
@options.bartlett_option
@options.run_options
@options.output_options()
def joint(source: Source, output: Output, at: dict[str, float], **how: Any) -> None:
    """Test values of several parameters at once."""
    with source.compiled() as (data, model):
        result = infer.joint_test(data, model, at, **how)
    output.write(result, result.tables)
