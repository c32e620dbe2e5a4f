"""From one analysis of an HS3 file to a workspace."""

import logging
from typing import Any

import numpy as np

from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.spec.binning import channel_slices
from pyhf_gvm.spec.compiled import compile_model
from pyhf_gvm.spec.hs3.channels import Channels
from pyhf_gvm.spec.hs3.document import OUR_SECTION, Document, is_asimov_name, named
from pyhf_gvm.spec.hs3.expressions import Functions
from pyhf_gvm.spec.hs3.parameters import Settled
from pyhf_gvm.spec.names import as_list
from pyhf_gvm.spec.operations import renamed
from pyhf_gvm.spec.parameter_sets import Json
from pyhf_gvm.spec.structure import Spec, names_in, samples_in, with_block, written_pois
from pyhf_gvm.spec.validation import check_channels, check_workspace

log = logging.getLogger(__name__)

_CHANNEL = "histfactory_dist"


def from_hs3(content: Json, analysis: str | None = None) -> Spec:
    """A valid workspace, with one measurement that is named after the analysis."""
    spec, _ = read_analysis(content, analysis)
    return _with_original_names(spec, content.get("misc", {}).get(OUR_SECTION, {}).get("names", {}))


def read_analysis(content: Json, analysis: str | None = None) -> tuple[Spec, dict[str, str]]:
    """The workspace under the file's own names, and its label for each of the file's parameters."""
    document = Document(content, analysis)
    functions = Functions(document.functions)
    found = Channels(document, functions)
    with_data, others = _parts(document)
    channels = [found.add(distribution) for distribution, _ in with_data]
    settled = Settled(document, functions, found, others)
    config = {"poi": written_pois(_pois(document, settled)), "parameters": settled.settings}
    spec = {"channels": channels, "measurements": [{"name": document.name, "config": config}]}
    if document.likelihood is None:
        counts = _expected_counts(channels, settled)
    else:
        counts = [_counts(named("data", name, document.data), each) for each, name in with_data]
    spec["observations"] = [
        {"name": c["name"], "data": data} for c, data in zip(channels, counts, strict=True)
    ]
    spec = with_block(spec, terms=settled.terms, asimov=all(is_asimov_name(name) for _, name in with_data))
    check_workspace(spec)
    return spec, settled.labels


def _parts(document: Document) -> tuple[list[tuple[Json, str]], dict[str, float | None]]:
    """Each channel with the name of its data; and the other distributions, with any datum given in line."""
    if (likelihood := document.likelihood) is None:
        pairs = [(name, "") for name, each in document.distributions.items() if each["type"] == _CHANNEL]
        unpaired = []
    elif len(likelihood["distributions"]) != len(likelihood["data"]):
        raise InputError(
            f'likelihood "{likelihood["name"]}" must have one entry in "data" for each distribution.'
        )
    else:
        pairs = list(zip(likelihood["distributions"], likelihood["data"], strict=True))
        unpaired = [
            *likelihood.get("aux_distributions", ()),
            *document.analysis.get("aux_likelihood_terms", ()),
        ]
    with_data = []
    others: dict[str, float | None] = dict.fromkeys(unpaired)
    for name, data in pairs:
        factors = _factors(document, name)
        channels = [each for each in factors if each["type"] == _CHANNEL]
        if not isinstance(data, str):
            if channels:
                raise InputError(f'distribution "{name}" has the number {data} as its data. Name a dataset.')
            others[name] = float(data)
            continue
        if len(channels) != 1:
            kinds = ", ".join(dict.fromkeys(each["type"] for each in factors))
            raise InputError(
                f'distribution "{name}" holds {kinds or "nothing"}, but only a binned model is supported: '
                f"one {_CHANNEL} for each dataset."
            )
        with_data.append((channels[0], data))
        others = dict.fromkeys(each["name"] for each in factors if each["type"] != _CHANNEL) | others
    if not with_data:
        raise InputError(f"there is no {_CHANNEL}, and only such binned models are supported.")
    return with_data, others


def _factors(document: Document, name: str) -> list[Json]:
    """The distribution, or those that it is a product of."""
    found = []
    waiting = [name]
    seen = set()
    while waiting:
        if (name := str(waiting.pop(0))) not in seen:
            seen.add(name)
            distribution = named("distribution", name, document.distributions)
            if distribution["type"] == "product_dist" and isinstance(distribution.get("factors"), list):
                waiting += distribution["factors"]
            else:
                found.append(distribution)
    return found


def _pois(document: Document, settled: Settled) -> list[str]:
    """One that no sample uses stays listed, as in a background-only workspace."""
    analysis = document.analysis
    names = as_list(analysis.get("parameters_of_interest", analysis.get("parameter_of_interest", [])))
    return [settled.labels.get(name, name) for name in names]


def _counts(data: Json, channel: Json) -> list[float]:
    with naming(f'data "{data["name"]}"'):
        if data["type"] == "binned" and "contents" in data:
            return data["contents"]
        if data["type"] != "unbinned" or "entries" not in data:
            raise InputError('they must be "binned" with "contents", or "unbinned" with "entries".')
        return _histogram(data, channel.get("axes", ()))


def _histogram(data: Json, axes: Any) -> list[float]:
    """ROOT often keeps binned data as weighted entries at the centres of the bins."""
    columns = [axis["name"] for axis in data.get("axes", ())]
    entries = data["entries"]
    weights = data.get("weights", [1.0] * len(entries))
    if len(weights) != len(entries) or any(len(entry) != len(columns) for entry in entries):
        raise InputError("each entry needs one weight, and one value for each axis.")
    if not axes or any(
        a["name"] not in columns or not ("edges" in a or {"min", "max", "nbins"} <= a.keys()) for a in axes
    ):
        raise InputError("they are unbinned, so their distribution must give the bins of each of their axes.")
    edges = [
        np.array(a.get("edges") or np.linspace(a["min"], a["max"], int(a["nbins"]) + 1), float) for a in axes
    ]
    points = np.array(entries, float).reshape(-1, len(columns))[:, [columns.index(a["name"]) for a in axes]]
    if any((np.diff(each) <= 0).any() for each in edges):
        raise InputError("the edges of their distribution's bins must rise.")
    if any(((x < each[0]) | (x > each[-1])).any() for x, each in zip(points.T, edges, strict=True)):
        raise InputError("an entry lies outside the bins of their distribution.")
    return np.histogramdd(points, edges, weights=weights)[0].ravel().tolist()


def _expected_counts(channels: list[Spec], settled: Settled) -> list[list[float]]:
    check_channels({"channels": channels})
    model = compile_model({"channels": channels, "parameters": settled.settings}, poi_name=None)
    yields = model.expected(model.init)
    own = channel_slices(model.channel_sizes)
    log.warning("The file has no likelihood, and so no data. The yields that it expects stand in for them.")
    return [yields[own[channel["name"]]].tolist() for channel in channels]


def _with_original_names(spec: Spec, names: Json) -> Spec:
    """Those that our writer had to change for ROOT."""
    if not names:
        return spec
    present = {
        "modifiers": names_in(spec),
        "samples": [each["name"] for each in samples_in(spec)],
        "channels": [each["name"] for each in spec["channels"]],
        "measurements": [each["name"] for each in spec["measurements"]],
        "terms": [each["name"] for each in spec.get("gvm", {}).get("terms", ())],
    }
    return renamed(spec, **{kind: {n: names[n] for n in own if n in names} for kind, own in present.items()})
