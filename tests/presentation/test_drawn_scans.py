"""A curve that is only drawn may be filled in between fits, but must look like the fits themselves."""

import pytest
from models import average

import pyhf_gvm as gvm
from pyhf_gvm.presentation.curves import CURVE_POINTS, drawn_scan

CASES = {
    "a measurement": gvm.examples.measurement,
    "a search": gvm.examples.search,
    "two minima": lambda: average([0, 0.1, 5, 5.2], 0.1, {"shifts": 0.5, "epsilon": 0.5}),
    "a compatible average": lambda: average([1, 1.3, 0.8, 1.1], 0.3, {"shifts": 0.2, "epsilon": 0.2}),
}


@pytest.mark.parametrize("case", CASES)
def test_it_follows_a_fit_at_every_point(case):
    data, model = CASES[case]()
    drawn = drawn_scan(data, model.compiled)
    fitted = gvm.infer.likelihood_scan(data, model, points=CURVE_POINTS)
    assert drawn.values[0] == pytest.approx(fitted.values[0])
    assert drawn.raw == pytest.approx(fitted.raw, rel=0.005, abs=0.005)
    assert drawn.bartlett_factor == pytest.approx(fitted.bartlett_factor, rel=0.01)
