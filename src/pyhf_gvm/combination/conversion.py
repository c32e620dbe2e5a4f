"""A combination as a workspace: one Gaussian channel, with sources as additive modifiers."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.combination.inputs import Inputs, indefinite_sources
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
            ],
        },
    }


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
    whitener = inputs.blue.whitener
    for modifiers in attempts:
        gaussian = _gaussian_part(inputs, set(modifiers))
        # Measured against the total, so that units play no part.
        shares, directions = np.linalg.eigh(whitener @ gaussian @ whitener.T)
        if shares[0] >= _LOAN:
            return modifiers, gaussian, 1.0
        if shares[0] > -_LOAN / 2:
            return modifiers, gaussian + _LOAN * (inputs.blue.total - gaussian), 1 - _LOAN
    blamed = indefinite_sources(inputs.sources.values(), whitener.T @ directions[:, 0])
    way_out = "leave the sources without epsilon summed" if all_modifiers else "give epsilon to fewer sources"
    raise InputError(
        f"the correlations of {blamed} are indefinite, and what stays in the Gaussian covariance is too "
        f"small to hold their negative parts. Correct those correlations, or {way_out}."
    )


def _gaussian_part(inputs: Inputs, modifiers: Collection[str]) -> Array:
    """Summed from its parts: as T − U it would be rounding noise where it is small."""
    gaussian = sum(
        source.parts.leftover if name in modifiers else source.covariance
        for name, source in inputs.sources.items()
    )
    return (gaussian + np.transpose(gaussian)) / 2
