"""The commands that make, edit and describe workspaces."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.files.matrices import read_matrix
from pyhf_gvm.files.numbers import is_number
from pyhf_gvm.files.reading import display_name
from pyhf_gvm.files.writing import json_text
from pyhf_gvm.presentation.cli.input_files import Source, read_input
from pyhf_gvm.presentation.cli.options import (
    epsilon_option,
    independent_option,
    output_file_option,
    source_options,
    stacked,
)
from pyhf_gvm.presentation.cli.output import FORMATS, Output, emit
from pyhf_gvm.presentation.cli.overwriting import protect_inputs
from pyhf_gvm.presentation.cli.value_types import Assignment, Number, as_groups, as_mapping
from pyhf_gvm.spec.building import simplified_workspace
from pyhf_gvm.spec.edits import with_correlation, with_covariance, with_epsilon
from pyhf_gvm.spec.export import plain_workspace
from pyhf_gvm.spec.joining import JOINS, combined
from pyhf_gvm.spec.measurements import measurement_index, with_poi
from pyhf_gvm.spec.operations import pruned, renamed, sorted_workspace
from pyhf_gvm.spec.parameters import MODIFIER_TYPES
from pyhf_gvm.spec.patches import patch_between
from pyhf_gvm.spec.settings import apply_settings, read_covariance
from pyhf_gvm.spec.splitting import with_split_poi
from pyhf_gvm.spec.structure import Spec, first_poi
from pyhf_gvm.spec.summary import summary_of, summary_tables
from pyhf_gvm.spec.validation import validate_document

_file_argument = click.argument("file", default="-")
_NAMED_THINGS = {"channel": ["-c"], "sample": ["-s"], "modifier": ["-m"], "measurement": [], "term": []}


def _options_for_things(verb: str, **settings: Any) -> Any:
    return stacked(
        *(
            click.option(
                *short,
                f"--{thing}",
                f"{thing}s",
                multiple=True,
                help=f"A {thing} to {verb}. Repeatable.",
                **settings,
            )
            for thing, short in _NAMED_THINGS.items()
        )
    )


def _workspace(source: Source) -> Spec:
    """A combination counts as the workspace that it converts to."""
    subject = source.read()
    with source.named():
        if not isinstance(subject, dict):
            return source.as_workspace(subject)
        return with_poi(subject, source.measurement, source.poi) if source.poi else subject


@click.command()
@source_options
@click.option(
    "--correlate",
    type=(str, str, str),
    multiple=True,
    metavar="NAME A,B,... RHO",
    help="Put parameters in one term NAME. RHO is a number or a matrix file. Repeatable.",
)
@click.option(
    "--covariance", metavar="[NAME=]FILE", help="A covariance of yields.  [default NAME: bkg_model]"
)
@click.option(
    "--channel", "channels", multiple=True, metavar="NAME", help="Its channels, in its order. Repeatable."
)
@click.option("--sample", metavar="NAME", help="Its sample.  [default: the only background]")
@click.option(
    "--epsilon-from-samples",
    type=Assignment(click.IntRange(2, 10**9)),
    multiple=True,
    callback=as_mapping,
    metavar="NAME=N",
    help="The epsilon of a width estimated from N control measurements. Applied after --epsilon.",
)
@click.option(
    "--split-poi",
    type=Assignment(click.STRING),
    metavar="NAME=CHANNEL,...",
    multiple=True,
    callback=as_groups,
    help="Give these channels a POI of their own, named POI_NAME. Repeatable; wildcards.",
)
@click.option("--as-patch", is_flag=True, help="Write the changes as an RFC 6902 patch, for -p.")
@output_file_option
def patch(
    source: Source,
    correlate: tuple[tuple[str, str, str], ...],
    covariance: str | None,
    channels: tuple[str, ...],
    sample: str | None,
    epsilon_from_samples: dict[str, int],
    split_poi: dict[str, list[str]],
    as_patch: bool,
    output_file: str | None,
) -> None:
    """Write a workspace with edits: errors on errors, correlations, fixed parameters, blinded data.

    The order is: patches, --settings, --covariance, --correlate, --epsilon, parameters, --mask, the data,
    and last --split-poi.
    """
    if (channels or sample) and not covariance:
        raise click.UsageError("--channel and --sample go with --covariance.")
    if source.independent is not None and not (source.epsilon or epsilon_from_samples):
        raise click.UsageError("--independent and --dependent go with --epsilon.")
    spec = base = _workspace(source.only_patched())
    with naming(display_name(source.settings or "")):
        spec = apply_settings(spec, source.stated)
    if covariance:
        name, _, file = ("", "", covariance) if Path(covariance).exists() else covariance.rpartition("=")
        protect_inputs("matrix", [file])
        matrix = read_covariance(file)
        with naming(display_name(file)):
            spec = with_covariance(
                spec, name or "bkg_model", channels=channels or None, sample=sample, **matrix
            )
    protect_inputs("matrix", [given for _, _, given in correlate if not is_number(given)])
    for name, listed, given in correlate:
        members = [each.strip() for each in listed.split(",")]
        correlation = Number().convert(given, None, None) if is_number(given) else read_matrix(given, members)
        with source.named():
            spec = with_correlation(spec, name, members, correlation, epsilon=source.epsilon.get(name))
    with source.named():
        spec = with_epsilon(spec, source.epsilon, independent=source.independent)
        from_samples = {name: {"samples": n} for name, n in epsilon_from_samples.items()}
        rest = replace(source, patch=(), settings=None, epsilon=from_samples).preparation()
        spec = rest.applied_to(spec)
        if split_poi:
            spec = with_split_poi(
                spec,
                first_poi(spec, measurement_index(spec, source.measurement)),
                split_poi,
            )
    emit(json_text(patch_between(base, spec) if as_patch else spec), output_file)


@click.command()
@source_options
@click.option(
    "--format", type=click.Choice(FORMATS), default="text", show_default=True, help="JSON, or tables."
)
@click.option("--json", "as_json", is_flag=True, help="Short for --format json.")
@click.option("-o", "--output-file", metavar="FILE", help="Write the summary here as JSON too, as pyhf does.")
def inspect(source: Source, format: str, as_json: bool, output_file: str | None) -> None:
    """List a workspace's channels, samples, parameters and terms."""
    spec = _workspace(source)
    with source.named():
        summary = summary_of(spec, source.measurement)
    outputs = [Output(format, as_json)]
    if output_file:
        outputs.append(Output(output_file=output_file))
    for output in outputs:
        output.write(summary, lambda: summary_tables(summary))


@click.command()
@_file_argument
@_options_for_things("remove", metavar="NAME")
@click.option(
    "-t",
    "--modifier-type",
    "modifier_types",
    multiple=True,
    type=click.Choice(MODIFIER_TYPES),
    help="A type of modifier to remove. Repeatable.",
)
@output_file_option
def prune(file: str, output_file: str | None, **names: tuple[str, ...]) -> None:
    """Remove channels, samples, modifiers, measurements or terms."""
    with naming(display_name(file)):
        spec = pruned(_workspace(Source(file)), **names)
    emit(json_text(spec), output_file)


@click.command()
@_file_argument
@_options_for_things("rename", type=(str, str), metavar="OLD NEW", callback=as_mapping)
@output_file_option
def rename(file: str, output_file: str | None, **names: dict[str, str]) -> None:
    """Rename channels, samples, modifiers, measurements or terms."""
    with naming(display_name(file)):
        spec = renamed(_workspace(Source(file)), **names)
    emit(json_text(spec), output_file)


@click.command()
@click.argument("left", default="-")
@click.argument("right", default="-")
@click.option(
    "-j",
    "--join",
    type=click.Choice(JOINS),
    default="none",
    show_default=True,
    help="What to do with names in both.",
)
@click.option("--merge-channels/--no-merge-channels", help="Join the samples of channels with one name.")
@click.option(
    "--correlate",
    "correlations",
    type=Assignment(),
    multiple=True,
    callback=as_mapping,
    metavar="NAME=RHO",
    help="Keep a parameter of both as NAME_1 and NAME_2, with this correlation. Repeatable; takes wildcards.",
)
@click.option(
    "--poi", metavar="NAME", help="The result's POI, where the two differ. The other stays a parameter apart."
)
@output_file_option
def combine(left: str, right: str, output_file: str | None, **options: Any) -> None:
    """Join two workspaces, or a workspace and a combination. Parameters with one name are shared."""
    if left == right == "-":
        raise click.UsageError("Only one workspace can come from standard input. Name the other.")
    emit(json_text(combined(_workspace(Source(left)), _workspace(Source(right)), **options)), output_file)


@click.command()
@_file_argument
@output_file_option
def sort(file: str, output_file: str | None) -> None:
    """Put everything in a workspace in order of name."""
    emit(json_text(sorted_workspace(_workspace(Source(file)))), output_file)


@click.command()
@_file_argument
@click.option("--covariance", metavar="FILE", help="Take the covariance from this matrix file.")
@click.option("--channel", default="SR", show_default=True, help="The name of the channel.")
@click.option("--name", default="bkg_model", show_default=True, help="The name of the background's modifier.")
@epsilon_option
@independent_option
@output_file_option
def build(
    file: str,
    covariance: str | None,
    channel: str,
    name: str,
    epsilon: dict[str, float],
    independent: bool | None,
    output_file: str | None,
) -> None:
    """Make a workspace from a simplified likelihood.

    FILE is JSON or YAML with the lists "observed", "background", "signal" and, optionally, "bins", and the
    matrix "covariance".
    """
    inputs = read_input("simplified likelihood", file)
    protect_inputs("matrix", [covariance] if covariance else [])
    with naming(display_name(file)):
        if covariance and isinstance(inputs, dict):
            if "covariance" in inputs:
                raise InputError("it has a covariance already. Remove that, or leave out --covariance.")
            validate_document(inputs | {"covariance": [[0]]}, "simplified")
            inputs["covariance"] = read_matrix(covariance, inputs.get("bins"))
        spec = with_epsilon(
            simplified_workspace(inputs, channel=channel, name=name), epsilon, independent=independent
        )
    emit(json_text(spec), output_file)


@click.command()
@source_options
@click.option("--hs3", is_flag=True, help="Write HS3, which ROOT reads. It keeps errors on errors.")
@click.option("--no-root", is_flag=True, help="Leave out of HS3 what only ROOT needs, for other readers.")
@output_file_option
def export(source: Source, hs3: bool, no_root: bool, output_file: str | None) -> None:
    """Write a workspace for stock pyhf or for ROOT, if its likelihood can stay exactly the same."""
    from pyhf_gvm.spec.hs3.writing import to_hs3

    spec = _workspace(source)
    with source.named():
        exported = to_hs3(spec, source.measurement, for_root=not no_root) if hs3 else plain_workspace(spec)
    emit(json_text(exported), output_file)
