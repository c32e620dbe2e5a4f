"""The scans that are made only to be drawn, and the same model without ε to draw beside them."""

from dataclasses import replace
from typing import Any

import numpy as np

from pyhf_gvm import infer
from pyhf_gvm.arrays import Array
from pyhf_gvm.infer.profiling.setup import Method, Procedure
from pyhf_gvm.infer.testing.calculator import Hypotheses
from pyhf_gvm.infer.testing.upper_limits import asymptotic_scan, scan_past
from pyhf_gvm.results.estimates import LikelihoodScan
from pyhf_gvm.results.hypotheses import ClsScan, Limit
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.data_vectors import are_asimov, under_terms
from pyhf_gvm.spec.structure import stored_terms

CURVE_POINTS = 81
_FIRST_POINTS, _DEGREE = 21, 8
_INVISIBLE = 0.004
"""Of a curve's height, or of 1 where it is lower."""


def drawn_scan(data: Array, model: CompiledModel, parameter: str | None = None, **how: Any) -> LikelihoodScan:
    """A few fits, and the curves between them. Where those are not smooth, every point is a fit."""
    scan = infer.likelihood_scan(
        data, model, {parameter: None} if parameter else None, points=_FIRST_POINTS, **how
    )
    (name,), (known,), factor = scan.parameters, scan.values, scan.bartlett_factor
    values = np.linspace(known[0], known[-1], CURVE_POINTS)
    if np.isfinite(scan.raw).all() and known[0] < known[-1]:
        raw = np.polynomial.Chebyshev.fit(known, scan.raw, _DEGREE)
        # A straight line between two points is off by an eighth of the second difference.
        errors = np.r_[(raw(known) - scan.raw) / scan.raw.clip(1), np.diff(factor, 2) / 8 / factor[1:-1]]
        if (np.abs(errors) < _INVISIBLE).all():
            factor = np.interp(values, known, factor)
            return replace(scan, values=(values,), raw=raw(values).clip(0), bartlett_factor=factor)
    return infer.likelihood_scan(data, model, {name: values}, **how)


def without_epsilon(data: Array, model: CompiledModel) -> tuple[Array, CompiledModel]:
    plain = model.with_terms([{**term, "epsilon": 0} for term in stored_terms(model.spec)])
    return under_terms(data, plain, is_asimov=are_asimov(data, model)), plain


def scan_past_limit(
    limit: Limit,
    data: Array,
    model: CompiledModel,
    test_stat: str = "qtilde",
    calctype: str = "asymptotics",
    **options: Any,
) -> ClsScan:
    """The curves behind a limit. One from toys brings its own."""
    procedure = Procedure.of(test_stat, calctype)
    return limit.scan or scan_past(limit, Method.of(**options).set_up(data, model), procedure, CURVE_POINTS)


def cls_without_epsilon(
    scan: ClsScan,
    data: Array,
    model: CompiledModel,
    test_stat: str = "qtilde",
    calctype: str = "asymptotics",
    **_: Any,
) -> ClsScan | None:
    """None if the model has no ε, or if a comparison would need toys of its own."""
    if not model.likelihood.terms.count or calctype != "asymptotics":
        return None
    fitter, calibration, _toys = Method.of().set_up(*without_epsilon(data, model))
    return asymptotic_scan(
        Hypotheses.of(fitter, test_stat).without_upper_bound(), scan.values, calibration, False
    )


def scan_without_epsilon(scan: LikelihoodScan, data: Array, model: CompiledModel) -> LikelihoodScan | None:
    """None if the model has no ε."""
    if not model.likelihood.terms.count:
        return None
    return infer.likelihood_scan(
        *without_epsilon(data, model), dict(zip(scan.parameters, scan.values, strict=True))
    )
