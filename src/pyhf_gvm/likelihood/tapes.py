"""Formulae as lists of operations, and several of them as the arrays that the compiled core reads."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyhf_gvm._compiled import OPERATIONS, FormulaValues
from pyhf_gvm.arrays import Array, Indices


class Node(NamedTuple):
    """One of `OPERATIONS`, on the nodes at two earlier places. A function of one operand has it twice."""

    operation: str
    left: int = 0
    right: int = 0
    constant: float = 0.0


class Formula(NamedTuple):
    """The first nodes are its parameters, in order. The last one is the result."""

    parameters: tuple[str, ...]
    nodes: tuple[Node, ...]

    def evaluated(self, values: Sequence[Any], arrays: Any) -> Any:
        """At these values of its parameters, with NumPy or jax.numpy as `arrays`."""
        found = list(values)
        for operation, left, right, constant in self.nodes[len(found) :]:
            if operation == "constant":
                found.append(constant)
            else:
                operands = (left, right) if operation in BINARY else (left,)
                found.append(getattr(arrays, operation)(*(found[each] for each in operands)))
        return found[-1]


BINARY = ("add", "subtract", "multiply", "divide", "power")


class Tape(NamedTuple):
    """Formula i has the nodes from first_node[i] to first_node[i + 1]."""

    first_node: Indices
    operation: Indices
    left: Indices
    right: Indices
    constant: Array

    @classmethod
    def of(cls, formulas: Sequence[Formula], indices: Mapping[str, int]) -> Tape:
        """`indices` gives each parameter's place in the model."""
        first_node = [0]
        rows = []
        constants = []
        for formula in formulas:
            first = first_node[-1]
            rows += [(OPERATIONS.index("parameter"), indices[name], first) for name in formula.parameters]
            rest = formula.nodes[len(formula.parameters) :]
            rows += [(OPERATIONS.index(n.operation), first + n.left, first + n.right) for n in rest]
            constants += [node.constant for node in formula.nodes]
            first_node.append(len(rows))
        operation, left, right = np.array(rows, dtype=np.intp).reshape(-1, 3).T
        return cls(np.array(first_node), operation, left, right, np.array(constants))

    @property
    def inputs(self) -> Indices:
        """The nodes that stand for parameters."""
        return np.flatnonzero(self.operation == OPERATIONS.index("parameter"))

    def parameters(self) -> dict[int, bool]:
        """The model's parameters that it uses, and whether a formula with each takes a root."""
        is_root = (self.operation == OPERATIONS.index("power")) & (self.constant[self.right] % 1 != 0)
        has_root = np.logical_or.reduceat(is_root, self.first_node[:-1]).repeat(np.diff(self.first_node))
        inputs = self.inputs
        rooted = set(self.left[inputs[has_root[inputs]]].tolist())
        return {index: index in rooted for index in self.left[inputs].tolist()}

    def linearised(self, x: Array) -> tuple[Array, Array]:
        """Each formula's value, and a row with its derivatives."""
        values, slopes = FormulaValues(self).at(np.ascontiguousarray(x, dtype=float))
        inputs = self.inputs
        rows = np.zeros((len(self.first_node) - 1, len(x)))
        np.add.at(
            rows, (self.first_node.searchsorted(inputs, "right") - 1, self.left[inputs]), slopes[inputs]
        )
        return values[self.first_node[1:] - 1], rows
