"""Our fitter, in the shape of a pyhf optimizer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pyhf_gvm.errors import InputError
from pyhf_gvm.infer.estimation.best_fit import fit


class Optimizer:
    """Our fitter, in the form of a pyhf optimizer.

    It makes pyhf's own fits faster, and lets them find lower minima. pyhf's tests and limits still lack the
    calibration for ε, so take results with ε from `pyhf_gvm.infer`.

    Attributes
    ----------
    name : str
        What pyhf calls it.

    Examples
    --------
    >>> import pyhf
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> pyhf.set_backend("numpy", custom_optimizer=gvm.Optimizer())
    >>> print(f"{pyhf.infer.mle.fit(data, model)[model.config.poi_index]:.2f}")
    0.52
    >>> pyhf.set_backend("numpy", "scipy")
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
        """Minimise −2 ln L, as pyhf's optimizers do. pyhf calls this for you.

        Parameters
        ----------
        objective : callable
            It must be ``pyhf.infer.mle.twice_nll``.
        data : array_like
            The whole data vector.
        pdf : pyhf.Model
            The model.
        init_pars : array_like
            A starting value for each parameter.
        par_bounds : array_like
            The bounds of each parameter. They all hold, pyhf's default ones too.
        fixed_vals : list of tuple, optional
            The position and the value of each parameter to hold.
        return_fitted_val : bool, default False
            Whether to add −2 ln L to the result.
        return_result_obj : bool, default False
            Whether to add a ``scipy.optimize.OptimizeResult``.
        return_uncertainties : bool, default False
            Whether to give each value its uncertainty, in a second column.
        return_correlations : bool, default False
            Whether to add the correlation matrix.
        **tuning
            Whatever pyhf passes on for its own optimizers, such as ``do_grad``. It has no effect.

        Returns
        -------
        numpy.ndarray or tuple
            The best fit, followed by the correlations, −2 ln L and the result object if they were asked for.

        Raises
        ------
        InputError
            If the objective is another one.
        FitError
            If the fit does not converge.

        Examples
        --------
        >>> import pyhf
        >>> import pyhf_gvm as gvm
        >>> data, model = gvm.examples.search()
        >>> start, bounds = model.config.suggested_init(), model.config.suggested_bounds()
        >>> best = gvm.Optimizer().minimize(pyhf.infer.mle.twice_nll, data, model, start, bounds)
        >>> print(f"{best[model.config.poi_index]:.2f}")
        0.52
        """
        if getattr(objective, "__name__", None) != "twice_nll":
            raise InputError(
                "this optimizer minimises only pyhf's twice_nll. Use pyhf's own for another objective."
            )
        start = np.array(init_pars, dtype=float)
        fixed = np.zeros(len(init_pars), dtype=bool)
        for index, value in fixed_vals or ():
            start[index], fixed[index] = value, True
        result = fit(data, pdf, start, par_bounds, fixed)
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
