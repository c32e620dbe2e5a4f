"""What the tests of workspaces and models share."""

import json
import zlib
from pathlib import Path

import numpy as np

DATA = Path(__file__).parent / "data"
EXAMPLE = Path(__file__).parents[1] / "examples" / "workspace.json"


def example():
    return json.loads(EXAMPLE.read_text())


def hard(name):
    return json.loads((DATA / "hard_workspaces" / f"{name}.json").read_text())


def point(model, names=None):
    """A point near the start that depends only on each parameter's label, or on `names(label)`."""
    keys = [names(label) if names else label for label in model.config.par_names]
    offsets = np.array([zlib.crc32(key.encode()) / 2**32 - 0.4 for key in keys])
    start = np.array(model.config.suggested_init())
    return np.where(start > 0.5, 1 + 0.1 * offsets, 2 * offsets)


def twice_nll(workspace, names=None, **options):
    """From `logpdf`, at `point`."""
    model = workspace.model(**options)
    return -2 * float(model.logpdf(point(model, names), workspace.data(model))[0])


def terms_of(spec):
    return {term["name"]: term for term in spec.get("gvm", {}).get("terms", [])}
