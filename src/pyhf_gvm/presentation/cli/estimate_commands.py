"""The commands that say what the parameters are: fit, interval, profile, impacts and sensitivity."""

from typing import Any

import click
import numpy as np

from pyhf_gvm import infer
from pyhf_gvm.infer.estimation.sensitivities import REFITTED
from pyhf_gvm.infer.profiling.doubts import merged
from pyhf_gvm.presentation.cli import options
from pyhf_gvm.presentation.cli.input_files import Source
from pyhf_gvm.presentation.cli.output import Output, plain
from pyhf_gvm.presentation.curves import CURVE_POINTS


@click.command()
@options.source_options
@options.bartlett_option
@options.run_options
@options.optimizer_options
@click.option("--value", is_flag=True, help="For pyhf's sake: twice_nll is always given.")
@click.option("--correlations", is_flag=True, help="Add the correlation matrix, and plot it, not the pulls.")
@click.option("--top", type=click.IntRange(min=1), help="Plot only this many parameters.")
@options.output_options(plot="the pulls")
def fit(source: Source, output: Output, value: bool, correlations: bool, top: int | None, **how: Any) -> None:
    """Fit a workspace or a combination, as `pyhf fit` does."""
    with source.compiled() as (data, model):
        result = infer.fit(data, model, **how)
        sets = model.parameters.sets
        document = {
            "mle_parameters": {name: result.bestfit[each.indices] for name, each in sets.items()},
            "twice_nll": result.twice_nll,
            "uncertainties": {name: result.uncertainty[each.indices] for name, each in sets.items()},
        }
        keys = (
            "poi",
            "converged",
            "iterations",
            "optimizer",
            "at_bound",
            "at_zero_yield",
            "terms",
            "bartlett",
        )
        document |= {key: getattr(result, key) for key in (*keys, "bartlett_factor", "doubts")}
        if correlations:
            document |= {"labels": result.labels, "corr_mat": result.corr_mat}
    shown = {"top": top} if top else {}
    output.write(
        document,
        result.tables,
        lambda plot: (plot.correlations if correlations else plot.pulls)(result, **shown),
    )


@click.command()
@options.source_options
@click.option(
    "--parameter", metavar="NAME", multiple=True, help="Repeatable.  [default: the parameter of interest]"
)
@options.cl_option
@options.calctype_option
@options.bartlett_option
@options.run_options
@options.output_options(plot="the likelihood scan")
def interval(
    source: Source, output: Output, parameter: tuple[str, ...], cl: float | None, calctype: str, **how: Any
) -> None:
    """Find every piece of a parameter's confidence set.

    With few events, use --calctype toybased: the construction of Feldman and Cousins.
    For several parameters, the JSON output lists their results under "intervals".
    """
    names: list[str | None] = [*dict.fromkeys(parameter)] or [None]
    if output.plot and len(names) > 1:
        raise click.UsageError("--plot draws one parameter. For a plane of two, use `pyhf-gvm profile`.")
    with source.compiled() as (data, model):
        for name in parameter:
            model.parameters.index(name)
        sets = [infer.interval(data, model, cl, parameter=name, calctype=calctype, **how) for name in names]
        if output.plot:
            scan = infer.likelihood_scan(data, model, {sets[0].parameter: None}, points=CURVE_POINTS, **how)
    several = {"intervals": sets, "doubts": merged(*(each.doubts for each in sets))}
    output.write(
        several if len(sets) > 1 else sets[0],
        lambda: [table for each in sets for table in each.tables()],
        lambda plot: plot.likelihood_scan(scan),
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
        low, high = (options.Number().convert(end, param, ctx) for end in ends.split(":", 1))
        if low >= high:
            self.fail(f'"{value}" must run from low to high.', param, ctx)
        return name, (low, high)


@click.command()
@options.source_options
@click.option(
    "--parameter",
    type=_Axis(),
    multiple=True,
    callback=options.as_mapping,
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
    axes = {name: ends and np.linspace(ends[0], ends[1], points) for name, ends in parameter.items()}
    with source.compiled() as (data, model):
        result = infer.likelihood_scan(data, model, axes or None, points=points, **how)
    document = plain(result) | {"corrected": result.corrected}
    output.write(document, result.tables, lambda plot: plot.likelihood_scan(result))


@click.command()
@options.source_options
@click.option(
    "--group",
    type=options.Assignment(click.STRING),
    metavar="NAME=PATTERN,...",
    multiple=True,
    help="Parameters whose joint impact to find, as in 'jets=JET_*,btag_*'. Repeatable.",
)
@click.option("--top", type=click.IntRange(min=1), help="Rank only this many parameters.")
@options.bartlett_option
@options.run_options
@options.output_options(plot="the ranking")
def impacts(
    source: Source, output: Output, group: list[tuple[str, str]], top: int | None, **how: Any
) -> None:
    """Rank parameters, and groups of them, by their impact."""
    groups: dict[str, list[str]] = {}
    for name, patterns in group:
        groups.setdefault(name, []).extend(pattern.strip() for pattern in patterns.split(","))
    with source.compiled(every_source=True) as (data, model):
        result = infer.impacts(data, model, groups=groups, top=top, **how)
    output.write(result, result.tables, lambda plot: plot.ranking(result, top=top or 20))


@click.command()
@options.source_options
@click.option(
    "--trial-epsilon",
    type=options.Number(),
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
@options.bartlett_option
@options.output_options(plot="the ranking")
def sensitivity(source: Source, output: Output, trial_epsilon: float, **how: Any) -> None:
    """Rank systematics by what an error on their error would change."""
    with source.compiled(every_source=True) as (data, model):
        result = infer.sensitivity(data, model, epsilon=trial_epsilon, **how)
    output.write(result, result.tables, lambda plot: plot.sensitivity(result))
