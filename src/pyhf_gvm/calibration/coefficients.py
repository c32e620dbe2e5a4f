"""The default recipe's five fitted numbers. `benchmarks/fit_coefficients.py` fits them.

Each multiplies a sum of order ε⁴ that vanishes where Student's and Fisher's laws are exact.
"""

from typing import NamedTuple


class Coefficients(NamedTuple):
    """docs/calibration.md calls them c₁ to c₅, in this order."""

    stretch_by_reweighting: float
    stretch_by_joint_terms: float
    freedom_by_reweighting: float
    """Many well-measured terms give the likelihood several minima, which act like more tested parameters."""
    fit_lowering: float
    fit_narrowing: float
    """Partly measured terms take up more of the scatter than order ε² says."""


FITTED = Coefficients(4.9, 15.0, 1.2, 4.6, 65.0)
