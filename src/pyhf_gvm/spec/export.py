"""Write an extended workspace as plain pyhf, where the likelihood stays exactly the same."""

from collections.abc import Mapping, Sequence

from pyhf_gvm.errors import InputError, some_of
from pyhf_gvm.likelihood.terms import Term
from pyhf_gvm.spec.binning import masked_in
from pyhf_gvm.spec.modifiers import MODIFIERS, Correlation
from pyhf_gvm.spec.parameters import Json, Parameters, ParameterSet, parameters_of
from pyhf_gvm.spec.stored_terms import resolve_terms
from pyhf_gvm.spec.structure import (
    Spec,
    first_poi,
    gaussian_channels,
    has_own_interpolation,
    modifiers_in,
    parameters_in,
    partly_fixed,
    pois_in,
    stored_terms,
    with_block,
    with_modifiers,
    with_own_constraint,
)
from pyhf_gvm.spec.validation import require_unique


def plain_workspace(spec: Json) -> Spec:
    """Modifiers of types that pyhf lacks are replaced by its own."""
    parameters = parameters_in(spec)
    configs = [each["config"]["parameters"] for each in spec["measurements"]]
    # Which components count depends on what each measurement fixes.
    terms = {
        (term.name, *term.indices): term
        for config in configs
        for term in resolve_terms(stored_terms(spec), parameters_of(spec["channels"], config))
        if term.epsilon or term.correlation is not None
    }.values()
    require_no_loss("plain pyhf", _losses(spec, parameters, list(terms)))
    replaced = {name: each for name, each in parameters.sets.items() if not MODIFIERS[each.kind].is_in_pyhf}
    new_names = [label for each in replaced.values() for label in each.labels]
    require_unique("parameters", [*(name for name in parameters.sets if name not in replaced), *new_names])
    correlations = [
        Correlation(term.indices.tolist(), term.correlation) for term in terms if term.correlation is not None
    ]
    plain = with_modifiers(spec, lambda _, sample: _plain_modifiers(sample, parameters, correlations))
    plain["measurements"] = [
        {
            **each,
            "config": {"poi": first_poi(spec, place), "parameters": _plain_configs(replaced, configs[place])},
        }
        for place, each in enumerate(spec["measurements"])
    ]
    return with_block(plain, terms=[], asimov=False)


def _losses(spec: Json, parameters: Parameters, terms: list[Term]) -> dict[str, list[str]]:
    measurements = [each["config"] for each in spec["measurements"]]
    special = {
        name for m in measurements for name in (*pois_in(spec, m), *(c["name"] for c in m["parameters"]))
    }

    def can_be_decorrelated(index: int) -> bool:
        owner = parameters.owners[index]
        is_named_elsewhere = owner.name in special or parameters.labels[index] in special
        return MODIFIERS[owner.kind].holds_a_covariance and not is_named_elsewhere

    lost = {
        "the errors on the errors of": [term.name for term in terms if term.epsilon],
        "the correlation in": [
            term.name
            for term in terms
            if term.correlation is not None and not all(map(can_be_decorrelated, term.indices))
        ],
        "the Gaussian likelihood of channel": [each["name"] for each in gaussian_channels(spec)],
        "the formula": [m["name"] for m in modifiers_in(spec) if MODIFIERS[m["type"]].effect == "formula"],
        "the constraint of": with_own_constraint(spec),
        "the interpolation of": [m["name"] for m in modifiers_in(spec) if has_own_interpolation(m)],
        "the mask on": masked_in(spec),
        "which components are fixed in": partly_fixed(spec),
    }
    for name, each in parameters.sets.items():
        if loss := MODIFIERS[each.kind].export_loss(name):
            lost.setdefault(loss, []).append(name)
    return lost


def require_no_loss(format_name: str, lost: Mapping[str, Sequence[str]]) -> None:
    """`lost` has the names of what an export would drop, under the words to put before them."""
    if losses := [f"{what} {some_of(list(dict.fromkeys(names)))}" for what, names in lost.items() if names]:
        raise InputError(f"{format_name} cannot express this workspace. It would lose {'; '.join(losses)}.")


def _plain_modifiers(sample: Json, parameters: Parameters, correlations: list[Correlation]) -> list[Json]:
    plain = [MODIFIERS[m["type"]].for_pyhf(m) for m in sample["modifiers"] if MODIFIERS[m["type"]].is_in_pyhf]
    for modifier_type in MODIFIERS.values():
        if not modifier_type.is_in_pyhf and any(m["type"] == modifier_type.name for m in sample["modifiers"]):
            plain += modifier_type.exported(sample, parameters, correlations)
    return plain


def _plain_configs(replaced: dict[str, ParameterSet], configs: list[Json]) -> list[Json]:
    written = {config["name"]: config for config in configs}
    plain = [config for config in configs if config["name"] not in replaced]
    for name, each in replaced.items():
        plain += MODIFIERS[each.kind].exported_settings(each, written.get(name, {}))
    return plain
