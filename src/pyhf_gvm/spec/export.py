"""Write an extended workspace as plain pyhf, where the likelihood stays exactly the same."""

import numpy as np

from pyhf_gvm.errors import InputError
from pyhf_gvm.numerics.terms import Term
from pyhf_gvm.spec.parameters import Json, Parameters, parameters_of
from pyhf_gvm.spec.structure import (
    Spec,
    gaussian_channels,
    parameters_in,
    stored_terms,
    with_block,
    with_modifiers,
)
from pyhf_gvm.spec.terms import resolve_terms
from pyhf_gvm.spec.validation import require_unique, some_of

# A linearsys is unbounded. pyhf would stop a histosys at ±5, and JSON cannot hold infinity.
WIDE_BOUNDS = (-100.0, 100.0)


def plain_workspace(spec: Json) -> Spec:
    """Each linearsys component becomes a symmetric histosys, which pyhf interpolates linearly."""
    parameters = parameters_in(spec)
    configs = [each["config"]["parameters"] for each in spec["measurements"]]
    # Which components count depends on what each measurement fixes.
    terms = {
        (term.name, *term.indices): term
        for config in configs
        for term in resolve_terms(stored_terms(spec), parameters_of(spec["channels"], config))
        if term.epsilon or term.correlation is not None
    }.values()
    if losses := _losses(spec, parameters, list(terms)):
        raise InputError(f"plain pyhf cannot express this workspace. It would lose {'; '.join(losses)}.")
    linear = [each for each in parameters.sets.values() if each.kind == "linearsys"]
    require_unique("parameters", [*parameters.sets, *(label for each in linear for label in each.labels)])
    plain = with_modifiers(spec, lambda _, sample: _plain_modifiers(sample, parameters, list(terms)))
    plain["measurements"] = [
        {**each, "config": {**each["config"], "parameters": _plain_configs(spec, config)}}
        for each, config in zip(spec["measurements"], configs, strict=True)
    ]
    return with_block(plain, terms=[])


def _losses(spec: Json, parameters: Parameters, terms: list[Term]) -> list[str]:
    measurements = [each["config"] for each in spec["measurements"]]
    special = {name for m in measurements for name in (m["poi"], *(c["name"] for c in m["parameters"]))}

    def can_be_decorrelated(index: int) -> bool:
        owner = parameters.owners[index]
        return owner.kind == "linearsys" and special.isdisjoint((owner.name, parameters.labels[index]))

    lost = {
        "the errors on the errors of": [term.name for term in terms if term.epsilon],
        "the correlation in": [
            term.name
            for term in terms
            if term.correlation is not None and not all(map(can_be_decorrelated, term.indices))
        ],
        "the Gaussian likelihood of channel": [each["name"] for each in gaussian_channels(spec)],
        'the lumi parameter, which pyhf allows only as "lumi",': [
            name for name, each in parameters.sets.items() if each.kind == "lumi" and name != "lumi"
        ],
    }
    return [f"{what} {some_of(list(dict.fromkeys(names)))}" for what, names in lost.items() if names]


def _plain_modifiers(sample: Json, parameters: Parameters, correlated: list[Term]) -> list[Json]:
    nominal = np.array(sample["data"], dtype=float)
    responses = {
        index: np.array(row, dtype=float)
        for modifier in sample["modifiers"]
        if modifier["type"] == "linearsys"
        for index, row in zip(
            parameters.indices(modifier["name"]), modifier["data"]["responses"], strict=True
        )
    }
    for term in correlated:
        if term.correlation is not None and not responses.keys().isdisjoint(term.indices):
            # θ = L z with independent z, so the responses to z are Lᵀ times those to θ.
            own = np.array([responses.get(index, np.zeros_like(nominal)) for index in term.indices])
            responses.update(zip(term.indices, np.linalg.cholesky(term.correlation).T @ own, strict=True))
    return [modifier for modifier in sample["modifiers"] if modifier["type"] != "linearsys"] + [
        {
            "name": parameters.labels[index],
            "type": "histosys",
            "data": {"hi_data": (nominal + row).tolist(), "lo_data": (nominal - row).tolist()},
        }
        for index, row in responses.items()
    ]


def _plain_configs(spec: Json, configs: list[Json]) -> list[Json]:
    linear = {
        n: each
        for n, each in parameters_of(spec["channels"], configs).sets.items()
        if each.kind == "linearsys"
    }
    written = {config["name"]: config for config in configs}
    plain = [config for config in configs if config["name"] not in linear]
    for name, each in linear.items():
        for place, label in enumerate(each.labels):
            own = {key: [v[place]] if isinstance(v, list) else v for key, v in written.get(name, {}).items()}
            plain.append({"bounds": [list(WIDE_BOUNDS)], **own, "name": label})
    return plain
