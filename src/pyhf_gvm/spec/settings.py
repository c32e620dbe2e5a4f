"""Errors-on-errors settings in a file of their own, so that published workspaces stay untouched."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pyhf_gvm.errors import naming
from pyhf_gvm.files.documents import read_document
from pyhf_gvm.files.labels import numeric_order
from pyhf_gvm.files.matrices import read_labelled_matrix, read_matrix
from pyhf_gvm.files.reading import FilePath, display_name
from pyhf_gvm.spec.edits import read_epsilon, with_correlation, with_covariance, with_epsilon
from pyhf_gvm.spec.parameter_edits import with_mask, with_parameters
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.structure import Spec, plain_copy
from pyhf_gvm.spec.validation import require_unique, validate_document

PARAMETER_EDITS = ("free", "bounds", "set", "fix")


def read_settings(path: FilePath, on_matrix_file: Callable[[Path], None] = lambda _: None) -> Spec:
    """The checked settings, with the matrices that they name read in. `on_matrix_file` is told of each."""
    with naming(display_name(path)):
        settings = read_document(path)
        _validate(settings)
        folder = Path(path).parent
        for entry in settings.get("covariances", []):
            if isinstance(entry["covariance"], str):
                file = folder / entry["covariance"]
                on_matrix_file(file)
                entry.update(read_covariance(file, entry.get("labels")))
        for entry in settings.get("correlations", []):
            if isinstance(entry["correlation"], str):
                file = folder / entry["correlation"]
                on_matrix_file(file)
                entry["correlation"] = read_matrix(file, entry["parameters"]).tolist()
    return settings


def read_covariance(path: FilePath, labels: Sequence[str] | None = None) -> Spec:
    """A file's "covariance" and its "labels", if any: the given ones in their order, or else its own."""
    found = read_labelled_matrix(path, labels)
    with naming(display_name(path)):
        matrix = found.ordered(labels)
    # Bin numbers and bin edges give an order, not names.
    if labels is None and found.labels and numeric_order(found.labels) is None:
        labels = found.labels
    return {"covariance": matrix.tolist()} | ({"labels": list(labels)} if labels else {})


def apply_settings(spec: Json, settings: Json) -> Spec:
    """Covariances, then correlations, then the "epsilon" table, the mask and the parameters.

    An entry's own ε wins over the table.
    """
    settings = plain_copy(settings)
    _validate(settings)
    covariances = settings.get("covariances", [])
    correlations = settings.get("correlations", [])
    for entry in covariances:
        spec = with_covariance(spec, **entry)
    for entry in correlations:
        spec = with_correlation(spec, **entry)
    table = settings.get("epsilon", {})
    own = {entry["name"]: entry["epsilon"] for entry in (*covariances, *correlations) if "epsilon" in entry}
    spec = with_epsilon(with_epsilon(spec, table), own if table else {})
    spec = with_mask(spec, settings["mask"]) if "mask" in settings else spec
    return with_parameters(spec, **{key: settings[key] for key in PARAMETER_EDITS if key in settings})


def _validate(settings: Any) -> None:
    validate_document(settings, "settings")
    require_unique("correlations", (entry["name"] for entry in settings.get("correlations", [])))
    for pattern, choice in settings.get("epsilon", {}).items():
        with naming(f'"{pattern}"'):
            read_epsilon(choice)
