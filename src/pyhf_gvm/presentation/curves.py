"""The scans that are made only to be drawn."""

from typing import Any

from pyhf_gvm.arrays import Array
from pyhf_gvm.infer.profiling.setup import Procedure, set_up
from pyhf_gvm.infer.testing.upper_limits import scan_past
from pyhf_gvm.results.hypotheses import ClsScan, Limit
from pyhf_gvm.spec.compiled import CompiledModel

CURVE_POINTS = 81


def scan_past_limit(
    limit: Limit,
    data: Array,
    model: CompiledModel,
    test_stat: str = "qtilde",
    calctype: str = "asymptotics",
    **options: Any,
) -> ClsScan:
    """The curves behind a limit. One from toys brings its own."""
    method = Procedure.of(test_stat, calctype)
    return limit.scan or scan_past(limit, set_up(data, model, **options), method, CURVE_POINTS)
