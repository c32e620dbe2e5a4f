"""The types of the compiled modules, and who owns their numbers. Compiled.

A `Vector` is a pointer: `v + 3` starts three numbers later, and no index is checked. Arrays from Python are
checked once, as they come in.
"""

from typing import Any

import cython
from cython import Py_ssize_t as Index
from cython import bint as Bool
from cython import p_char as Flags
from cython import p_double as Vector
from cython import p_int as Positions
from cython import void as Nothing
from cython.cimports import numpy as cnp
from cython.cimports.libc.math import HUGE_VAL as INFINITY
from cython.cimports.libc.math import exp, fabs, hypot, lgamma, log, log1p, sqrt

__all__ = [
    "INFINITY", "Bool", "Flags", "Index", "Nothing", "Positions", "Vector",
    "exp", "fabs", "hypot", "lgamma", "log", "log1p", "sqrt",
]  # fmt: skip

cnp.import_array()


@cython.cclass
class Memory:
    """The base of classes that hold pointers. It keeps alive the arrays behind them."""

    _arrays: list

    def __cinit__(self) -> None:
        self._arrays = []

    @cython.cfunc
    def _keep(self, values: Any, kind: cython.int) -> cython.p_void:
        self._arrays.append(
            cnp.PyArray_FROM_OTF(values, kind, cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST)
        )
        return cnp.PyArray_DATA(self._arrays[-1])

    @cython.cfunc
    def _keep_zeros(self, size: cnp.npy_intp, kind: cython.int) -> cython.p_void:
        self._arrays.append(cnp.PyArray_ZEROS(1, cython.address(size), kind, 0))
        return cnp.PyArray_DATA(self._arrays[-1])

    @cython.cfunc
    def vector(self, values: Any) -> Vector:
        return cython.cast(Vector, self._keep(values, cnp.NPY_FLOAT64))

    @cython.cfunc
    def positions(self, values: Any) -> Positions:
        return cython.cast(Positions, self._keep(values, cnp.NPY_INT))

    @cython.cfunc
    def flags(self, values: Any) -> Flags:
        return cython.cast(Flags, self._keep(values, cnp.NPY_BOOL))

    @cython.cfunc
    def zeros(self, size: Index) -> Vector:
        return cython.cast(Vector, self._keep_zeros(size, cnp.NPY_FLOAT64))

    @cython.cfunc
    def zero_positions(self, size: Index) -> Positions:
        return cython.cast(Positions, self._keep_zeros(size, cnp.NPY_INT))

    @cython.cfunc
    def zero_flags(self, size: Index) -> Flags:
        return cython.cast(Flags, self._keep_zeros(size, cnp.NPY_BOOL))


@cython.cfunc
def _checked(array: cnp.ndarray, size: Index, kind: Index) -> cython.p_void:
    is_plain = array is not None and cnp.PyArray_TYPE(array) == kind and cnp.PyArray_IS_C_CONTIGUOUS(array)
    if not is_plain or cnp.PyArray_SIZE(array) != size:
        raise ValueError(f"a contiguous array of {size} entries is needed, not {array!r}")
    return cnp.PyArray_DATA(array)


@cython.cfunc
def as_vector(array: Any, size: Index) -> Vector:
    """Valid while the caller holds the array."""
    return cython.cast(Vector, _checked(array, size, cnp.NPY_FLOAT64))


@cython.cfunc
def as_flags(array: Any, size: Index) -> Flags:
    return cython.cast(Flags, _checked(array, size, cnp.NPY_BOOL))


@cython.cfunc
def as_array(vector: Vector, size: Index) -> Any:
    """A copy, for Python."""
    length: cnp.npy_intp = size
    array = cnp.PyArray_EMPTY(1, cython.address(length), cnp.NPY_FLOAT64, 0)
    copy(size, vector, as_vector(array, size))
    return array


@cython.cfunc
@cython.exceptval(check=False)
def copy(size: Index, source: Vector, target: Vector) -> Nothing:
    for i in range(size):
        target[i] = source[i]


@cython.cfunc
@cython.exceptval(check=False)
def update(size: Index, source: Vector, target: Vector) -> Bool:
    """Copy, and say whether that changed anything."""
    for i in range(size):
        if source[i] != target[i]:
            copy(size - i, source + i, target + i)
            return True
    return False


@cython.cfunc
@cython.exceptval(check=False)
def fill(size: Index, target: Vector, value: float) -> Nothing:
    for i in range(size):
        target[i] = value


@cython.cfunc
@cython.exceptval(check=False)
def dot(size: Index, first: Vector, second: Vector) -> float:
    total = 0.0
    for i in range(size):
        total += first[i] * second[i]
    return total


@cython.cfunc
@cython.exceptval(check=False)
def add_scaled(size: Index, factor: float, source: Vector, target: Vector) -> Nothing:
    for i in range(size):
        target[i] += factor * source[i]
