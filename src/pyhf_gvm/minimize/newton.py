"""A truncated Newton method with bounds (Nocedal and Wright, Numerical Optimization, section 7.1). Compiled.

Far from a minimum it steps with the preconditioner alone, which for a likelihood is Fisher scoring. Nearer,
it solves Newton's equations by preconditioned conjugate gradients, and so never forms the Hessian. Progress
is judged by the *decrement*: the fall in −2 ln L that a step promises.
"""

from typing import Any

import cython
from cython.cimports.cpython.exc import PyErr_CheckSignals

if not cython.compiled:
    from pyhf_gvm.linalg.memory import (
        INFINITY,
        Bool,
        Flags,
        Index,
        Memory,
        Nothing,
        Vector,
        add_scaled,
        copy,
        dot,
        fabs,
        fill,
        sqrt,
    )
    from pyhf_gvm.minimize.objective import Objective


@cython.final
@cython.cclass
class Newton(Memory):
    """Set `lower` and `upper`, which are equal for a fixed variable, and call `descend`."""

    objective: Objective
    size: Index
    lower: Vector
    upper: Vector
    give_up_above: float
    """A descent ends, unconverged, once it clearly won't get below this value."""
    known_minimum: Vector
    """It also ends once it is clearly heading for this point, if there is one."""
    most_iterations: Index
    """A descent ends unconverged after this many."""
    rough_tolerance: float
    """If it is not 0, any full step with a smaller decrement is the last, even one by scoring."""
    is_warm: Bool
    """Whether a descent starts near where the last one ended, so that a costly preconditioner can stay."""

    converged: Bool
    gave_up: Bool
    iterations: Index
    """Since it was last set to 0."""
    gradient: Vector
    held: Flags

    _step: Vector
    _direction: Vector
    _right_side: Vector
    _residual: Vector
    _preconditioned: Vector
    _search: Vector
    _product: Vector
    _trial: Vector
    _is_far: Bool
    _has_overshot: Bool
    _tolerance: float
    _stale_products: float
    _is_exact: Bool
    _radius: float
    """Of the trust region, in scoring steps."""
    _reach: float
    """The length of the last step, likewise."""

    # See `NewtonSettings`.
    _switch_to_hessian: float
    _most_scoring_steps: Index
    _forcing: float
    _longest_newton_step: float
    _most_cg_steps: Index
    _step_limit: float
    _sufficient_decrease: float
    _last_step: float
    _most_pins: Index
    _rounding_noise: float
    _optimism: float
    _retreat: float
    _patience: Index
    _cheap_preconditioner: float

    def __init__(self, objective: Objective, settings: Any) -> None:
        self.objective = objective
        self.size = size = objective.size
        self.give_up_above = INFINITY
        self.lower = self.zeros(size)
        self.upper = self.zeros(size)
        self.gradient = self.zeros(size)
        self._step = self.zeros(size)
        self._direction = self.zeros(size)
        self._trial = self.zeros(size)
        self._right_side = self.zeros(size)
        self._residual = self.zeros(size)
        self._search = self.zeros(size)
        self._preconditioned, self._product = self.zeros(size), self.zeros(size)
        self.held = self.zero_flags(size)
        self._switch_to_hessian = settings.switch_to_hessian
        self._most_scoring_steps = settings.most_scoring_steps
        self._forcing = settings.forcing
        self._longest_newton_step = settings.longest_newton_step
        self._most_cg_steps = settings.most_cg_steps
        self._step_limit = settings.step_limit
        self._sufficient_decrease = settings.sufficient_decrease
        self._last_step = settings.last_step
        self._most_pins = settings.most_pins
        self.most_iterations = settings.most_iterations
        self._rounding_noise = settings.rounding_noise
        self._optimism = settings.optimism
        self._cheap_preconditioner = settings.cheap_preconditioner
        self._patience = settings.patience
        self._retreat = settings.retreat

    @cython.cfunc
    def descend(self, x: Vector, tolerance: float, is_far: Bool) -> float:
        """Move x to the nearest minimum, and return the value there. The objective is left at x."""
        self.clip(x)
        self.converged = self.gave_up = False
        self._is_far, self._tolerance = False, tolerance
        if self.is_cheap() or not self.is_warm:
            self._is_far, self._stale_products = is_far, INFINITY
        self._has_overshot = False
        self._radius = self._longest_newton_step
        value = self.objective.value(x)
        first_distance = self._distance_to_known(x)
        for iteration in range(self.most_iterations):
            PyErr_CheckSignals()
            self.iterations += 1
            self.objective.gradient(self.gradient)
            decrement = self._choose_step(x)
            if not decrement < INFINITY:
                break
            if not self._is_far and decrement < tolerance * 1e-6:
                self.converged = True
                break
            if self._is_hopeless(x, value, decrement, first_distance, iteration):
                self.gave_up = True
                break
            reached, length = self._line_search(x, value, decrement)
            fall = 2 * (value - reached)
            value = reached
            if not self._is_far:
                self._resize_trust_region(length)
            if not self._is_far and length == 0:
                self.converged = decrement < self._rounding_noise + 1e-10 * value
                break
            # Where the quadratic model was this good, the step that would follow is negligible.
            is_as_promised: Bool = (
                length == 1 and self._is_exact and fabs(fall - decrement) < 0.02 * decrement
            )
            negligible: float = min(tolerance * self._last_step, 0.1) if is_as_promised else 0
            is_roughly_there: Bool = length == 1 and decrement < self.rough_tolerance
            if is_roughly_there or (not self._is_far and decrement < max(tolerance, negligible)):
                self.converged = True
                break
            # A scoring step that did as promised shows that the quadratic model holds, however long it was.
            is_near: Bool = decrement < self._switch_to_hessian or (is_as_promised and not self.is_cheap())
            if length == 0 or is_near or iteration >= self._most_scoring_steps:
                self._is_far = False
        return value

    @cython.cfunc
    @cython.exceptval(check=False)
    def clip(self, x: Vector) -> Nothing:
        for i in range(self.size):
            x[i] = min(max(x[i], self.lower[i]), self.upper[i])

    @cython.cfunc
    @cython.exceptval(check=False)
    def find_stopped(self, x: Vector, out: Flags) -> Nothing:
        """Mark the variables that are fixed, or that rest on a bound."""
        for i in range(self.size):
            out[i] = not self.lower[i] < x[i] < self.upper[i]

    @cython.cfunc
    @cython.exceptval(check=False)
    def _resize_trust_region(self, length: float) -> Nothing:
        """A step that the line search cuts short loses its useful part too, so aim shorter next time."""
        if length < 1:
            self._radius = max(length * self._reach, 1)
        else:
            self._radius = min(max(self._radius, 2 * self._reach), self._longest_newton_step)

    @cython.cfunc
    def is_cheap(self) -> Bool:
        """Whether to update the preconditioner at every step, and not only once products cost as much."""
        return self.objective.preconditioner_cost < self._cheap_preconditioner

    @cython.cfunc
    def _choose_step(self, x: Vector) -> float:
        """Follow Newton's step to the first bound, pin that variable there, aim again, and so on."""
        has_changed: Bool = self.is_cheap() or self._is_far
        lower, upper, gradient, held = self.lower, self.upper, self.gradient, self.held
        for i in range(self.size):
            # The gradient's sign is a toss-up, so it is looked at only on a bound.
            is_held: Bool = (x[i] == lower[i] and gradient[i] > 0) or (
                x[i] == upper[i] and not gradient[i] > 0
            )
            has_changed |= held[i] != is_held
            held[i] = is_held
            self._right_side[i] = 0 if is_held else -gradient[i]
        fill(self.size, self._step, 0)
        self._is_exact = True
        for _ in range(self._most_pins):
            if has_changed or self._stale_products > self.objective.preconditioner_cost:
                self.objective.update_preconditioner(self.held, self._is_far, self._has_overshot)
                self._stale_products = 0
            self._solve_newton()
            has_changed = self._advance_to_bound(x)
            if not has_changed:
                break
            self._is_exact = False
        return -dot(self.size, self.gradient, self._step)

    @cython.cfunc
    def _advance_to_bound(self, x: Vector) -> Bool:
        """Add as much of `_direction` to the step as the bounds allow. True if a variable was pinned."""
        if self._is_within_bounds(x):
            add_scaled(self.size, 1, self._direction, self._step)
            return False
        share = 1.0
        for i in range(self.size):
            self._trial[i] = self._room(x, i)
            if self._trial[i] == 0 or not self.objective.is_separable[i]:
                share = min(share, self._trial[i])
        for i in range(self.size):
            self._step[i] += share * self._direction[i]
            self._right_side[i] *= 1 - share
            if self._trial[i] <= share < 1:
                # Past the bound, so that clipping lands exactly on it.
                self._step[i] *= 1 + 1e-12
                self.held[i], self._right_side[i] = True, 0
            elif self._trial[i] < 1:
                self._is_exact = False
        return share < 1

    @cython.cfunc
    @cython.exceptval(check=False)
    def _is_within_bounds(self, x: Vector) -> Bool:
        """After all of `_direction`. Nearly every step is, and this loop runs on vectors."""
        beyond = 0.0
        for i in range(self.size):
            reached = x[i] + self._step[i] + self._direction[i]
            beyond += max(self.lower[i] - reached, 0) + max(reached - self.upper[i], 0)
        return beyond == 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def _room(self, x: Vector, i: Index) -> float:
        """The share of `_direction` after which a variable meets its bound, if that is less than 1."""
        reached = x[i] + self._step[i]
        move = self._direction[i]
        if reached + move < self.lower[i] and move < 0:
            return max((self.lower[i] - reached) / move, 0)
        if reached + move > self.upper[i] and move > 0:
            return max((self.upper[i] - reached) / move, 0)
        return 1

    @cython.cfunc
    def _solve_newton(self) -> Nothing:
        """Steihaug's conjugate gradients (algorithm 7.2), with lengths measured by the preconditioner."""
        size, solution, search = self.size, self._direction, self._search
        residual, product = self._residual, self._product
        self.objective.precondition(self._right_side, search)
        remaining = first = dot(size, self._right_side, search)
        if self._is_far or not first > 0:
            copy(size, search, solution)
            return
        wanted = max(first * min(self._forcing, first), self._tolerance / 10)
        radius_squared = self._radius**2 * first
        solution_squared = 0.0
        overlap = 0.0
        search_squared = first
        copy(size, self._right_side, residual)
        fill(size, solution, 0)
        for _ in range(self._most_cg_steps):
            self.objective.hessian_times(search, product)
            self._stale_products += 1
            for i in range(size):
                product[i] = 0 if self.held[i] else product[i]
            curvature = dot(size, search, product)
            room = overlap * overlap + search_squared * (radius_squared - solution_squared)
            longest = (sqrt(room) - overlap) / search_squared
            if not curvature * longest > remaining:
                add_scaled(size, longest, search, solution)
                self._reach = self._radius
                break
            length = remaining / curvature
            add_scaled(size, length, search, solution)
            add_scaled(size, -length, product, residual)
            self.objective.precondition(residual, self._preconditioned)
            ratio = dot(size, residual, self._preconditioned) / remaining
            remaining *= ratio
            solution_squared += length * (2 * overlap + length * search_squared)
            self._reach = sqrt(solution_squared / first)
            if not remaining > wanted:
                return
            overlap = ratio * (overlap + length * search_squared)
            search_squared = remaining + ratio * ratio * search_squared
            for i in range(size):
                search[i] = self._preconditioned[i] + ratio * search[i]
        self._is_exact = False

    @cython.cfunc
    def _line_search(self, x: Vector, value: float, decrement: float) -> tuple[float, float]:
        """Backtrack until Armijo's condition holds. Returns the new value and the share of the step taken."""
        length = 1.0
        for i in range(self.size):
            longest = self._step_limit + fabs(x[i])
            if self.objective.is_nonlinear[i] and fabs(length * self._step[i]) > longest:
                length = longest / fabs(self._step[i])
        while True:
            for i in range(self.size):
                self._trial[i] = x[i] + length * self._step[i]
            self.clip(self._trial)
            reached = self.objective.value(self._trial)
            promised = length * decrement
            if reached < value - self._sufficient_decrease * promised:
                copy(self.size, self._trial, x)
                return reached, length
            if not promised > 1e-13 * (1 + fabs(value)):
                return self.objective.value(x), 0.0
            self._has_overshot = True
            parabola = promised / (2 * (reached - value + promised))
            length *= min(parabola, 0.5) if parabola > 0.2 else 0.2

    @cython.cfunc
    def _is_hopeless(
        self, x: Vector, value: float, decrement: float, first_distance: float, iteration: Index
    ) -> Bool:
        if self.known_minimum == cython.NULL:
            return False
        for i in range(self.size):
            self._trial[i] = x[i] + self._step[i]
        if self._distance_to_known(self._trial) < self._retreat * min(first_distance, 1):
            return True
        is_behind = 2 * (value - self.give_up_above) > self._optimism * decrement
        return is_behind and (iteration >= self._patience or decrement < 0.05)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _distance_to_known(self, x: Vector) -> float:
        """The largest difference of a variable, in its widths."""
        if self.known_minimum == cython.NULL:
            return 0
        distance = 0.0
        for i in range(self.size):
            distance = max(distance, fabs(x[i] - self.known_minimum[i]) * self.objective.inverse_width[i])
        return distance
