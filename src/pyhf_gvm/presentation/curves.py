"""The scans that are made only to be drawn."""

from typing import Any

import numpy as np

from pyhf_gvm import infer
from pyhf_gvm.results.estimates import Array
from pyhf_gvm.results.hypotheses import ClsScan, Limit
from pyhf_gvm.spec.compiled import CompiledModel

CURVE_POINTS = 81


def scan_past_limit(limit: Limit, data: Array, model: CompiledModel, **how: Any) -> ClsScan:
    """CLs from 0 to a little past the largest of the six limits."""
    end = 1.15 * max(filter(np.isfinite, [limit.observed, *limit.expected]))
    return infer.cls_scan(np.linspace(0, end, CURVE_POINTS), data, model, **how)
