"""What every kind of inference starts from: a model, its data, and fits that succeed or raise."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pyhf_gvm.errors import FitError, InputError, near_misses
from pyhf_gvm.infer.minuit import migrad
from pyhf_gvm.numerics.edges import impossible_bins
from pyhf_gvm.numerics.likelihood import Likelihood
from pyhf_gvm.numerics.minimise import Rivals, minimise, minimise_with_rivals
from pyhf_gvm.numerics.problem import Minimum, Problem
from pyhf_gvm.numerics.terms import Array, Mask
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.problems import pose

OPTIMIZERS = ("newton", "minuit")


def choice(name: str, value: str, choices: tuple[str, ...]) -> str:
    """The value of an option, if it is one of the choices."""
    if value not in choices:
        raise InputError(
            f'{name} is "{value}", but must be one of {", ".join(choices)}.{near_misses(str(value), choices)}'
        )
    return value


def probability(name: str, value: float) -> float:
    """The value of an option, if it lies strictly between 0 and 1."""
    if not 0 < value < 1:
        hint = f" For {value:g}%, write {value / 100:g}." if 1 < value < 100 else ""
        raise InputError(f"{name} is {value}, but must lie between 0 and 1.{hint}")
    return value


def as_compiled(model: Any) -> CompiledModel:
    """The fast form of one of our models or of a stock pyhf one."""
    if isinstance(model, CompiledModel):
        return model
    from pyhf_gvm.extension.internals import compiled_for

    return compiled_for(model)


@dataclass(frozen=True)
class Fitter:
    """A model and a batch of problems for it; at first, the one that the user posed."""

    model: CompiledModel
    problem: Problem
    start: Array
    optimizer: str = "newton"
    rescues: list[Array] = field(default_factory=list)
    """The fits that needed Minuit. Copies of a fitter share this list, so a result knows of them all."""

    @classmethod
    def of(
        cls,
        data: Any,
        model: Any,
        init_pars: Any = None,
        par_bounds: Any = None,
        fixed_params: Any = None,
        optimizer: str = "newton",
    ) -> "Fitter":
        compiled = as_compiled(model)
        problem, start = pose(compiled, data, init_pars, par_bounds, fixed_params)
        return cls(compiled, problem, start, optimizer)

    @property
    def likelihood(self) -> Likelihood:
        return self.model.likelihood

    def floating_index(self, name: str | None = None) -> int:
        """The position of a parameter to test; by default, of the parameter of interest."""
        name = self.model.poi_name if name is None else name
        if name is None:
            raise InputError("the model has no parameter of interest. Set the measurement's poi.")
        index = self.model.parameters.index(name)
        if self.problem.lower[0, index] == self.problem.upper[0, index]:
            raise InputError(f'parameter "{name}" is fixed, so it cannot be tested. Let it float.')
        return index

    def with_range(self, index: int, lower: float | None, upper: float) -> "Fitter":
        """The same, with other bounds on one parameter. None keeps the lower one."""
        low = self.problem.lower[:, index] if lower is None else lower
        return replace(self, problem=self.problem.bounding(index, low, upper))

    def require_within_bounds(self, index: int, values: Any) -> None:
        """A value outside a parameter's bounds is no part of the model, so it cannot be tested."""
        low, high = self.problem.lower[0, index], self.problem.upper[0, index]
        if outside := [f"{value:g}" for value in np.ravel(values) if not low <= value <= high]:
            shown = " and ".join(list(dict.fromkeys(outside))[:2])
            raise InputError(
                f'this tests "{self.model.labels[index]}" at {shown}, '
                f"outside its bounds [{low:g}, {high:g}]. Widen them, in the measurement or with par_bounds."
            )

    def best(self) -> Minimum:
        """The global minimum of each problem."""
        return self.best_with_rivals(np.zeros(len(self.start)))[0]

    def best_with_rivals(self, margin: Array) -> tuple[Minimum, Rivals]:
        """The same, and the other minima that are within `margin` of it."""
        found, rivals = self.minimise(self.problem, self.start, margin)
        self.require_possible(self.problem, found)
        return found, rivals

    def conditional(self, problem: Problem, start: Array) -> Minimum:
        """The global minima of other problems. Where no parameters can give the data, the deviance is ∞."""
        return self.minimise(problem, start, np.zeros(len(start)))[0]

    def require_possible(self, problem: Problem, found: Minimum) -> None:
        for item in np.isinf(found.deviance).nonzero()[0]:
            counts, yields = problem.data.counts[item], self.model.expected(found.x[item])
            where = impossible_bins(self.likelihood, problem, yields)[item].argmax()
            raise InputError(
                f'bin "{self.model.bin_labels[where]}" has {counts[where]:g} observed, but its expected '
                f"yield is {round(yields[where], 12):g} and no allowed parameters raise it. "
                "Give it a background, or drop the bin."
            )

    def at_bound(self, problem: Problem, x: Array) -> tuple[str, ...]:
        """The floating parameters of a problem's first item that rest on a bound."""
        lower, upper = problem.lower[0], problem.upper[0]
        resting = (x <= lower) ^ (x >= upper)
        return tuple([self.model.labels[i] for i in resting.nonzero()[0].tolist()])

    def at_zero_yield(self, x: Array) -> Mask:
        """The empty bins whose yield stopped at 0. One that never had a yield doesn't count."""
        model, problem = self.model, self.problem
        at_zero = self.likelihood.bins.empty(problem.data.counts[0])
        if at_zero.any():
            at_zero &= model.expected(x) < problem.tolerance
            at_zero &= model.expected(model.init) > problem.tolerance
        return at_zero

    def item(self, item: int) -> "Fitter":
        """One of the problems, alone."""
        part = slice(item, item + 1)
        return replace(self, problem=self.problem.select(part), start=self.start[part])

    def minimise(self, problem: Problem, start: Array, margin: Array) -> tuple[Minimum, Rivals]:
        """The global minima of any problems, and their other minima within `margin`."""
        likelihood = self.likelihood
        if self.optimizer == "minuit":
            # Newton then finishes the job: Minuit knows of no other minima, and of no wall at zero yield.
            reached = migrad(likelihood, problem, start)
            start = np.where(reached.converged[:, None], reached.x, start)
        is_best_fit = (problem.fixed == self.problem.fixed[0]).all(axis=1)
        found, rivals = minimise_with_rivals(likelihood, problem, start, margin, is_best_fit)
        for item in (~found.converged).nonzero()[0]:
            part = slice(item, item + 1)
            found.assign(part, self._rescue(problem.select(part), found.select(part)))
        return found, rivals

    def _rescue(self, problem: Problem, stuck: Minimum) -> Minimum:
        """Let Minuit try a different way down."""
        reached = migrad(self.likelihood, problem, stuck.x)
        stuck = minimise(
            self.likelihood, problem, reached.x if reached.deviance < stuck.deviance else stuck.x
        )
        if stuck.converged[0]:
            self.rescues.append(stuck.x[0])
            return stuck
        farthest = np.nan_to_num(np.abs(stuck.x[0] - self.model.init), nan=np.inf).argmax()
        raise FitError(
            f'the fit did not converge. It stopped with "{self.model.labels[farthest]}" at '
            f"{stuck.x[0, farthest]:.4g}, the farthest from its start. Check that the model can describe "
            "the data, or give other starting values or bounds."
        )
