"""Formulae of the parameters, with their first and second derivatives. Compiled.

A formula is a list of nodes, each an operation on earlier ones. One sweep forwards gives the values, and one
backwards the gradient (Nocedal and Wright, section 8.2).
"""

from typing import Any

import cython
from cython.cimports.libc import math as libm

if not cython.compiled:
    from pyhf_gvm.likelihood.interpolation import cornered_modulus
    from pyhf_gvm.linalg.memory import (
        Bool,
        Index,
        Memory,
        Nothing,
        Positions,
        Vector,
        as_array,
        as_vector,
        fill,
    )

OPERATIONS = (
    *("parameter", "constant", "add", "subtract", "multiply", "divide", "power"),
    *("exp", "log", "sin", "cos", "arcsin", "arctan", "tanh", "abs"),
)
"""After the first two, by their names in NumPy."""
_PARAMETER = cython.declare(Index, OPERATIONS.index("parameter"))
_CONSTANT = cython.declare(Index, OPERATIONS.index("constant"))
_ADD = cython.declare(Index, OPERATIONS.index("add"))
_SUBTRACT = cython.declare(Index, OPERATIONS.index("subtract"))
_MULTIPLY = cython.declare(Index, OPERATIONS.index("multiply"))
_DIVIDE = cython.declare(Index, OPERATIONS.index("divide"))
_POWER = cython.declare(Index, OPERATIONS.index("power"))
_EXP = cython.declare(Index, OPERATIONS.index("exp"))
_LOG = cython.declare(Index, OPERATIONS.index("log"))
_SIN = cython.declare(Index, OPERATIONS.index("sin"))
_COS = cython.declare(Index, OPERATIONS.index("cos"))
_ARCSIN = cython.declare(Index, OPERATIONS.index("arcsin"))
_ARCTAN = cython.declare(Index, OPERATIONS.index("arctan"))
_TANH = cython.declare(Index, OPERATIONS.index("tanh"))
_TINY_BASE = cython.declare(cython.double, 1e-30)
_SMALL_BASE = cython.declare(cython.double, 1e-6)
"""They take the place of 0 in derivatives, so that at the vertex of c² the calibration still sees which bins
c moves. A root gets the larger one: with a slope that is all but infinite, the first step would be too short
to count as progress."""


@cython.cfunc
@cython.exceptval(check=False)
def _function(operation: Index, a: float, rounding: float) -> tuple[float, float, float]:
    """The value and two derivatives."""
    if operation == _EXP:
        value = libm.exp(a)
        return value, value, value
    if operation == _LOG:
        return libm.log(a), 1 / a, -1 / (a * a)
    if operation == _SIN:
        return libm.sin(a), libm.cos(a), -libm.sin(a)
    if operation == _COS:
        return libm.cos(a), -(libm.sin(a) or _TINY_BASE), -libm.cos(a)
    if operation == _ARCSIN:
        slope = 1 / libm.sqrt(1 - a * a)
        return libm.asin(a), slope, a * slope * slope * slope
    if operation == _ARCTAN:
        slope = 1 / (1 + a * a)
        return libm.atan(a), slope, -2 * a * slope * slope
    if operation == _TANH:
        value = libm.tanh(a)
        return value, 1 - value * value, -2 * value * (1 - value * value)
    return cornered_modulus(a, rounding)


@cython.final
@cython.cclass
class FormulaValues(Memory):
    """For a `Tape`. The arrays run over its nodes."""

    count: Index
    has_corners: Bool
    rounding: float
    """Of the corner of abs, while fitting."""
    first_node: Positions
    left: Positions
    """The first operand; or the parameter that the node stands for."""
    _right: Positions
    _operation: Positions

    # At the last point evaluated.
    value: Vector
    slope: Vector
    """The derivative of the node's formula by the node."""
    _by_left: Vector
    _by_right: Vector
    _by_left_twice: Vector
    _by_both: Vector
    _by_right_twice: Vector

    # Along the last direction.
    _change: Vector
    slope_change: Vector

    def __init__(self, tape: Any) -> None:
        self.count = len(tape.first_node) - 1
        self.first_node = self.positions(tape.first_node)
        self._operation = self.positions(tape.operation)
        nodes = len(tape.operation)
        self.has_corners = OPERATIONS.index("abs") in tape.operation
        self.left, self._right = self.positions(tape.left), self.positions(tape.right)
        self.value = self.vector(tape.constant.copy())
        self.slope = self.zeros(nodes)
        self._by_left = self.zeros(nodes)
        self._by_right = self.zeros(nodes)
        self._by_both = self.zeros(nodes)
        self._by_left_twice = self.zeros(nodes)
        self._by_right_twice = self.zeros(nodes)
        self._change, self.slope_change = self.zeros(nodes), self.zeros(nodes)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def result(self, formula: Index) -> float:
        return self.value[self.first_node[formula + 1] - 1]

    @cython.cfunc
    @cython.exceptval(check=False)
    def evaluate(self, x: Vector) -> Nothing:
        nodes = self.first_node[self.count]
        for node in range(nodes):
            if self._operation[node] == _PARAMETER:
                self.value[node] = x[self.left[node]]
            elif self._operation[node] != _CONSTANT:
                self._apply(node)
        fill(nodes, self.slope, 0)
        for formula in range(self.count):
            self.slope[self.first_node[formula + 1] - 1] = 1
        for node in range(nodes - 1, -1, -1):
            if self._operation[node] > _CONSTANT:
                self.slope[self.left[node]] += self.slope[node] * self._by_left[node]
                self.slope[self._right[node]] += self.slope[node] * self._by_right[node]

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _apply(self, n: Index) -> Nothing:
        """One node's value and its own derivatives. Those that are always 0 are never written."""
        operation = self._operation[n]
        a = self.value[self.left[n]]
        b = self.value[self._right[n]]
        if operation == _MULTIPLY:
            self.value[n] = a * b
            self._by_left[n] = b or _TINY_BASE
            self._by_right[n] = a or _TINY_BASE
            self._by_both[n] = 1
        elif operation == _ADD:
            self.value[n] = a + b
            self._by_left[n] = 1
            self._by_right[n] = 1
        elif operation == _SUBTRACT:
            self.value[n] = a - b
            self._by_left[n] = 1
            self._by_right[n] = -1
        elif operation == _DIVIDE:
            self.value[n], self._by_left[n], self._by_right[n] = a / b, 1 / b, -a / (b * b)
            self._by_both[n], self._by_right_twice[n] = -1 / (b * b), 2 * a / (b * b * b)
        elif operation == _POWER:
            self.value[n] = libm.pow(a, b)
            for_zero = _SMALL_BASE if b < 1 else _TINY_BASE
            base = a if a != 0 else for_zero
            lowered = self.value[n] / a if a != 0 else libm.pow(base, b - 1)
            self._by_left[n] = b * lowered
            self._by_left_twice[n] = b * (b - 1) * lowered / base
            if self._operation[self._right[n]] != _CONSTANT:
                logarithm = libm.log(base)
                self._by_right[n] = self.value[n] * logarithm
                self._by_both[n] = lowered * (1 + b * logarithm)
                self._by_right_twice[n] = self._by_right[n] * logarithm
        else:
            self.value[n], self._by_left[n], self._by_left_twice[n] = _function(operation, a, self.rounding)

    @cython.cfunc
    @cython.exceptval(check=False)
    def add_diagonal(self, formula: Index, weight: float, zeros: Vector, out: Vector) -> Nothing:
        """out += weight × the diagonal of the formula's Hessian. The `zeros` are borrowed, and left so."""
        for node in range(self.first_node[formula], self.first_node[formula + 1]):
            if self._operation[node] == _PARAMETER:
                zeros[self.left[node]] = 1
                self.follow(formula, zeros)
                zeros[self.left[node]] = 0
                out[self.left[node]] += weight * self.slope_change[node]

    @cython.cfunc
    @cython.exceptval(check=False)
    def follow(self, formula: Index, direction: Vector) -> Nothing:
        """Fill `slope_change`: at a parameter's node, the formula's Hessian times the direction."""
        first, end = self.first_node[formula], self.first_node[formula + 1]
        change, slope_change = self._change, self.slope_change
        for n in range(first, end):
            slope_change[n] = 0
            if self._operation[n] == _PARAMETER:
                change[n] = direction[self.left[n]]
            elif self._operation[n] != _CONSTANT:
                change[n] = (
                    self._by_left[n] * change[self.left[n]] + self._by_right[n] * change[self._right[n]]
                )
        for n in range(end - 1, first - 1, -1):
            if self._operation[n] > _CONSTANT:
                left, right = change[self.left[n]], change[self._right[n]]
                slope_change[self.left[n]] += slope_change[n] * self._by_left[n] + self.slope[n] * (
                    self._by_left_twice[n] * left + self._by_both[n] * right
                )
                slope_change[self._right[n]] += slope_change[n] * self._by_right[n] + self.slope[n] * (
                    self._by_both[n] * left + self._by_right_twice[n] * right
                )

    def at(self, x: Any) -> tuple[Any, Any]:
        """Each node's value and slope. The tape's parameters must all lie in x."""
        self.evaluate(as_vector(x, len(x)))
        nodes = self.first_node[self.count]
        return as_array(self.value, nodes), as_array(self.slope, nodes)
