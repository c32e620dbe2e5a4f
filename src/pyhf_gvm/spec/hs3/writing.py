"""Write one measurement of a workspace as HS3, in the form that ROOT imports."""

import logging

from pyhf_gvm.errors import some_of
from pyhf_gvm.spec.binning import masked_in
from pyhf_gvm.spec.compiled import CompiledModel, compile_model
from pyhf_gvm.spec.export import require_no_loss
from pyhf_gvm.spec.hs3.document import OUR_SECTION
from pyhf_gvm.spec.hs3.written_channels import WrittenChannels
from pyhf_gvm.spec.hs3.written_parameters import WrittenParameters
from pyhf_gvm.spec.measurements import measurement_index
from pyhf_gvm.spec.parameter_sets import Json
from pyhf_gvm.spec.structure import (
    Spec,
    gaussian_channels,
    is_asimov,
    observations_in,
    pois_in,
)

log = logging.getLogger(__name__)


def to_hs3(spec: Json, measurement: str | int | None = None, *, for_root: bool = True) -> Spec:
    """The same likelihood, or an error that says what would be lost."""
    chosen = spec["measurements"][measurement_index(spec, measurement)]
    if measurement is None and len(spec["measurements"]) > 1:
        log.warning('The workspace has several measurements. Writing the first, "%s".', chosen["name"])
    model = compile_model({**spec, "parameters": chosen["config"]["parameters"]}, poi_name=None)
    has_epsilon = any(term.epsilon for term in model.terms)
    lost = {
        "the Gaussian likelihood of channel": [each["name"] for each in gaussian_channels(spec)],
        "the mask on": masked_in(spec),
        "the Asimov data's v for": [term.name for term in model.terms if term.epsilon and is_asimov(spec)],
    }
    require_no_loss("HS3", lost)
    document = _document(model, spec, chosen, for_root)
    if clipped := _negative_samples(document):
        log.warning(
            "ROOT stops a sample with a histosys at 0, though HS3 does not. Within 1σ that changes %s.",
            some_of(clipped),
        )
    if has_epsilon:
        log.warning(
            "ROOT will have this likelihood, but not our calibration or toys of v. Its intervals "
            'will be those of bartlett="none", which are too narrow.'
        )
    return document


def _document(model: CompiledModel, spec: Json, measurement: Json, for_root: bool) -> Spec:
    parameters = WrittenParameters(model)
    observed = observations_in(spec)
    names = parameters.names
    channels = list(map(WrittenChannels(model, parameters).channel, spec["channels"]))
    prefix = "asimovData" if is_asimov(spec) else "obsData"
    data = [
        {
            "name": written["name"].replace("model", prefix, 1),
            "type": "binned",
            "axes": written["axes"],
            "contents": list(observed[own["name"]]),
        }
        for own, written in zip(spec["channels"], channels, strict=True)
    ]
    name = names.new(measurement["name"], measurement["name"])
    pois = [
        names.parameters[model.labels.index(poi)]
        for poi in pois_in(spec, measurement["config"])
        if poi in model.labels
    ]
    domains = parameters.domains(name, pois)
    likelihood = {
        "name": name,
        "distributions": [c["name"] for c in channels],
        "data": [d["name"] for d in data],
    }
    analysis = {
        "name": name,
        "likelihood": name,
        "parameters_of_interest": pois,
        "domains": [each["name"] for each in domains[1:]],
    }
    document = {
        "metadata": {"hs3_version": "0.2"},
        "analyses": [analysis],
        "likelihoods": [likelihood],
        # ROOT 6.34 must have met a constraint before the channel that uses it.
        "distributions": [*parameters.distributions.values(), *channels],
        "functions": list(parameters.functions.values()),
        "data": data,
        "domains": domains,
        "parameter_points": [{"name": "default_values", "parameters": parameters.values()}],
        "misc": {OUR_SECTION: {"names": names.originals}},
    }
    return _for_root(document, prefix, names.new(f"{name}_in_root")) if for_root else document


def _negative_samples(document: Json) -> list[str]:
    return [
        f"{channel['name'].removeprefix('model_')}/{sample['name']}"
        for channel in document["distributions"]
        for sample in channel.get("samples", ())
        if any(
            min(histogram["contents"]) < 0
            for modifier in sample["modifiers"]
            if modifier["type"] == "histosys"
            for histogram in (sample["data"], *modifier["data"].values())
        )
    ]


def _for_root(document: Spec, data: str, name: str) -> Spec:
    """With this, ROOT makes the simPdf, ModelConfig and combined data that HistFactory's users expect.

    RooStats' toys need the channels' category among the observables, which ROOT takes from the axes of a
    likelihood's data. So ROOT gets a copy of the analysis, with a constant term and empty data on such an
    axis. Those data are "combined" over the category, or ROOT would take the axis for a real variable.
    """
    (analysis,), (likelihood,) = document["analyses"], document["likelihoods"]
    channels = likelihood["distributions"]
    labels = [channel.removeprefix("model_") for channel in channels]
    category = {"index_cat": "channelCat", "indices": list(range(len(channels))), "labels": labels}
    axis = {"name": "channelCat", "min": 0.0, "max": float(len(channels)), "nbins": 0}
    constant, empty = f"{name}_constant", f"{name}_{labels[0]}"
    pairs = {"distributions": [*channels, constant], "data": [*likelihood["data"], empty]}
    additions = {
        "analyses": analysis | {"name": name, "likelihood": name},
        "likelihoods": {"name": name, **pairs},
        "distributions": {"name": constant, "type": "generic_dist", "expression": "1.0"},
        "data": {"name": empty, "type": "binned", "axes": [axis], "contents": []},
    }
    # ROOT generates code only for a likelihood that it knows to be binned. A channel's sum of samples has
    # the channel's own name, unless it has constraints.
    sums = [*channels, *(f"{label}_model" for label in labels)]
    internal = {
        "ModelConfigs": {name: {"mcName": "ModelConfig", "pdfName": "simPdf"}},
        "combined_datasets": {data: category, name: category | {"indices": [0], "labels": labels[:1]}},
        "combined_distributions": {"simPdf": {"distributions": channels, **category}},
        "attributes": {each: {"tags": ["BinnedLikelihood", "GenerateBinned"]} for each in sums},
    }
    misc = document["misc"] | {"ROOT_internal": internal}
    return document | {key: [*document[key], each] for key, each in additions.items()} | {"misc": misc}
