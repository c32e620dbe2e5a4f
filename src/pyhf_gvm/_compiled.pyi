"""The extension that setup.py builds from the modules marked "Compiled"."""

from pyhf_gvm.calibration.bartlett import Bartlett as Bartlett
from pyhf_gvm.calibration.marginal_fit import MarginalFit as MarginalFit
from pyhf_gvm.calibration.ratio_shape import sums_for_each as sums_for_each
from pyhf_gvm.calibration.ratio_shape import sums_for_tested as sums_for_tested
from pyhf_gvm.calibration.term_trials import try_each_term as try_each_term
from pyhf_gvm.likelihood.densities import EMPTY as EMPTY
from pyhf_gvm.likelihood.densities import poisson_deviance as poisson_deviance
from pyhf_gvm.likelihood.deviance import Deviance as Deviance
from pyhf_gvm.likelihood.formula_values import OPERATIONS as OPERATIONS
from pyhf_gvm.likelihood.formula_values import FormulaValues as FormulaValues
from pyhf_gvm.likelihood.variations import Variations as Variations
from pyhf_gvm.linalg.functions import Functions as Functions
from pyhf_gvm.search.global_fit import GlobalFit as GlobalFit
from pyhf_gvm.search.valleys import Valleys as Valleys
