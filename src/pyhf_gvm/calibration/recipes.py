"""The choices of `bartlett=`."""

from pyhf_gvm.calibration.adjusted import Adjusted
from pyhf_gvm.calibration.first_order import FirstOrder
from pyhf_gvm.calibration.interface import Calibration
from pyhf_gvm.likelihood.likelihood import Likelihood

DEFAULT_RECIPE = "adjusted"
_ANALYTIC = {
    DEFAULT_RECIPE: Adjusted,
    "conditional": FirstOrder,
    "published": FirstOrder,
    "none": Calibration,
}
ANALYTIC_RECIPES = tuple(_ANALYTIC)
RECIPES = (*ANALYTIC_RECIPES, "toys")


def analytic_calibration(recipe: str, likelihood: Likelihood) -> Calibration:
    """Without ε, every recipe leaves the statistics as they are. The toys start from the default."""
    kind = _ANALYTIC.get(recipe, Adjusted) if likelihood.terms.count else Calibration
    return kind(recipe)
