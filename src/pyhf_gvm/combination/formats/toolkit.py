"""Translate the YAML format of gvm-combinations, the method's authors' toolkit, into ours."""

from pathlib import PurePath
from typing import Any

from pyhf_gvm.errors import InputError
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.validation import validate_document

_CORRELATIONS = {"diagonal": 0, "ones": 1}


def is_toolkit_format(document: Any) -> bool:
    return isinstance(document, dict) and not document.keys().isdisjoint({"global", "syst"})


def from_toolkit(document: Json) -> dict[str, Any]:
    """The same combination in our format. Matrices stay as file names."""
    validate_document(document, "combination-toolkit")
    header = document["global"]
    entries = document["data"]["measurements"]
    systematics = document["syst"]
    for key, listed, what in (("n_meas", entries, "measurements"), ("n_syst", systematics, "systematics")):
        if header.get(key, len(listed)) != len(listed):
            raise InputError(f"global.{key} is {header[key]}, but {len(listed)} {what} are listed.")
    folder = PurePath(header.get("matrix_dir") or header.get("corr_dir") or "")
    taken = {systematic["name"] for systematic in systematics}
    statistical = {
        "name": "stat_error" if "stat" in taken else "stat",
        "statistical": True,
        "independent": False,
    }
    return {
        **({"name": header["name"]} if header.get("name") else {}),
        "measurements": [{"name": entry["label"], "value": entry["central"]} for entry in entries],
        "sources": [
            statistical | _statistical_errors(document["data"], folder),
            *(_source(systematic, folder) for systematic in systematics),
        ],
    }


def _statistical_errors(data: Json, folder: PurePath) -> dict[str, Any]:
    if data.get("stat_cov_path"):
        return {"covariance": str(folder / data["stat_cov_path"])}
    for entry in data["measurements"]:
        if "stat_error" not in entry:
            raise InputError(
                f'measurement "{entry["label"]}" has no stat_error. Give one (0 for none), or stat_cov_path.'
            )
    return {"shifts": [entry["stat_error"] for entry in data["measurements"]]}


def _source(systematic: Json, folder: PurePath) -> dict[str, Any]:
    correlation = systematic["shift"]["correlation"]
    source = {
        "name": systematic["name"],
        "shifts": systematic["shift"]["value"],
        "correlation": _CORRELATIONS.get(correlation.strip().lower(), str(folder / correlation)),
    }
    error_on_error = systematic.get("error-on-error", {})
    if epsilon := error_on_error.get("value", 0):
        source["epsilon"] = epsilon[0] if isinstance(epsilon, list) and len(epsilon) == 1 else epsilon
    return source if error_on_error.get("type") == "independent" else source | {"independent": False}
