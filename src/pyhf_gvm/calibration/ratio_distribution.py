"""The distribution of the marginal likelihood ratio, as the χ² that has the same p-value.

With one scale and no other error, the ratio for M parameters is exactly −D ln Beta((D − M)/2, M/2): Student's
t or Fisher's F, with D − M degrees of freedom. Other models get the nearest law of that form:

- 1/D = Σ δ²/I, as in Satterthwaite's approximation.
- It is stretched by 1 + Σ 2δ(b − δ)/I, as in Kenward and Roger's, because fitted scales reweight the data.
- Three terms of order ε⁴ have fitted `coefficients`.
"""

from typing import Any, NamedTuple

import numpy as np

from pyhf_gvm.calibration.coefficients import FITTED, Coefficients
from pyhf_gvm.calibration.distributions import MOST_FREEDOM, log_beta_as_chi_square


class RatioDistribution(NamedTuple):
    """stretch × −D ln Beta((D − M)/2, f/2). The fields are numbers, or arrays over parameters."""

    tested: int
    """M"""
    freedom: Any
    """D"""
    tested_freedom: Any
    """f"""
    stretch: Any

    @classmethod
    def of(cls, sums: Any, tested: int, fitted: Coefficients = FITTED) -> RatioDistribution:
        """From the sums of `ratio_shape`."""
        inverse_freedom, reweighting, repeated_reweighting, joint = sums
        freedom = np.maximum(1 / (inverse_freedom + 1 / MOST_FREEDOM), tested + 1e-3)
        second_order = (
            fitted.stretch_by_reweighting * repeated_reweighting + fitted.stretch_by_joint_terms * joint
        )
        tested_freedom = tested * (1 + fitted.freedom_by_reweighting * repeated_reweighting)
        return cls(tested, freedom, tested_freedom, 1 + reweighting + second_order)

    def mean(self) -> Any:
        """For each tested parameter."""
        from scipy.special import psi

        rest = self.freedom - self.tested
        return (
            self.stretch
            * self.freedom
            * (psi((rest + self.tested_freedom) / 2) - psi(rest / 2))
            / self.tested
        )

    def as_chi_square(self, ratio: float) -> float:
        rest, unit = self.freedom - self.tested, self.stretch * self.freedom
        # Below this the p-value is large, and the answer is taken to be proportional to the ratio.
        anchor = max(ratio, self.stretch * self.tested_freedom / 4)
        return log_beta_as_chi_square(anchor / unit, rest, self.tested_freedom, self.tested) * ratio / anchor
