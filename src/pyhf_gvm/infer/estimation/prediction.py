"""The yields of all bins around one set of parameters, with the uncertainty of any sum of them."""

from functools import cached_property
from typing import Any

import numpy as np

from pyhf_gvm._compiled import Functions
from pyhf_gvm.arrays import Array, Mask
from pyhf_gvm.errors import some_of
from pyhf_gvm.infer.estimation import propagation
from pyhf_gvm.infer.estimation.lopsided_yields import WithBends, bend_effects
from pyhf_gvm.infer.estimation.propagation import Linearised, NominalCovariance, Spread
from pyhf_gvm.infer.estimation.uncertainties import FitDetails
from pyhf_gvm.results.yields import ChannelYields
from pyhf_gvm.spec.binning import channel_slices
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.modifiers import parameter_names
from pyhf_gvm.spec.parameters import by_name
from pyhf_gvm.spec.structure import gaussian_channels

_TINY_STEP = 1e-4
"""Of a parameter's error: over this, a slope is the derivative."""
_BROKEN = 1.25
"""Shifts that inflate a fitted bin's error by this much have lost the cancellations among parameters."""
_IMPLAUSIBLE = 1.5
"""A fitted bin is known at least as well as its own count says, so its error is below this times that."""


class Prediction:
    """Its errors come from a fit, or from the constraints alone, and by "shifts" or by "derivatives"."""

    def __init__(
        self, model: CompiledModel, x: Array, source: FitDetails | NominalCovariance, method: str
    ) -> None:
        self._model, self._x, self._source = model, x, source
        self._widths = source.curvature_errors() if isinstance(source, FitDetails) else source.widths
        self._widths = np.where(self._widths < np.inf, self._widths, 0)
        self._steps = np.where(self._widths > 0, self._widths, _TINY_STEP)
        self._tables, totals = propagation.summing(model.unmasked)
        self._bins = self._tables[totals]
        self.totals = model.unmasked.deviance.expected(x)
        self._spread: Spread = source.covariance if isinstance(source, FitDetails) else source
        is_curved = method == "auto" and not model.likelihood.cells.is_linear
        if method == "auto":
            method = "derivatives" if is_curved and self._shifts_inflate() else "shifts"
        self.method = method
        self._cells = self._shifted if method == "shifts" else self._tangent
        self._slopes = self._cells.slopes
        if is_curved:
            self._add_bends()

    @classmethod
    def before_fit(cls, model: CompiledModel, x: Array, fixed: Mask, method: str = "auto") -> Prediction:
        return cls(model, x, NominalCovariance(model.likelihood.constraints, fixed), method)

    @classmethod
    def after_fit(cls, details: FitDetails, method: str = "auto") -> Prediction:
        return cls(details.fitter.model, details.best.x, details, method)

    @cached_property
    def _shifted(self) -> Linearised:
        return Linearised.at(self._model.unmasked, self._x, self._steps)

    @cached_property
    def _tangent(self) -> Linearised:
        return Linearised.at(self._model.unmasked, self._x, _TINY_STEP * self._steps)

    def _shifts_inflate(self) -> bool:
        if not isinstance(self._source, FitDetails):
            return False
        fitted = self._bins[np.flatnonzero(self._model.binning.places >= 0)]
        shifted, tangent = (
            propagation.variances(fitted @ cells.slopes, self._spread)
            for cells in (self._shifted, self._tangent)
        )
        return bool((shifted > _BROKEN**2 * tangent + 1e-12).any())

    def _add_bends(self) -> None:
        from scipy.sparse import hstack

        source, likelihood = self._source, self._model.unmasked
        widths = np.where(likelihood.constraints.widths > 0, self._widths, 0)
        bends = bend_effects(likelihood, self._x, widths, self._shifted)
        if not bends.shape[1]:
            return
        self._slopes = hstack([self._slopes, bends], format="csr")
        if isinstance(source, FitDetails):
            by_bin = self._bins @ self._tangent.slopes, self._bins @ bends
            self._spread = WithBends.after_fit(self._spread, source.fitter, source.best, *by_bin)
        else:
            self._spread = WithBends.before_fit(self._spread, len(self._x), bends.shape[1])

    def _errors(self, sums: Any) -> Array:
        """For a sparse row of weights over the cells. With ε, each sum is calibrated as a whole.

        The parameters' own corrected errors would not do: they no longer cancel where the data fix a yield.
        """
        variances = propagation.variances(sums @ self._slopes, self._spread)
        if isinstance(self._source, FitDetails) and self._model.likelihood.terms.count:
            slopes = sums @ self._at_centre.slopes
            offsets = sums @ (self._at_centre.values - self._cells.values)
            functions = Functions(slopes.shape[1], slopes.indptr, slopes.indices, slopes.data)
            variances *= self._source.factors_of(functions, offsets)
        return np.sqrt(variances)

    @cached_property
    def _at_centre(self) -> Linearised:
        details = self._source
        assert isinstance(details, FitDetails)
        centre = details.calibration.centre(self._model.likelihood, details.fitter.problem, details.best.x)
        return Linearised.at(self._model.unmasked, centre, _TINY_STEP * self._steps)

    def covariance(self, errors: Array) -> Array:
        return propagation.covariance(self._bins @ self._slopes, self._spread, errors)

    def error_of_sums(self, sums: Array) -> Array:
        """For each row of weights over the bins."""
        from scipy.sparse import csr_array

        return self._errors(csr_array(sums) @ self._bins)

    def by_channel(self, observed: Array) -> dict[str, ChannelYields]:
        model = self._model
        gaussian = {each["name"]: each for each in gaussian_channels(self._model.spec)}
        places = channel_slices(model.channel_sizes)
        channels = {}
        first = 0
        tables = np.array([self._tables @ self._cells.values, self._errors(self._tables)])
        for spec in by_name(model.spec["channels"]):
            own = places[spec["name"]]
            normal = gaussian.get(spec["name"], {})
            samples = by_name(spec["samples"])
            names = [sample["name"] for sample in samples]
            size = (len(samples) + 1) * (own.stop - own.start + 1)
            # Each is (samples and their total, bins and their sum).
            values, errors = tables[:, first : first + size].reshape(2, -1, len(samples) + 1).swapaxes(1, 2)
            first += size
            channels[spec["name"]] = ChannelYields(
                total=self.totals[own],
                uncertainty=errors[-1, :-1],
                observed=observed[own],
                samples=dict(zip(names, values[:-1, :-1], strict=True)),
                sample_uncertainties=dict(zip(names, errors[:-1, :-1], strict=True)),
                summed_uncertainty=float(errors[-1, -1]),
                summed_sample_uncertainties=dict(zip(names, errors[:-1, -1].tolist(), strict=True)),
                masked=model.binning.places[own] < 0,
                signals=tuple(
                    s["name"]
                    for s in samples
                    if any(model.poi_name in parameter_names(m) for m in s["modifiers"])
                ),
                labels=tuple(normal["labels"]) if "labels" in normal else None,
                observed_uncertainty=np.sqrt(np.diag(normal["covariance"])) if normal else None,
            )
        return channels

    def doubts(self, errors: Array, counts: Array) -> list[str]:
        """After a fit to these counts."""
        model = self._model
        is_fitted = self._model.binning.places >= 0
        own = np.sqrt(np.maximum(self.totals[is_fitted], counts).clip(0) + 1)
        is_large = model.likelihood.bins.is_poisson & (errors[is_fitted] > _IMPLAUSIBLE * own)
        names = [model.bin_labels[index] for index in np.flatnonzero(is_large)]
        return (
            [f"The fit is far from linear, so these errors are overstated: {some_of(names)}."]
            if names
            else []
        )
