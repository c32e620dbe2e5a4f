"""A combination as a workspace: one Gaussian channel, with sources as additive modifiers."""

import math
from collections.abc import Collection
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.combination.asymmetric import bending_sample
from pyhf_gvm.combination.inputs import Inputs, indefinite_sources
from pyhf_gvm.combination.linear_likelihood import in_short_channels
from pyhf_gvm.combination.scales import Terms, listed
from pyhf_gvm.combination.sources import Source, lone_variances, summed
from pyhf_gvm.errors import InputError
from pyhf_gvm.linalg.whitening import LowRankCovariance
from pyhf_gvm.spec.compiled import CompiledModel, compile_model
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.structure import EXTENDED_VERSION
from pyhf_gvm.spec.validation import require_known
from pyhf_gvm.spec.workspaces import model_spec

CHANNEL = "combination"
# The share of the modifiers' variance that a singular Gaussian covariance borrows.
_LOAN = 1e-8
_LARGEST_LOAN, _RESOLVED = 1e-3, 2e-13
"""More is borrowed if W's widths would be below this share of the values, where rounding starts to show."""
_CURVED_LOAN = 1e-4
"""The least with both asymmetric errors and ε, for restarts to reach the other minima."""
_BOUND_WIDTHS = 1e6


class _Split(NamedTuple):
    """T = share · U + W"""

    modifiers: list[str]
    """The sources in U."""
    gaussian: Array
    """W, which is positive definite; or only its diagonal, if the rest is 0."""
    share: float


def workspace_spec(
    inputs: Inputs,
    terms: Terms,
    dependent: Collection[str],
    *,
    all_modifiers: bool,
    poi: str | None,
    channel: str,
    measurement: str,
) -> dict[str, Any]:
    """The extended workspace, with arrays for lists. The `dependent` sources are to have one scale each."""
    poi = inputs.observables[0] if poi is None else poi
    require_known("observable", [poi], inputs.observables)
    split = _split(inputs, terms, all_modifiers)
    spec = _spec(inputs, terms, split, [name for name in dependent if not terms[name]], channel)
    spec["measurements"] = [{"name": measurement, "config": {"poi": poi, "parameters": _settings(inputs)}}]
    if all_modifiers:
        spec["gvm"]["gaussian_channels"][0] |= _origins(inputs, split.modifiers)
    return spec


def compiled_model(inputs: Inputs, terms: Terms, near: Inputs | None = None) -> CompiledModel:
    """That of the workspace. Starting values and bounds may come from inputs that are `near`, and solved."""
    split = _split(inputs, terms, False)
    poi = inputs.observables[0]
    spec = _spec(inputs, terms, split, (), CHANNEL)
    spec["measurements"] = [
        {"name": CHANNEL, "config": {"poi": poi, "parameters": _settings(near or inputs)}}
    ]
    arrangement = None
    design = None if inputs.is_curved else inputs.predictions.design
    if design is not None and (variances := _lone_variances(inputs, terms, split)) is not None:
        sources = [_after_loans(inputs.sources[name], split) for name in split.modifiers]
        arrangement = partial(in_short_channels, inputs.observables, design, sources, variances)
    return compile_model(model_spec(spec)[0], poi_name=poi, arrangement=arrangement)


def _lone_variances(inputs: Inputs, terms: Terms, split: _Split) -> Array | None:
    """W's diagonal, if that is all of it and it pays to treat each lone shift within its own bin."""
    if split.gaussian.ndim == 1:
        return split.gaussian
    with_lone = [name for name in split.modifiers if len(inputs.sources[name].lone)]
    has_own_scales = all(len(terms[name]) > 1 or terms[name][0].get("independent") for name in with_lone)
    is_diagonal = np.count_nonzero(split.gaussian) == len(split.gaussian)
    return split.gaussian.diagonal() if with_lone and has_own_scales and is_diagonal else None


def _spec(
    inputs: Inputs, terms: Terms, split: _Split, one_scale: Collection[str], channel: str
) -> dict[str, Any]:
    samples = _predicted_samples(inputs)
    sources = [_after_loans(inputs.sources[name], split) for name in split.modifiers]
    if sources:
        # A sample of their own, as a sample's factors would multiply the shifts.
        shifts = [_modifier(source, source.name in one_scale) for source in sources]
        name = _unused("shifts", inputs.observables)
        samples.append({"name": name, "data": [0.0] * len(inputs.names), "modifiers": shifts})
    for source in sources:
        if source.two_sides and source.is_curved and not source.is_histosys:
            name, odd = _unused(f"asymmetry of {source.name}", inputs.observables), source.sides.mean(axis=0)
            samples.append(bending_sample(name, source.name, source.responses, odd, source.two_sides))
    covariance = np.diag(split.gaussian) if split.gaussian.ndim == 1 else split.gaussian
    return {
        "version": EXTENDED_VERSION,
        "channels": [{"name": channel, "samples": samples}],
        "observations": [{"name": channel, "data": inputs.values}],
        "gvm": {
            "terms": listed(terms),
            "gaussian_channels": [{"name": channel, "covariance": covariance, "labels": inputs.names}],
        },
    }


def _after_loans(source: Source, split: _Split) -> Source:
    return source if split.share == 1 else source.scaled(np.full(len(source.variances), split.share**0.5))


def _unused(name: str, taken: Collection[str]) -> str:
    return _unused(name + "_", taken) if name in taken else name


def _predicted_samples(inputs: Inputs) -> list[Json]:
    if (design := inputs.predictions.design) is None:
        formula = {
            "name": "prediction",
            "type": "formula",
            "data": {"expression": [*inputs.predictions.formulas]},
        }
        return [{"name": "prediction", "data": [1.0] * len(inputs.names), "modifiers": [formula]}]
    return [
        {"name": name, "data": column, "modifiers": [{"name": name, "type": "normfactor", "data": None}]}
        for name, column in zip(inputs.observables, design.T, strict=True)
    ]


def _origins(inputs: Inputs, modifiers: Collection[str]) -> dict[str, Any]:
    """What a breakdown needs: which modifiers are statistical, and what is systematic in the covariance."""
    parts: dict[str, Array] = {}
    for name, source in inputs.sources.items():
        if name not in inputs.statistical and (name not in modifiers or source.parts.has_leftover):
            part = summed([source], modifiers)
            if np.abs(part).max() > _LOAN * source.variances.max():
                parts[name] = part
    statistical = [name for name in modifiers if name in inputs.statistical]
    return {key: value for key, value in {"parts": parts, "statistical": statistical}.items() if value}


def _modifier(source: Source, has_one_scale: bool) -> Json:
    if source.two_sides and source.is_histosys:
        (odd,), even = source.responses, source.two_sides.even
        return {
            "name": source.name,
            "type": "histosys",
            "data": {"hi_data": odd - even, "lo_data": -odd - even},
        }
    data: dict[str, Any] = {"responses": source.responses, "labels": source.labels}
    if source.block_count > 1 and not has_one_scale:
        data["blocks"] = np.unique(source.blocks, return_inverse=True)[1].tolist()
    return {"name": source.name, "type": "linearsys", "data": data}


def _settings(inputs: Inputs) -> list[Json]:
    """Start at BLUE, within bounds that are never reached, in the data's own unit."""
    if (start := inputs.predictions.start) is not None:
        point = start if inputs.point is None else inputs.point
        starts = zip(inputs.observables, point.tolist(), strict=True)
        return [{"name": name, "inits": [value]} for name, value in starts]
    blue = inputs.blue
    reaches = _BOUND_WIDTHS * blue.errors * (1 + math.sqrt(blue.chi_square))
    return [
        {"name": name, "inits": [value], "bounds": [[value - reach, value + reach]]}
        for name, value, reach in zip(
            inputs.observables, blue.estimate.tolist(), reaches.tolist(), strict=True
        )
    ]


def _loan(inputs: Inputs, terms: Terms) -> float:
    wanted = [_LOAN, (_RESOLVED * np.abs(inputs.values / inputs.total.widths).max()) ** 2]
    if inputs.is_curved:
        # Asymmetric errors bend the narrow valley that the loan leaves, and each measurement adds a bend.
        wanted += [_LOAN * len(inputs.names) ** 3, _CURVED_LOAN if listed(terms) else 0]
    return float(min(max(wanted), _LARGEST_LOAN))


def _split(inputs: Inputs, terms: Terms, all_modifiers: bool) -> _Split:
    sources, total = inputs.sources, inputs.total
    loan = _loan(inputs, terms)
    needed = [name for name, source in sources.items() if terms[name] or source.is_curved]
    correlated = [name for name, source in sources.items() if name in needed or source.parts.rank]
    if isinstance(total, LowRankCovariance):
        others = [source for name, source in sources.items() if name not in correlated]
        kept, own = (lone_variances(each, len(inputs.names)) for each in (others, sources.values()))
        if (kept >= loan * own).all():
            return _Split(correlated, kept, 1.0)
        return _Split(correlated, kept + loan * (own - kept), 1 - loan)
    if all_modifiers:
        # If W cannot hold the leftovers of every source, the uncorrelated ones without ε stay in it.
        attempts = [[name for name, source in sources.items() if source.rank], correlated]
    else:
        attempts = [needed]
    for modifiers in attempts:
        # Summed from its parts: as T − U it would be rounding noise where it is small.
        gaussian = summed(sources.values(), set(modifiers))
        if not modifiers:
            return _Split(modifiers, gaussian, 1.0)
        if usable := with_loan(gaussian, total.matrix, total.whitener, loan):
            return _Split(modifiers, *usable)
    raise indefinite_gaussian_part(
        inputs, weakest_direction(gaussian, total.whitener), all_modifiers=all_modifiers
    )


def with_loan(
    gaussian: Array, total: Array, whitener: Array, loan: float = _LOAN
) -> tuple[Array, float] | None:
    """A positive definite W, and the share of U that the modifiers keep. None if W is indefinite."""
    # Measured against the total, so that units play no part.
    least_share = np.linalg.eigvalsh(whitener @ gaussian @ whitener.T)[0]
    if least_share >= loan:
        return gaussian, 1.0
    if least_share > -_LOAN / 2:
        return gaussian + loan * (total - gaussian), 1 - loan
    return None


def weakest_direction(gaussian: Array, whitener: Array) -> Array:
    """The combination of measurements in which W has the least share of the total."""
    return whitener.T @ np.linalg.eigh(whitener @ gaussian @ whitener.T)[1][:, 0]


def indefinite_gaussian_part(inputs: Inputs, direction: Array, *, all_modifiers: bool) -> InputError:
    """The refusal, which names the sources that make W negative along a direction."""
    blamed = indefinite_sources(inputs.sources.values(), direction)
    way_out = "leave the sources without epsilon summed" if all_modifiers else "give epsilon to fewer sources"
    if inputs.is_curved:
        way_out += ", and treat asymmetric errors by PDG's rule with --shifts-at pdg"
    return InputError(
        f"the correlations of {blamed} are indefinite, and what stays in the Gaussian covariance is too "
        f"small to hold their negative parts. Correct those correlations, or {way_out}."
    )
