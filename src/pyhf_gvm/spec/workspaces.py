"""From a workspace file to a model and its data."""

import logging
from collections.abc import Iterable
from typing import Any

from pyhf_gvm.errors import naming
from pyhf_gvm.files.documents import read_document
from pyhf_gvm.files.reading import FilePath, display_name
from pyhf_gvm.spec.compiled import compile_model
from pyhf_gvm.spec.data_vectors import ModelAndData, data_of
from pyhf_gvm.spec.hs3.document import is_hs3
from pyhf_gvm.spec.measurements import measurement_index
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.patches import Patch, apply_patches
from pyhf_gvm.spec.structure import Spec, pois_in, written_pois
from pyhf_gvm.spec.validation import validate_workspace

log = logging.getLogger(__name__)


def read_workspace(path: FilePath, analysis: str | None = None) -> Spec:
    """The validated workspace in a file, or on standard input for "-"."""
    with naming(display_name(path)):
        return workspace_in(read_document(path, check_overflow=False), analysis)


def workspace_in(document: Any, analysis: str | None = None) -> Spec:
    """The validated workspace. Of an HS3 file, that is one `analysis`."""
    if is_hs3(document):
        from pyhf_gvm.spec.hs3.reading import from_hs3

        return from_hs3(document, analysis)
    validate_workspace(document)
    return document


def model_spec(
    spec: Json, measurement: str | int | None = None, patches: Iterable[Patch] = ()
) -> tuple[Spec, str | list[str]]:
    """One measurement of a validated workspace as `{"channels", "parameters", "gvm"}`, and its POI."""
    spec = apply_patches(spec, patches, measurement)
    chosen = spec["measurements"][measurement_index(spec, measurement)]
    if measurement is None and len(spec["measurements"]) > 1:
        log.warning('The workspace has several measurements. Using the first, "%s".', chosen["name"])
    block = {"gvm": spec["gvm"]} if spec.get("gvm") else {}
    config = chosen["config"]
    pois = written_pois(pois_in(spec, config))
    return {"channels": spec["channels"], "parameters": config["parameters"], **block}, pois


def compile_workspace(
    spec: Json, measurement: str | int | None = None, poi: str | None = None
) -> ModelAndData:
    """The model of a validated workspace, and its whole data vector. `poi` overrides the measurement's."""
    chosen, own_poi = model_spec(spec, measurement)
    model = compile_model(chosen, poi_name=own_poi if poi is None else poi, may_lack_poi=poi is None)
    return ModelAndData(model, data_of(spec, model))
