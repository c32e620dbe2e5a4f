"""What every kind of inference starts from: a model, its data, and fits that succeed or raise."""

from collections.abc import Collection, Iterable

import numpy as np

from pyhf_gvm.arrays import Array, Mask
from pyhf_gvm.errors import FitError, InputError, near_misses
from pyhf_gvm.likelihood.likelihood import Likelihood
from pyhf_gvm.likelihood.problem import Minimum, Problem
from pyhf_gvm.search.minimum import by_minuit, global_minimum
from pyhf_gvm.spec.compiled import NO_SIGNAL, CompiledModel

OPTIMIZERS = ("newton", "minuit")
RIVAL_MARGIN = 4.0
"""Another minimum that is more than 2σ above the best one is not looked for."""
_AT_VERTEX = 1e-7
"""In −2 ln L: a fit whose signal gains no more than this has none."""
_EQUAL = 1e-4
"""In −2 ln L: minima that differ by less are equally low, as far as a fit can tell."""


def equally_low(best: Minimum) -> list[Array]:
    """Its parameters, and then those of the rivals that fit as well."""
    return [best.x, *(x for deviance, x in best.rivals if deviance < best.deviance + _EQUAL)]


class Fitter:
    """A model and one problem for it: the user's, or that of Asimov data or of a toy."""

    __slots__ = ("holds_hidden_poi", "likelihood", "model", "optimizer", "problem", "rescues", "start")

    def __init__(
        self, model: CompiledModel, problem: Problem, start: Array, optimizer: str = "newton"
    ) -> None:
        self.model, self.problem, self.start, self.optimizer = model, problem, start, optimizer
        self.likelihood: Likelihood = model.likelihood
        self.rescues: list[Minimum] = []
        """The fits that needed Minuit."""
        self.holds_hidden_poi = False
        """Whether the POI is held only because a mask hides its signal."""

    def of_problem(self, problem: Problem, start: Array | None = None) -> Fitter:
        """For another part of the same result, so the two share their `rescues`."""
        other = Fitter(self.model, problem, self.start if start is None else start, self.optimizer)
        other.rescues, other.holds_hidden_poi = self.rescues, self.holds_hidden_poi
        return other

    def floating_index(self, name: str | None = None) -> int:
        """The position of a parameter to test; by default, of the parameter of interest."""
        name = self.model.poi_name if name is None else name
        if name is None and (absent := self.model.absent_poi):
            hint = near_misses(absent, self.model.parameters.sets)
            raise InputError(f'parameter of interest: there is no parameter "{absent}".{hint} {NO_SIGNAL}')
        if name is None:
            raise InputError("the model has no parameter of interest. Set the measurement's poi.")
        index = self.model.parameters.index(name)
        if self.problem.lower[index] == self.problem.upper[index]:
            if self.model.idle()[index]:
                raise InputError(f'parameter "{name}" acts only on masked bins, so it cannot be tested.')
            raise InputError(f'parameter "{name}" is fixed, so it cannot be tested. Let it float.')
        return index

    def require_within_bounds(self, index: int, values: Iterable[float]) -> None:
        """A value outside a parameter's bounds is no part of the model, so it cannot be tested."""
        low = self.problem.lower[index]
        high = self.problem.upper[index]
        if outside := [f"{value:g}" for value in values if not low <= value <= high]:
            shown = " and ".join(list(dict.fromkeys(outside))[:2])
            raise InputError(
                f'this tests "{self.model.labels[index]}" at {shown}, outside its bounds '
                f"[{low:g}, {high:g}]. Widen them: in the measurement, with --bounds, or with par_bounds."
            )

    def best(self, margin: float = RIVAL_MARGIN) -> Minimum:
        """The global minimum, with its rivals."""
        return self.possible(self._best_among_equals(margin))

    def best_of_toy(self) -> Minimum:
        """The same search. Data that no parameters can give are a failed toy, not a fault of the input."""
        best = self._best_among_equals(0.0)
        if best.deviance == np.inf:
            raise FitError("no parameters can give this toy.")
        return best

    def _best_among_equals(self, margin: float) -> Minimum:
        """Where two values of the POI fit equally well, the larger is taken, whatever the start."""
        poi, has_turns = self.model.poi_index, self.model.signal_path is not None
        margin = max(margin, _EQUAL) if has_turns else margin
        best = self.minimise(self.problem, self.start, margin)
        if poi is None:
            return best
        if (largest := max(equally_low(best), key=lambda x: x[poi])) is not best.x:
            best = self.minimise(self.problem, largest, margin)
        if not has_turns:
            return best
        # Close to the vertex of c², a descent can cross it, and the search cannot tell the two sides apart.
        mirrored = self._with_poi(best.x, abs(best.x[poi]))
        if best.x[poi] < 0 and abs(self._deviance_at(mirrored) - best.deviance) < _AT_VERTEX:
            best = best._replace(x=mirrored)
        # A fit only nears the vertex of c², and what follows would depend on how near it happened to get.
        without = self._with_poi(best.x, 0)
        highest = max(self._deviance_at(without), self._deviance_at((without + best.x) / 2))
        return best._replace(x=without) if highest < best.deviance + _AT_VERTEX else best

    def _with_poi(self, x: Array, value: float) -> Array:
        return self.problem.clip(np.where(np.arange(len(x)) == self.model.poi_index, value, x))

    def _deviance_at(self, x: Array) -> float:
        return self.likelihood.deviance.at(x, self.problem.data)

    def minimise(self, problem: Problem, start: Array, margin: float = 0.0) -> Minimum:
        """The global minimum of any problem. Where no parameters can give the data, the deviance is ∞."""
        if self.optimizer == "minuit" and (reached := by_minuit(self.likelihood, problem, start)).converged:
            start = reached.x
        found = global_minimum(self.likelihood, problem, start, margin)
        return found if found.converged else self._rescue(problem, found, margin)

    def _rescue(self, problem: Problem, stuck: Minimum, margin: float) -> Minimum:
        """Let Minuit try a different way down."""
        reached = by_minuit(self.likelihood, problem, stuck.x)
        found = global_minimum(
            self.likelihood, problem, reached.x if reached.deviance < stuck.deviance else stuck.x, margin
        )
        if found.converged:
            self.rescues.append(found)
            return found
        farthest = np.nan_to_num(np.abs(found.x - self.model.init), nan=np.inf).argmax()
        raise FitError(
            f'the fit did not converge. It stopped with "{self.model.labels[farthest]}" at '
            f"{found.x[farthest]:.4g}, the farthest from its start. Check that the model can describe "
            "the data, or give other starting values or bounds."
        )

    def possible(self, found: Minimum) -> Minimum:
        """The fit, unless it has events with no yield or a negative yield."""
        if found.deviance < np.inf:
            return found
        counts = self.problem.data.counts
        yields = self.model.expected(found.x)
        bins = self.likelihood.bins
        least = np.where(bins.empty(counts), -self.problem.tolerance, 1e-20)
        where = (bins.is_poisson & (yields < least)).argmax()
        raise InputError(
            f'bin "{self.model.bin_labels[where]}" has {counts[where]:g} observed, but its expected '
            f"yield is {round(yields[where], 12):g} and no allowed parameters raise it. "
            "Give it a background, or drop the bin."
        )

    def resting(self, fit: Minimum, tested: Collection[int] = ()) -> list[int]:
        """The floating parameters that rest on a bound, in a fit that held the `tested` ones."""
        if not fit.is_on_edge:
            return []
        is_resting = (fit.x <= self.problem.lower) != (fit.x >= self.problem.upper)
        return [index for index in is_resting.nonzero()[0].tolist() if index not in tested]

    def at_bound(self, fit: Minimum, tested: Collection[int] = ()) -> tuple[str, ...]:
        return tuple([self.model.labels[index] for index in self.resting(fit, tested)])

    def at_zero_yield(self, fit: Minimum) -> list[int]:
        """The empty bins whose yield would go below 0, if it could."""
        if not fit.is_at_wall:
            return []
        model, tolerance = self.model, self.problem.tolerance
        at_zero: Mask = self.likelihood.bins.empty(self.problem.data.counts) & (
            model.expected(fit.x) < tolerance
        )
        # A bin that never had a yield doesn't count.
        return (at_zero & (model.expected(model.init) > tolerance)).nonzero()[0].tolist()
