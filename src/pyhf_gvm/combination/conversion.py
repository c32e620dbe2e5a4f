"""A combination as a workspace: one Gaussian channel, with sources as additive modifiers."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.combination.inputs import Inputs, indefinite_sources
from pyhf_gvm.combination.sources import Source
from pyhf_gvm.errors import InputError
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.structure import EXTENDED_VERSION
from pyhf_gvm.spec.validation import require_known

Terms = Mapping[str, list[dict[str, Any]]]
"""By source. One with ε = 0 has none."""

# The share of the modifiers' variance that a singular Gaussian covariance borrows.
_LOAN = 1e-8
_BOUND_WIDTHS = 1e6


def workspace_spec(
    inputs: Inputs, terms: Terms, *, all_modifiers: bool, poi: str | None, channel: str, measurement: str
) -> dict[str, Any]:
    """The extended workspace, as plain JSON."""
    poi = inputs.observables[0] if poi is None else poi
    require_known("observable", [poi], inputs.observables)
    modifiers, gaussian, share = _split(inputs, terms, all_modifiers)
    samples = [
        {
            "name": name,
            "data": column.tolist(),
            "modifiers": [{"name": name, "type": "normfactor", "data": None}],
        }
        for name, column in zip(inputs.observables, inputs.blue.design.T, strict=True)
    ]
    if modifiers:
        # A sample of their own, as a sample's factors would multiply the shifts.
        name = "shifts"
        while name in inputs.observables:
            name += "_"
        shifts = [_modifier(inputs, source, share) for source in modifiers]
        samples.append({"name": name, "data": [0.0] * len(inputs.names), "modifiers": shifts})
    return {
        "version": EXTENDED_VERSION,
        "channels": [{"name": channel, "samples": samples}],
        "observations": [{"name": channel, "data": inputs.values.tolist()}],
        "measurements": [{"name": measurement, "config": {"poi": poi, "parameters": _settings(inputs)}}],
        "gvm": {
            "terms": [{**term, "parameters": list(term["parameters"])} for term in listed(terms)],
            "gaussian_channels": [
                {"name": channel, "covariance": gaussian.tolist(), "labels": list(inputs.names)}
                | (_origins(inputs, modifiers) if all_modifiers else {})
            ],
        },
    }


def _origins(inputs: Inputs, modifiers: Collection[str]) -> dict[str, Any]:
    """What a breakdown needs: which modifiers are statistical, and what is systematic in the covariance."""
    parts = {}
    for name, source in inputs.sources.items():
        part = source.parts.leftover if name in modifiers else source.covariance
        if name not in inputs.statistical and np.abs(part).max() > _LOAN * source.covariance.max():
            parts[name] = part.tolist()
    statistical = [name for name in modifiers if name in inputs.statistical]
    return {key: value for key, value in {"parts": parts, "statistical": statistical}.items() if value}


def listed(terms: Terms) -> list[dict[str, Any]]:
    return [term for each in terms.values() for term in each]


def _modifier(inputs: Inputs, name: str, share: float) -> Json:
    source = inputs.sources[name]
    responses = source.parts.responses * math.sqrt(share)
    return {
        "name": name,
        "type": "linearsys",
        "data": {"responses": responses.tolist(), "labels": source.labels},
    }


def _settings(inputs: Inputs) -> list[Json]:
    """Start at BLUE, within bounds that are never reached, in the data's own unit."""
    blue = inputs.blue
    reaches = _BOUND_WIDTHS * blue.errors * (1 + math.sqrt(blue.chi_square))
    return [
        {"name": name, "inits": [value], "bounds": [[value - reach, value + reach]]}
        for name, value, reach in zip(
            inputs.observables, blue.estimate.tolist(), reaches.tolist(), strict=True
        )
    ]


def _split(inputs: Inputs, terms: Terms, all_modifiers: bool) -> tuple[list[str], Array, float]:
    """T = share · U + W: the sources in U, the positive definite W, and the share."""
    attempts = [[name for name in terms if terms[name]]]
    if all_modifiers:
        every = [name for name, source in inputs.sources.items() if source.parts.rank]
        attempts = [
            every,
            [name for name in every if terms[name] or not inputs.sources[name].is_uncorrelated],
        ]
    blue = inputs.blue
    for modifiers in attempts:
        gaussian = gaussian_part(inputs.sources.values(), set(modifiers), len(inputs.names))
        if usable := with_loan(gaussian, blue.total, blue.whitener):
            return modifiers, *usable
    raise indefinite_gaussian_part(
        inputs, weakest_direction(gaussian, blue.whitener), all_modifiers=all_modifiers
    )


def gaussian_part(sources: Iterable[Source], modifiers: Collection[str], size: int) -> Array:
    """W, summed from its parts: as T − U it would be rounding noise where it is small."""
    gaussian = np.zeros((size, size))
    for source in sources:
        gaussian += source.parts.leftover if source.name in modifiers else source.covariance
    return (gaussian + gaussian.T) / 2


def with_loan(gaussian: Array, total: Array, whitener: Array) -> tuple[Array, float] | None:
    """A positive definite W, and the share of U that the modifiers keep. None if W is indefinite."""
    # Measured against the total, so that units play no part.
    least_share = np.linalg.eigvalsh(whitener @ gaussian @ whitener.T)[0]
    if least_share >= _LOAN:
        return gaussian, 1.0
    if least_share > -_LOAN / 2:
        return gaussian + _LOAN * (total - gaussian), 1 - _LOAN
    return None


def weakest_direction(gaussian: Array, whitener: Array) -> Array:
    """The combination of measurements in which W has the least share of the total."""
    return whitener.T @ np.linalg.eigh(whitener @ gaussian @ whitener.T)[1][:, 0]


def indefinite_gaussian_part(inputs: Inputs, direction: Array, *, all_modifiers: bool) -> InputError:
    """The refusal, which names the sources that make W negative along a direction."""
    blamed = indefinite_sources(inputs.sources.values(), direction)
    way_out = "leave the sources without epsilon summed" if all_modifiers else "give epsilon to fewer sources"
    return InputError(
        f"the correlations of {blamed} are indefinite, and what stays in the Gaussian covariance is too "
        f"small to hold their negative parts. Correct those correlations, or {way_out}."
    )
