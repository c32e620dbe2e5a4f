"""Linear functions of the parameters, such as one parameter itself or a linearised yield. Compiled."""

from typing import Any

import cython
import numpy as np

if not cython.compiled:
    from pyhf_gvm.linalg.information import Information
    from pyhf_gvm.linalg.memory import Index, Memory, Positions, Vector, as_vector


@cython.final
@cython.cclass
class Functions(Memory):
    """Function i has the slopes from first[i] to first[i + 1], as in a compressed sparse row matrix."""

    count: Index
    _size: Index
    _first: Positions
    _parameter: Positions
    _slope: Vector
    _gradient: Vector
    _column: Vector

    def __init__(self, size: Index, first: Any, parameters: Any, slopes: Any) -> None:
        self.count = len(first) - 1
        self._size = size
        self._first = self.positions(first)
        self._parameter = self.positions(parameters)
        self._slope = self.vector(slopes)
        self._gradient, self._column = self.zeros(size), self.zeros(size)

    @staticmethod
    def of_each_parameter(size: Index) -> Any:
        return Functions(size, np.arange(size + 1), np.arange(size), np.ones(size))

    @cython.cfunc
    def column(self, i: Index, information: Information) -> Vector:
        """Its covariance with each parameter, until the next is asked for."""
        for e in range(self._first[i], self._first[i + 1]):
            self._gradient[self._parameter[e]] = self._slope[e]
        information.solve(self._gradient, self._column)
        for e in range(self._first[i], self._first[i + 1]):
            self._gradient[self._parameter[e]] = 0
        return self._column

    @cython.cfunc
    @cython.exceptval(check=False)
    def value(self, i: Index, x: Vector) -> float:
        """Of its own column, that is its variance."""
        total = 0.0
        for e in range(self._first[i], self._first[i + 1]):
            total += self._slope[e] * x[self._parameter[e]]
        return total

    @cython.cfunc
    def variances(self, information: Information) -> Any:
        variances = np.zeros(self.count)
        information.invert()
        for i in range(self.count):
            e = self._first[i]
            if self._first[i + 1] == e + 1:
                variances[i] = self._slope[e] ** 2 * information.variance[self._parameter[e]]
            else:
                variances[i] = self.value(i, self.column(i, information))
        return variances

    def at(self, x: Any) -> Any:
        point = as_vector(x, self._size)
        return np.array([self.value(i, point) for i in range(self.count)])
