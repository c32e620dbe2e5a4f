"""What a workspace holds, for `pyhf-gvm inspect`."""

from typing import Any

from pyhf_gvm.errors import some_of
from pyhf_gvm.results.table import Table
from pyhf_gvm.spec.binning import masked_in
from pyhf_gvm.spec.groups import groups_in
from pyhf_gvm.spec.measurements import measurement_index
from pyhf_gvm.spec.parameters import Json, parameters_of
from pyhf_gvm.spec.structure import (
    bins_of,
    distinct_modifiers,
    gaussian_channels,
    is_asimov,
    samples_in,
    stored_terms,
)

_CONSTRAINTS = {None: "unconstrained", "normal": "constrained_by_normal", "poisson": "constrained_by_poisson"}


def summary_of(spec: Json, measurement: str | None = None) -> dict[str, Any]:
    """The keys of `pyhf inspect`, then ours."""
    chosen = spec["measurements"][measurement_index(spec, measurement)]
    parameters = parameters_of(spec["channels"], chosen["config"]["parameters"])
    modifiers = distinct_modifiers(spec)
    types: dict[str, list[str]] = {}
    for name, kind in modifiers:
        types.setdefault(name, []).append(kind)
    constraints = sorted([name, _CONSTRAINTS[each.constraint]] for name, each in parameters.sets.items())
    return {
        "samples": sorted({sample["name"] for sample in samples_in(spec)}),
        "channels": sorted(map(list, bins_of(spec).items())),
        "modifiers": dict(modifiers),
        "parameters": constraints,
        "systematics": [[name, constraint, types.get(name, ["formula"])] for name, constraint in constraints],
        "measurements": [
            [each["name"], each["config"]["poi"], [config["name"] for config in each["config"]["parameters"]]]
            for each in spec["measurements"]
        ],
        "measurement": chosen["name"],
        "version": spec["version"],
        "components": {name: each.size for name, each in parameters.sets.items()},
        "gaussian_channels": [each["name"] for each in gaussian_channels(spec)],
        "masked": masked_in(spec),
        "asimov": is_asimov(spec),
        "terms": [
            {
                "name": group.name,
                "parameters": stored["parameters"],
                "floating": sum(not parameters.is_fixed[index] for index in group.members),
                "correlation": group.correlation,
                "epsilon": group.epsilon,
                "independent": group.independent,
            }
            for stored, group in zip(stored_terms(spec), groups_in(spec, parameters), strict=True)
        ],
    }


def summary_tables(summary: Json) -> list[Table]:
    """The summary for people to read."""
    channels = [
        [name, bins, "Gaussian" if name in summary["gaussian_channels"] else "Poisson"]
        for name, bins in summary["channels"]
    ]
    parameters = [
        [name, summary["components"][name], constraint, ", ".join(types)]
        for name, constraint, types in summary["systematics"]
    ]
    measurements = [
        [
            name,
            poi if isinstance(poi, str) else ", ".join(poi),
            name == summary["measurement"],
            some_of(configured),
        ]
        for name, poi, configured in summary["measurements"]
    ]
    terms = [
        [
            term["name"],
            term["floating"],
            float(term["epsilon"]),
            "one each" if term["independent"] else "one",
            "matrix" if isinstance(term["correlation"], list) else f"{term['correlation']:g}",
            some_of(term["parameters"]),
        ]
        for term in summary["terms"]
    ]
    notes = [f"Masked: {', '.join(summary['masked'])}."] if summary["masked"] else []
    if summary["asimov"]:
        notes.append("The observations are Asimov data.")
    tables = [
        Table("Channels", ["channel", "bins", "likelihood"], channels, notes),
        Table("Samples", ["sample"], [[name] for name in summary["samples"]]),
        Table("Parameters", ["parameter", "components", "constraint", "modifiers"], parameters),
        Table("Terms", ["term", "floating", "ε", "scales", "correlation", "parameters"], terms),
        Table("Measurements", ["measurement", "POI", "in use", "configured"], measurements),
    ]
    return [table for table in tables if table.rows]
