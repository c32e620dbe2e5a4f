"""A model's likelihood: an immutable description, and each thread's compiled evaluator of it."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from pyhf_gvm._compiled import Deviance
from pyhf_gvm.arrays import Array
from pyhf_gvm.errors import InputError
from pyhf_gvm.likelihood.auxiliary import Auxiliary
from pyhf_gvm.likelihood.bins import Bins
from pyhf_gvm.likelihood.cells import Cells
from pyhf_gvm.likelihood.problem import Dataset, Truth
from pyhf_gvm.linalg.plan import cheapest_plan

MAX_DERIVATIVES = 200_000_000
MAX_DENSE_ROWS = 15_000


class Likelihood:
    def __init__(self, cells: Cells, bins: Bins, constraints: Auxiliary) -> None:
        self.cells, self.bins, self.constraints = cells, bins, constraints
        self.size, self.terms = cells.layout.size, constraints.terms
        is_absorbable = constraints.widths > 0
        is_absorbable[constraints.correlated] = False
        scaled_together = (term.indices for term in self.terms.terms) if cells.is_linear else ()
        self.plan = cheapest_plan(cells.layout, is_absorbable, scaled_together)
        self._require_within_limits()
        self._threads = threading.local()

    def _require_within_limits(self) -> None:
        layout = self.cells.layout
        rows = self.plan.dense_rows if self.cells.is_linear else self.size - len(layout.local)
        if rows > MAX_DENSE_ROWS:
            raise InputError(
                f"the model has {rows:,} parameters that act on more than one bin, but at most "
                f"{MAX_DENSE_ROWS:,} can be fitted. Prune those that have no effect."
            )
        if (entries := int(layout.first_entry[-1])) > MAX_DERIVATIVES:
            raise InputError(
                f"the model has {entries:,} derivatives (each channel's bins × its parameters), but at most "
                f"{MAX_DERIVATIVES:,} can be fitted. Merge bins, or prune systematics."
            )

    def new_deviance(self) -> Deviance:
        """An evaluator that nothing else will move."""
        return Deviance(self.cells, self.bins, self.constraints, self.plan)

    @property
    def deviance(self) -> Deviance:
        """This thread's evaluator. Any fit moves it."""
        own = vars(self._threads)
        if "deviance" not in own:
            own["deviance"] = self.new_deviance()
        return own["deviance"]

    def tool[Tool](self, make: Callable[[Deviance], Tool]) -> Tool:
        """This thread's instance of something that works on the evaluator, such as a minimiser."""
        own: dict[Any, Any] = vars(self._threads)
        if make not in own:
            own[make] = make(self.deviance)
        return own[make]

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_threads"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _threads=threading.local())

    def unpack(self, vector: Array) -> Dataset:
        """From pyhf's data vector: the bins, the auxiliary data, and each term's v."""
        bins, constrained = self.bins.count, self.constraints.constrained
        auxiliary = np.zeros(self.size)
        auxiliary[constrained] = vector[bins : bins + len(constrained)]
        return Dataset(vector[:bins], auxiliary, vector[bins + len(constrained) :], self.terms.k)

    def saturated(self, data: Dataset) -> float:
        """−2 ln L minus the deviance."""
        return self.deviance.saturated(data) + self.bins.log_determinant + self.constraints.log_determinant

    def draw(
        self, truth: Truth, k: Array, count: int, rng: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        """Toys, a row for each: the main data, u and v."""
        counts = self.bins.draw(truth.yields, count, rng)
        return counts, *self.constraints.draw(truth, k, count, rng)
