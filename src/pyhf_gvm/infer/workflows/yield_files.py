"""Yields as JSON, so that a later step of a pipeline can draw or publish them."""

from dataclasses import asdict
from typing import Any, NoReturn

import numpy as np

from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.results.yields import ChannelYields, Yields
from pyhf_gvm.spec.validation import require_one_per_bin, validate_document

_FORMAT = "pyhf-gvm-yields-1"
_ABOUT = ("is_prefit", "is_asimov", "propagation", "doubts")
_BY_BIN = ("total", "uncertainty", "observed", "masked", "observed_uncertainty")
_BY_SAMPLE = ("samples", "sample_uncertainties")


def yields_document(result: Yields, *, with_covariance: bool) -> dict[str, Any]:
    document = {"format": _FORMAT, "channels": {name: asdict(each) for name, each in result.channels.items()}}
    document |= {key: getattr(result, key) for key in _ABOUT}
    return document | ({"covariance": result.covariance} if with_covariance else {})


def yields_in(document: Any) -> Yields:
    """Check the content of a file of yields."""
    validate_document(document, "yields")
    channels = {}
    for name, stored in document["channels"].items():
        with naming(f'channel "{name}"'):
            channels[name] = _channel(stored)
    about = {key: document[key] for key in _ABOUT}
    return Yields(channels, find_covariance=_not_read, **about)


def _channel(stored: dict[str, Any]) -> ChannelYields:
    if (
        not stored["samples"].keys()
        == stored["sample_uncertainties"].keys()
        == stored["summed_sample_uncertainties"].keys()
    ):
        raise InputError("its samples and their uncertainties have different names.")
    lists = {key: stored[key] for key in (*_BY_BIN, "labels") if stored[key] is not None}
    for what, values in (*lists.items(), *(item for key in _BY_SAMPLE for item in stored[key].items())):
        require_one_per_bin(f'"{what}"', values, len(stored["total"]))
    arrays: dict[str, Any] = {
        key: np.array(lists[key], bool if key == "masked" else float) for key in _BY_BIN if key in lists
    }
    arrays |= {
        key: {name: np.array(values, float) for name, values in stored[key].items()} for key in _BY_SAMPLE
    }
    return ChannelYields(**stored | arrays)


def _not_read() -> NoReturn:
    raise InputError("the covariance is not read back from a file.")
