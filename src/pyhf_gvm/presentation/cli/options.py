"""The options that commands share."""

import logging
from collections.abc import Callable
from dataclasses import fields
from functools import partial, wraps
from typing import Any

import click

from pyhf_gvm.calibration.recipes import DEFAULT_RECIPE, RECIPES
from pyhf_gvm.infer.profiling.setup import CALCTYPES
from pyhf_gvm.presentation.cli.input_files import Source
from pyhf_gvm.presentation.cli.output import FORMATS, Output
from pyhf_gvm.presentation.cli.value_types import Assignment, Fixing, Number, Range, as_groups, as_mapping

Command = Callable[..., None]
Decorator = Callable[[Any], Any]


def _only_one(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> str | None:
    if len(set(values)) > 1:
        raise click.BadParameter("this command takes one. Run it once for each.")
    return values[0] if values else None


def stacked(*decorators: Decorator) -> Decorator:
    """Several options as one decorator."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _gathered(keyword: str, record: type) -> Decorator:
    """Hand a command one record in place of the options named after its fields."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gather(**options: Any) -> None:
            taken = {each.name: options.pop(each.name) for each in fields(record) if each.name in options}
            command(**options, **{keyword: record(**taken)})

        return gather

    return decorate


def _as_executor(command: Command) -> Command:
    @wraps(command)
    def choose(jobs: int | None, scheduler: str | None, **options: Any) -> None:
        if jobs and scheduler:
            raise click.UsageError("Give --jobs or --scheduler, not both.")
        command(**options, executor=scheduler or jobs)

    return choose


def _as_optimizer(command: Command) -> Command:
    @wraps(command)
    def choose(backend: str | None, optimizer: str, optconf: tuple[str, ...], **options: Any) -> None:
        if optconf:
            logging.getLogger(__name__).warning("--optconf is ignored: it tunes pyhf's optimizers, not ours.")
        command(**options, optimizer="minuit" if optimizer == "minuit" else "newton")

    return choose


def _with_progress(command: Command) -> Command:
    @wraps(command)
    def run(**options: Any) -> None:
        is_quiet = not logging.getLogger("pyhf_gvm").isEnabledFor(logging.INFO)
        command(**options, track_progress=not is_quiet)

    return run


PROBABILITY = Number(0, 1)

epsilon_option = click.option(
    "--epsilon",
    type=Assignment(),
    multiple=True,
    callback=as_mapping,
    help="An error on the error, as in 'JET_*=0.3'. Repeatable; the last match wins.",
)
independent_option = click.option(
    "--independent/--dependent",
    default=None,
    help="For --epsilon: a scale for each component of a match, or each measurement; or one for all.",
)
_FILES = stacked(click.argument("file", default="-"), click.argument("more_files", nargs=-1))


def _reading_options(*, hidden: bool) -> Decorator:
    """For the files of a combination. Every command takes them, and those for combinations show them."""
    repeatable: dict[str, Any] = {"metavar": "NAME", "multiple": True, "hidden": hidden}
    return stacked(
        click.option(
            "--without", metavar="NAME", multiple=True, help="Leave out measurements. Repeatable; wildcards."
        ),
        click.option(
            "--less-than",
            type=click.Choice(["zero", "bound"]),
            help='How to read "<0.01" in a table of measurements.  [default: refuse it]',
        ),
        click.option(
            "--shifts-at",
            type=click.Choice(["fitted", "measured", "pdg"]),
            hidden=hidden,
            help="Where relative shifts are taken. measured makes asymmetric ones symmetric, and pdg gives "
            "them PDG's rule in place of their likelihood.  [default: fitted]",
        ),
        click.option(
            "--column", help="A HEPData column, by name or number. Repeatable; wildcards.", **repeatable
        ),
        click.option(
            "--correlated",
            help="An error fully correlated across all bins and files, or none. Repeatable; wildcards.",
            **repeatable,
        ),
        click.option("--correlated-bins", help="The same, within each HEPData column only.", **repeatable),
        click.option("--ignore", help="A HEPData error to leave out. Repeatable; wildcards.", **repeatable),
    )


_ANY_EDIT = stacked(
    click.option("--settings", metavar="FILE", help="Errors-on-errors settings, applied after any patches."),
    epsilon_option,
    independent_option,
    click.option("--poi", metavar="NAME", help="The parameter of interest.  [default: the file's]"),
    click.option(
        "--asimov",
        type=Number(),
        metavar="VALUE",
        help="Stay blind: replace the data by those expected before a fit, with the POI at VALUE.",
    ),
    click.option(
        "--set",
        type=Assignment(),
        multiple=True,
        callback=as_mapping,
        help="Where parameters start, and are in pre-fit yields and Asimov data. Repeatable; wildcards.",
    ),
    _gathered("source", Source),
)
edit_options = stacked(
    click.option("--measurement", metavar="NAME", help="The measurement to use.  [default: the first]"),
    click.option("-p", "--patch", metavar="FILE", multiple=True, help="A JSON patch to apply. Repeatable."),
    click.option(
        "--fix",
        type=Fixing(),
        multiple=True,
        callback=as_mapping,
        help="Hold parameters, at VALUE or where they start. Repeatable; wildcards.",
    ),
    click.option(
        "--free", metavar="NAME", multiple=True, help="Release fixed parameters. Repeatable; wildcards."
    ),
    click.option(
        "--bounds",
        type=Assignment(Range()),
        metavar="NAME=LOW:HIGH",
        multiple=True,
        callback=as_mapping,
        help="Bound parameters. Leave an end out for no bound. Repeatable; wildcards.",
    ),
    click.option(
        "--mask",
        metavar="CHANNEL",
        multiple=True,
        help="Leave a channel, or a bin as in 'SR[2]', out of the likelihood. Repeatable; wildcards.",
    ),
    click.option(
        "--asimov-fit",
        metavar="CHANNEL",
        multiple=True,
        help="Take the parameters of --asimov from a fit to these channels. Repeatable; wildcards.",
    ),
    click.option(
        "--inject", type=Number(), metavar="VALUE", help="Add the signal, times VALUE, to the data."
    ),
    _ANY_EDIT,
)
"""Passes `source`. The command declares its own `file` argument, above this."""

_value_option = partial(
    click.option, "--value", "value_heading", metavar="HEADING", help="A table's column, or row, of values."
)
fit_source_options = stacked(
    _FILES,
    click.option("--patchset", metavar="FILE", help="A patchset that holds the signal."),
    click.option(
        "--patch-name", metavar="NAME", help="The patch to take: its name, or its values, as in 300,0."
    ),
    edit_options,
    _reading_options(hidden=True),
)
"""For `fit`, whose --value is pyhf's."""

source_options = stacked(fit_source_options, _value_option(hidden=True))
"""Passes `source`: a workspace or a combination, and the edits to make to it."""

combination_options = stacked(_FILES, _value_option(), _reading_options(hidden=False), _ANY_EDIT)
"""Passes `source`, without the options that only a workspace takes."""

cl_option = click.option("--cl", type=PROBABILITY, help="The confidence level.  [default: one sigma]")
bartlett_option = click.option(
    "--bartlett",
    type=click.Choice(RECIPES),
    default=DEFAULT_RECIPE,
    show_default=True,
    help="How to correct the test statistics for the errors on errors.",
)
calctype_option = click.option(
    "--calctype",
    type=click.Choice(CALCTYPES),
    default="asymptotics",
    show_default=True,
    help="Where p-values come from. With few events, use toys.",
)
test_stat_option = click.option(
    "--test-stat",
    type=click.Choice(["q", "qtilde"]),
    default="qtilde",
    show_default=True,
    help="The test statistic, as in pyhf.",
)
test_poi_option = click.option(
    "--test-poi", type=Number(), default=1.0, show_default=True, help="The signal strength to test."
)
level_option = click.option(
    "--level",
    type=PROBABILITY,
    default=0.05,
    show_default=True,
    help="The CLs at which a signal is excluded.",
)
toy_options = stacked(
    click.option(
        "--ntoys",
        type=click.IntRange(min=2),
        help="How many toys to draw, where any are.  [default: 2000; more for a limit or an interval]",
    ),
    click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="The toys' seed."),
)
executor_options = stacked(
    click.option("-j", "--jobs", type=click.IntRange(min=1), help="Work on this many local processes."),
    click.option("--scheduler", metavar="ADDRESS", help="Work on the Dask cluster with this scheduler."),
    _as_executor,
)
"""Passes `executor`."""

run_options = stacked(toy_options, executor_options, _with_progress)
"""Passes `ntoys`, `seed`, `executor` and `track_progress`, as the inference functions take them."""

optimizer_options = stacked(
    click.option(
        "--optimizer",
        type=click.Choice(["newton", "minuit", "scipy"]),
        default="newton",
        show_default=True,
        help="scipy, which is pyhf's default, means ours.",
    ),
    click.option(
        "--backend",
        type=click.Choice(["numpy", "pytorch", "tensorflow", "jax", "np", "torch", "tf"]),
        help="For pyhf's sake: it changes nothing.",
    ),
    click.option(
        "--optconf", metavar="KEY=VALUE", multiple=True, help="For pyhf's sake: it changes nothing."
    ),
    _as_optimizer,
)
"""Passes `optimizer`, and accepts the rest of what `pyhf fit` and `pyhf cls` do."""

parameter_option = click.option(
    "--parameter",
    metavar="NAME",
    multiple=True,
    callback=_only_one,
    help="The parameter or observable to report.  [default: the parameter of interest]",
)
style_option = click.option("--settings", metavar="FILE", help="Labels, units and the experiment.")
against_option = click.option(
    "--against",
    metavar="NAME",
    multiple=True,
    help="A prediction among the measurements, to compare the others with. Repeatable; wildcards.",
)
group_option = click.option(
    "--group",
    type=Assignment(click.STRING),
    metavar="NAME=PATTERN,...",
    multiple=True,
    callback=as_groups,
    help="A group of parameters, as in 'jets=JET_*,btag_*'. Repeatable.  [default: those of the settings]",
)
output_file_option = click.option(
    "-o", "--output-file", metavar="FILE", help="Write here, not to standard output."
)


def output_options(default: str = "json", *, plot: str | None = None) -> Decorator:
    """Passes `output`. `plot` says what --plot draws; without it there is no such option."""
    return stacked(
        click.option(
            "--format",
            type=click.Choice(FORMATS),
            default=default,
            show_default=True,
            help="JSON, or tables.",
        ),
        click.option(
            "--json", "as_json", is_flag=True, help="Short for --format json.", hidden=default == "json"
        ),
        output_file_option,
        *([click.option("--plot", metavar="FILE", help=f"Draw {plot} (PNG, PDF or SVG).")] if plot else []),
        _gathered("output", Output),
    )
