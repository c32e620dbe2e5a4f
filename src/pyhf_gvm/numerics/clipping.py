"""pyhf's `clip_sample_data` and `clip_bin_data`, with corners that the fitter can round off."""

from dataclasses import dataclass

import numpy as np

from pyhf_gvm.numerics.terms import Array


@dataclass(frozen=True, eq=False)
class Clipping:
    """Floors under each sample's yield and under each bin's."""

    sample_floor: float | None
    bin_floor: float | None
    bin_offset: float
    """What the sample floor adds for samples that have no cell, since pyhf clips those too."""
    rounding: Array | None = None
    """The corners' width in each bin; None for the true, sharp ones."""

    def apply(self, cells: Array) -> tuple[Array, Array, Array]:
        """The yields; their slope in each cell; and each corner's sharpness, the bin's own coming last.

        A corner adds sharpness × g gᵀ to a yield's second derivative, where g is the gradient past it.
        """
        width = None if self.rounding is None else self.rounding[:, None]
        cells, slope, sharpness = _floored(cells, self.sample_floor, width)
        summed = cells.sum(axis=2, keepdims=True) + self.bin_offset
        yields, bin_slope, bin_sharpness = _floored(summed, self.bin_floor, width)
        sharpness = sharpness / np.maximum(bin_slope, 1e-100)
        return yields[..., 0], slope * bin_slope, np.concatenate([sharpness, bin_sharpness], axis=2)


def _floored(values: Array, floor: float | None, width: Array | None) -> tuple[Array, Array, Array]:
    """max(values, floor), or the hyperbola that hugs it; its slope; and its second derivative / slope²."""
    if floor is None or width is None:
        lowest = -np.inf if floor is None else floor
        return np.maximum(values, lowest), 1.0 * (values >= lowest), np.zeros(values.shape)
    excess = values - floor
    root = np.hypot(excess, width)
    height = np.where(excess > 0, root + excess, width**2 / (root + np.abs(excess))) / 2
    return floor + height, height / root, width**2 / (2 * root * height**2)
