"""Check documents against their schemas, and workspaces for what a schema cannot say."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np

from pyhf_gvm.errors import InputError, naming, near_misses, some_of
from pyhf_gvm.files.screens import Screen, screen_for
from pyhf_gvm.linalg.factorisation import ROUNDING, standardised
from pyhf_gvm.spec.binning import bin_labels, bins_matching, masked_in
from pyhf_gvm.spec.modifiers import MODIFIERS, by_type
from pyhf_gvm.spec.modifiers.interface import require_one_per_bin
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.schemas import PYHF_SCHEMAS, load_schema
from pyhf_gvm.spec.stored_terms import resolve_terms
from pyhf_gvm.spec.structure import (
    EXTENDED_VERSION,
    PLAIN_VERSION,
    Spec,
    bins_of,
    extension_in,
    gaussian_channels,
    observations_in,
    parameters_in,
    stored_terms,
)


def validate_document(document: Any, schema_name: str) -> None:
    """Raise an InputError unless the data satisfy a schema in schemas/, such as "settings"."""
    if not _screen(schema_name)(document):
        from pyhf_gvm.spec.schema_faults import first_fault

        if fault := first_fault(document, load_schema(schema_name)):
            raise InputError(fault)


@cache
def _screen(schema_name: str) -> Screen:
    return screen_for(load_schema(schema_name))


def validate_workspace(spec: Any) -> None:
    """Raise an InputError unless this is a sound workspace, plain or extended."""
    if not isinstance(spec, dict) or "channels" not in spec:
        raise InputError(f'this is not a workspace: it has no "channels".{_way_to_a_workspace(spec)}')
    # What pyhf's own schema passes holds no extension, which saves looking for one.
    if spec.get("version") != PLAIN_VERSION or not _screen(PYHF_SCHEMAS + "workspace")(spec):
        _check_format(spec)
    check_workspace(spec)


def _check_format(spec: Spec) -> None:
    version = spec.get("version", EXTENDED_VERSION)
    if version not in (PLAIN_VERSION, EXTENDED_VERSION):
        raise InputError(
            f'the "version" is {version!r:.40}, but this release reads "{PLAIN_VERSION}" and '
            f'"{EXTENDED_VERSION}". If the file is from a later release, upgrade pyhf-gvm.'
        )
    # The extended schema allows all that pyhf's does, so one pass serves both versions.
    validate_document(spec | {"version": EXTENDED_VERSION} if "version" in spec else spec, "workspace")
    if version == PLAIN_VERSION and (extension := extension_in(spec)):
        raise InputError(
            f'plain pyhf workspaces cannot hold {extension}. Set "version" to "{EXTENDED_VERSION}".'
        )


def _way_to_a_workspace(other: Any) -> str:
    if not isinstance(other, dict):
        return ""
    ways = {
        "patches": " Give a patchset with --patchset, beside its background-only workspace.",
        "covariance": " For a simplified likelihood, use `pyhf-gvm build` or Workspace.simplified.",
        "sources": " For a combination, use `pyhf-gvm convert` or Combination.to_workspace.",
    }
    return next((way for key, way in ways.items() if key in other), "")


def validate_model_spec(spec: Any) -> None:
    """Raise an InputError unless this is a sound `{"channels", "parameters", "gvm"}`."""
    validate_document(spec, "model")
    check_channels(spec)


def check_workspace(spec: Json) -> None:
    """The checks that follow the schema. The POI may be absent, as in a background-only file."""
    check_channels(spec)
    require_unique("measurements", (each["name"] for each in spec["measurements"]))
    _check_observations(spec)
    if terms := stored_terms(spec):
        require_unique("terms", (term["name"] for term in terms))
        resolve_terms(terms, parameters_in(spec))


def require_unique(what: str, names: Iterable[str]) -> None:
    listed = list(names)
    if len(set(listed)) < len(listed):
        name, count = Counter(listed).most_common(1)[0]
        raise InputError(f'{count} {what} are named "{name}". Rename or remove one.')


def require_known(what: str, names: Iterable[str], known: Iterable[str]) -> None:
    present = dict.fromkeys(known)
    for name in names:
        if name not in present:
            hint = near_misses(str(name), present) or f" There are: {some_of(list(present)) or 'none'}."
            raise InputError(f'there is no {what} "{name}".{hint}')


def check_channels(spec: Json) -> None:
    """Names, lengths and values, in channels that satisfy the schema."""
    require_unique("channels", (channel["name"] for channel in spec["channels"]))
    bins = bins_of(spec)
    first_data: dict[tuple[str, str], Any] = {}
    for channel in spec["channels"]:
        with naming(f'channel "{channel["name"]}"'):
            require_unique("samples", (sample["name"] for sample in channel["samples"]))
            for sample in channel["samples"]:
                with naming(f'sample "{sample["name"]}"'):
                    require_one_per_bin('"data"', sample["data"], bins[channel["name"]])
                    _check_modifiers(sample["modifiers"], len(sample["data"]), first_data)
    require_unique("Gaussian channels", (each["name"] for each in gaussian_channels(spec)))
    for gaussian in gaussian_channels(spec):
        with naming(f'Gaussian channel "{gaussian["name"]}"'):
            require_known("channel", [gaussian["name"]], bins)
            _check_gaussian(gaussian, bins[gaussian["name"]])
    if masked := masked_in(spec):
        with naming('"masked"'):
            require_known("channel or bin", masked, [*bins, *bin_labels(bins)])
        if bins_matching(masked, bins).all():
            raise InputError("every bin is masked, so there is nothing to fit. Mask fewer.")


def _check_modifiers(modifiers: Sequence[Json], bins: int, first_data: dict[tuple[str, str], Any]) -> None:
    """`first_data` gathers, by type and name, the data of each modifier where it is first seen."""
    grouped = by_type(modifiers)
    if sum(map(len, grouped.values())) < len(modifiers):
        (kind, name), _ = Counter((each["type"], each["name"]) for each in modifiers).most_common(1)[0]
        raise InputError(f'{kind} "{name}" is listed twice. Keep one, or rename one.')
    for kind, of_one_type in grouped.items():
        modifier_type = MODIFIERS[kind]
        modifier_type.check(of_one_type, bins)
        if not modifier_type.is_scalar:
            for name, data in of_one_type.items():
                modifier_type.check_shared(name, data, first_data.setdefault((kind, name), data))


def _check_gaussian(gaussian: Json, bins: int) -> None:
    require_one_per_bin('"labels"', gaussian.get("labels", range(bins)), bins)
    rows = gaussian["covariance"]
    for matrix in (rows, *gaussian.get("parts", {}).values()):
        if len(matrix) != bins or any(len(row) != bins for row in matrix):
            raise InputError(f"the covariance must be {bins} × {bins}, with a row for each bin.")
    with np.errstate(all="ignore"):
        correlation = standardised(np.array(rows, dtype=float))[1]
    asymmetry = np.abs(correlation - correlation.T)
    if asymmetry.max() > ROUNDING:
        row, column = np.unravel_index(asymmetry.argmax(), asymmetry.shape)
        raise InputError(f"the covariance is not symmetric: see row {row + 1}, column {column + 1}.")
    try:
        np.linalg.cholesky(correlation)
    except np.linalg.LinAlgError:
        raise InputError(
            "the covariance is not positive definite. Check its entries, or give each bin its own error."
        ) from None


def _check_observations(spec: Json) -> None:
    require_unique("observations", (each["name"] for each in spec["observations"]))
    observed = observations_in(spec)
    gaussian = {each["name"] for each in gaussian_channels(spec)}
    for name, bins in bins_of(spec).items():
        if name not in observed:
            raise InputError(
                f'channel "{name}" has no entry in "observations". Add its data under that name.'
            )
        require_one_per_bin(f'observation "{name}"', observed[name], bins)
        if name not in gaussian and (lowest := min(observed[name])) < 0:
            raise InputError(
                f'observation "{name}" is {lowest:g} in bin {name}[{observed[name].index(lowest)}], '
                "but a count cannot be negative."
            )
