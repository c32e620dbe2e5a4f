"""Our fitter, in the shape of a pyhf optimizer."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pyhf_gvm.errors import InputError
from pyhf_gvm.infer.estimation.best_fit import fit


class Optimizer:
    """For `pyhf.set_backend("numpy", custom_optimizer=gvm.Optimizer())`.

    It speeds up pyhf's own fits. pyhf's tests and limits stay without the Bartlett correction.
    """

    name = "pyhf-gvm"

    def minimize(
        self,
        objective: Callable[..., Any],
        data: Any,
        pdf: Any,
        init_pars: Sequence[float],
        par_bounds: Sequence[tuple[float, float]],
        fixed_vals: Sequence[tuple[int, float]] | None = None,
        return_fitted_val: bool = False,
        return_result_obj: bool = False,
        return_uncertainties: bool = False,
        return_correlations: bool = False,
        **tuning: Any,
    ) -> Any:
        """As pyhf's optimizers. The `tuning` that those need, such as `do_grad`, has no effect."""
        if getattr(objective, "__name__", None) != "twice_nll":
            raise InputError(
                "this optimizer minimises only pyhf's twice_nll. Use pyhf's own for another objective."
            )
        start = np.array(init_pars, dtype=float)
        fixed = np.zeros(len(init_pars), dtype=bool)
        for index, value in fixed_vals or ():
            start[index], fixed[index] = value, True
        # pyhf passes its default bounds when the caller gave none.
        is_default = np.array_equal(par_bounds, pdf.config.suggested_bounds())
        result = fit(data, pdf, start, None if is_default else par_bounds, fixed)
        returned = [
            np.stack([result.bestfit, result.uncertainty], axis=1) if return_uncertainties else result.bestfit
        ]
        if return_correlations:
            returned.append(result.corr_mat)
        if return_fitted_val:
            returned.append(np.array(result.twice_nll))
        if return_result_obj:
            from scipy.optimize import OptimizeResult

            returned.append(
                OptimizeResult(
                    x=returned[0],
                    fun=result.twice_nll,
                    unc=result.uncertainty,
                    corr=result.corr_mat,
                    success=True,
                    nit=result.iterations,
                )
            )
        return tuple(returned) if len(returned) > 1 else returned[0]
