"""What can be said of a covariance whose origin is partly known."""

from collections.abc import Sequence

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.errors import InputError
from pyhf_gvm.linalg.factorisation import ROUNDING

# As a fraction of the product of two widths.
_MISMATCH = 1e-6


def independent_variances(covariance: Array, responses: Array, names: Sequence[str]) -> Array:
    """Solve U = R diag(V) Rᵀ for V. `responses` is Rᵀ: a row for each named control measurement."""
    widths = np.sqrt(np.diag(covariance))
    widths = np.where(widths > 0, widths, widths.max() or 1.0)
    correlation = covariance / np.outer(widths, widths)
    lengths = np.linalg.norm(responses / widths, axis=1)
    if not lengths.all():
        raise InputError(f'"{names[lengths.argmin()]}" acts on no measurement. Remove it from the structure.')
    directions = responses / widths / lengths[:, None]
    # The normal equations of the fit to all n² entries.
    overlaps = (directions @ directions.T) ** 2
    eigenvalues, vectors = np.linalg.eigh(overlaps)
    if eigenvalues[0] < ROUNDING:
        tangled = [f'"{name}"' for name, part in zip(names, vectors[:, 0], strict=True) if abs(part) > 1e-6]
        raise InputError(
            f"the covariance cannot tell {', '.join(tangled)} apart. Merge or drop some of them."
        )
    shares = np.linalg.solve(overlaps, np.sum(directions @ correlation * directions, axis=1))
    mismatch = np.abs(directions.T * shares @ directions - correlation)
    if mismatch.max() > _MISMATCH:
        row, column = np.unravel_index(mismatch.argmax(), mismatch.shape)
        raise InputError(
            f"the covariance cannot come from this structure: no variances give row {row + 1}, "
            f"column {column + 1} together with the rest. Is a control measurement missing?"
        )
    variances = shares / lengths**2
    if shares.min() < -_MISMATCH:
        worst = int(shares.argmin())
        raise InputError(
            f'the covariance cannot come from this structure: "{names[worst]}" would need '
            f"a negative variance, {variances[worst]:.3g}."
        )
    return np.where(shares > ROUNDING, variances, 0.0)


def undocumented_rest(total: Array, documented: Array) -> Array:
    """T − U, which must be positive semi-definite."""
    widths = np.sqrt(np.maximum(np.diag(total), np.diag(documented)))
    products = np.outer(*[np.where(widths > 0, widths, 1.0)] * 2)
    eigenvalues, vectors = np.linalg.eigh((total - documented) / products)
    if eigenvalues[0] < -ROUNDING:
        raise InputError(
            "the documented sources exceed the total, so the rest is not positive semi-definite "
            f"(by {-eigenvalues[0]:.2g} of the total, most in row {np.abs(vectors[:, 0]).argmax() + 1})."
        )
    # Rebuilt without the rounding, which would be all there is where the sources explain the total.
    directions = vectors * np.sqrt(np.where(eigenvalues > ROUNDING, eigenvalues, 0.0))
    directions[np.linalg.norm(directions, axis=1) < ROUNDING] = 0.0
    return directions @ directions.T * products
