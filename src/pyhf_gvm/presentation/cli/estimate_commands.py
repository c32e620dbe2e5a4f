"""The commands that say what the parameters are: fit, interval, profile, yields and split."""

from typing import Any

import click
import numpy as np

from pyhf_gvm import infer
from pyhf_gvm.infer.estimation.expected_yields import PROPAGATIONS
from pyhf_gvm.infer.workflows.yield_files import yields_document
from pyhf_gvm.presentation.cli import options
from pyhf_gvm.presentation.cli.input_files import Source
from pyhf_gvm.presentation.cli.output import Output, plain
from pyhf_gvm.presentation.cli.value_types import Assignment, Number, as_groups, as_mapping
from pyhf_gvm.presentation.curves import drawn_scan, scan_without_epsilon, without_epsilon
from pyhf_gvm.spec.binning import bins_matching


@click.command()
@options.fit_source_options
@options.bartlett_option
@options.run_options
@options.optimizer_options
@click.option("--value", is_flag=True, help="For pyhf's sake: twice_nll is always given.")
@click.option("--correlations", is_flag=True, help="Add the correlation matrix, and plot it, not the pulls.")
@click.option("--top", type=click.IntRange(min=1), help="Plot only this many parameters.")
@click.option(
    "--include", metavar="NAME", multiple=True, help="Plot only these pulls. Repeatable; wildcards."
)
@click.option(
    "--exclude", metavar="NAME", multiple=True, help="Leave these pulls out. Repeatable; wildcards."
)
@options.output_options(plot="the pulls, with and without epsilon")
def fit(
    source: Source,
    output: Output,
    value: bool,
    correlations: bool,
    top: int | None,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    **how: Any,
) -> None:
    """Fit a workspace or a combination, as `pyhf fit` does."""
    with source.compiled() as (data, model):
        result = infer.fit(data, model, **how)
        sets = model.parameters.sets
        document = {
            "mle_parameters": {name: result.bestfit[each.indices] for name, each in sets.items()},
            "twice_nll": result.twice_nll,
            "uncertainties": {name: result.uncertainty[each.indices] for name, each in sets.items()},
        }
        of_fit = ("poi", "converged", "iterations", "optimizer", "at_bound", "at_zero_yield", "terms")
        of_errors = ("bartlett", "bartlett_factor", "asymmetric_errors", "doubts")
        document |= {key: getattr(result, key) for key in (*of_fit, *of_errors)}
        if correlations:
            document |= {"labels": result.labels, "corr_mat": result.corr_mat}
        shown: dict[str, Any] = {"style": source.style} | ({"top": top} if top else {})
        if output.plot and not correlations:
            reference = infer.fit(*without_epsilon(data, model)) if model.likelihood.terms.count else None
            shown |= {"include": include or "*", "exclude": exclude, "reference": reference}
    output.write(
        document,
        result.tables,
        lambda plot: (plot.correlations if correlations else plot.pulls)(result, **shown),
    )


@click.command()
@options.source_options
@click.option(
    "--parameter",
    metavar="NAME",
    multiple=True,
    help="A parameter to report. Repeatable; wildcards.  [default: the parameters of interest]",
)
@options.cl_option
@options.calctype_option
@options.bartlett_option
@options.run_options
@options.output_options(plot="the likelihood scan, or several intervals")
def interval(
    source: Source, output: Output, parameter: tuple[str, ...], cl: float | None, calctype: str, **how: Any
) -> None:
    """Find every piece of a parameter's confidence set.

    With few events, use --calctype toybased: the construction of Feldman and Cousins.
    Several parameters give one table and their correlation. In JSON their results are under "intervals".
    """
    with source.compiled() as (data, model):
        several = None
        if parameter or model.other_pois:
            several = infer.intervals(data, model, parameter or None, cl, calctype=calctype, **how)
        if several and len(several.intervals) > 1:
            output.write(several, several.tables, lambda plot: plot.intervals(several, style=source.style))
            return
        result = (
            several.intervals[0] if several else infer.interval(data, model, cl, calctype=calctype, **how)
        )
        if output.plot:
            scan = drawn_scan(data, model, result.parameter, **how)
            reference = scan_without_epsilon(scan, data, model)
    output.write(
        result,
        result.tables,
        lambda plot: plot.likelihood_scan(scan, reference=reference, interval=result, style=source.style),
    )


class _Axis(click.ParamType):
    """NAME or NAME=LOW:HIGH, as a name and its two ends or None."""

    name = "NAME[=LOW:HIGH]"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[str, Any]:
        name, _, ends = value.rpartition("=")
        if not name or ":" not in ends:
            return value, None
        low, high = (Number().convert(end, param, ctx) for end in ends.split(":", 1))
        if low >= high:
            self.fail(f'"{value}" must run from low to high.', param, ctx)
        return name, (low, high)


@click.command()
@options.source_options
@click.option(
    "--parameter",
    type=_Axis(),
    multiple=True,
    callback=as_mapping,
    help="A parameter to scan; give two for a plane.  [default: the one of interest]",
)
@click.option(
    "--points", type=click.IntRange(3, 1001), default=41, show_default=True, help="Along each axis."
)
@options.bartlett_option
@options.run_options
@options.output_options(plot="the curve or the contours")
def profile(source: Source, output: Output, parameter: dict[str, Any], points: int, **how: Any) -> None:
    """Scan the profile likelihood in one or two parameters."""
    axes = {name: np.linspace(ends[0], ends[1], points) if ends else None for name, ends in parameter.items()}
    with source.compiled() as (data, model):
        result = infer.likelihood_scan(data, model, axes or None, points=points, **how)
        reference = scan_without_epsilon(result, data, model) if output.plot else None
    document = plain(result) | {"corrected": result.corrected}
    output.write(
        document,
        result.tables,
        lambda plot: plot.likelihood_scan(result, reference=reference, style=source.style),
    )


@click.command()
@options.source_options
@click.option("--prefit", is_flag=True, help="At the starting values, with the constraints' uncertainties.")
@click.option(
    "--unblind",
    metavar="CHANNEL",
    multiple=True,
    help="Show the data of a masked channel. Repeatable; wildcards.",
)
@click.option("--covariance", is_flag=True, help="Add the covariance of the totals, over all bins.")
@click.option(
    "--propagation",
    type=click.Choice(PROPAGATIONS),
    default="auto",
    show_default=True,
    help="Shift each parameter by ±1σ, or linearise. auto shifts, unless that inflates a fitted error.",
)
@click.option("--channel", metavar="NAME", multiple=True, help="Plot only these. Repeatable; wildcards.")
@click.option("--log/--linear", default=None, help="The plot's axis.  [default: by the range]")
@options.bartlett_option
@options.output_options(plot="the data and the prediction")
def yields(
    source: Source, output: Output, covariance: bool, channel: tuple[str, ...], log: bool | None, **how: Any
) -> None:
    """Give each sample's yields with their uncertainties, after the fit or before it."""
    with source.compiled() as (data, model):
        bins_matching(channel, model.channel_sizes)
        result = infer.yields(data, model, **how)
    output.write(
        yields_document(result, with_covariance=covariance),
        lambda: result.tables() + ([result.covariance_table()] if covariance else []),
        lambda plot: plot.yields(result, channels=channel or "*", log=log, style=source.style),
    )


@click.command()
@options.source_options
@click.option(
    "--by",
    type=Assignment(click.STRING),
    metavar="NAME=CHANNEL,...",
    multiple=True,
    callback=as_groups,
    help="Channels that share one part. Repeatable; wildcards.  [default: each channel with signal]",
)
@options.cl_option
@options.bartlett_option
@options.output_options(plot="the parts beside their common value")
def split(source: Source, output: Output, by: dict[str, list[str]], **how: Any) -> None:
    """Measure the parameter of interest in each channel or group, and test that they agree."""
    with source.compiled() as (data, model):
        result = infer.split_poi(data, model, by, **how)
    output.write(result, result.tables, lambda plot: plot.intervals(result, style=source.style))
