"""The likelihood as an objective: its value, gradient, Fisher information and Hessian. Compiled.

A *deviance* is −2 ln L above the saturated model. The objective is half of it, so that its inverse Hessian
is the covariance. An instance holds the state of one evaluation, so each thread has its own.
"""

from typing import Any

import cython
import numpy as np

if not cython.compiled:
    from pyhf_gvm.likelihood.constraints import Constraints, scale_penalty
    from pyhf_gvm.likelihood.densities import LEAST_YIELD, Densities, poisson_saturated
    from pyhf_gvm.likelihood.yield_curvature import YieldCurvature
    from pyhf_gvm.likelihood.yields import Yields
    from pyhf_gvm.linalg.bin_space import BinSpace
    from pyhf_gvm.linalg.functions import Functions
    from pyhf_gvm.linalg.information import Information
    from pyhf_gvm.linalg.jacobian import Jacobian
    from pyhf_gvm.linalg.memory import (
        Bool,
        Flags,
        Index,
        Nothing,
        Vector,
        as_array,
        as_flags,
        as_vector,
        copy,
        dot,
        fill,
        log,
        sqrt,
    )
    from pyhf_gvm.linalg.parameter_space import ParameterSpace
    from pyhf_gvm.minimize.objective import Objective

_LEAST_PRECISION = cython.declare(cython.double, 0.1)
"""The share of a constraint's curvature that the preconditioner keeps, however soft the true one is."""


@cython.final
@cython.cclass
class Deviance(Objective):
    jacobian: Jacobian
    yields: Yields
    curvature: YieldCurvature
    densities: Densities
    constraints: Constraints
    information: Information
    work: float
    """Of an evaluation, in entries. The 200 stand for what even the smallest model costs."""
    free_count: Index
    is_factor: Flags
    has_alpha_in_formula: Bool
    """The screens for other valleys know nothing of what such an α does."""
    _is_curvature_current: Bool
    _constraint_curvature: Vector
    _by_bin: Vector
    _pulls: Vector
    _by_parameter: Vector

    def __init__(self, cells: Any, bins: Any, auxiliary: Any, plan: Any) -> None:
        self.jacobian = Jacobian(cells.layout)
        self.size = cells.layout.size
        self.yields = Yields(cells, self.jacobian)
        self.constraints = Constraints(auxiliary)
        self.curvature = YieldCurvature(self.yields)
        self.densities = Densities()
        self.densities.describe(bins, self.jacobian, self.yields.typical)
        shared = self.jacobian, plan.kept, auxiliary.correlated, auxiliary.coupling
        self.information = (
            BinSpace(*shared, plan.absorbed, plan.bundles) if len(plan.absorbed) else ParameterSpace(*shared)
        )
        self.work = len(cells.shifts.odd) + 2 * len(cells.norms.odd) + int(cells.layout.first_entry[-1]) + 200
        self.free_count = np.count_nonzero(auxiliary.widths == 0)
        self.preconditioner_cost = plan.cost / self.work
        is_nonlinear = np.zeros(self.size, dtype=bool)
        is_nonlinear[cells.curved_sources // 2] = True
        in_formulas = cells.formula_parameters[auxiliary.widths[cells.formula_parameters] == 1]
        is_nonlinear[in_formulas] = True
        self.has_alpha_in_formula = len(in_formulas) > 0
        self.is_nonlinear = self.flags(is_nonlinear)
        self.is_factor = self.flags(np.bincount(cells.factors.source, minlength=self.size))
        self.is_separable = self.flags(cells.layout.is_local)
        self.inverse_width = self.vector(np.sqrt(auxiliary.inverse_variance))
        self._constraint_curvature = self.zeros(self.size)
        self._by_parameter = self.zeros(self.size)
        self._by_bin = self.zeros(self.jacobian.bins)
        self._pulls = self.zeros(self.size)

    @cython.cfunc
    def load(self, data: Any) -> Nothing:
        self.densities.load(as_vector(data.counts, self.jacobian.bins))
        self.constraints.load(data)
        self.yields.rounding = 0

    @cython.cfunc
    def value(self, x: Vector) -> float:
        self.yields.evaluate(x)
        self._is_curvature_current = False
        return (self.densities.deviance(self.yields.totals) + self.constraints.deviance(x)) / 2

    @cython.cfunc
    def differentiate(self) -> Nothing:
        if not self.yields.is_differentiated:
            self.yields.differentiate()
            self.densities.whiten_jacobian()

    @cython.cfunc
    def gradient(self, out: Vector) -> Nothing:
        self.differentiate()
        self.constraints.gradient(self.constraints.scales, out)
        self.jacobian.add_transposed_times(self.densities.score, out, True)
        self.constraints.curvature(out, self._constraint_curvature)

    @cython.cfunc
    def update_curvature(self) -> Nothing:
        if not self._is_curvature_current and not self.yields.is_linear:
            self.plain_scores()
            self.curvature.update()
            self._is_curvature_current = True

    @cython.cfunc
    def plain_scores(self) -> Vector:
        """∂(−ln L) by each bin's yield, not whitened."""
        self.densities.by_plain_yields(self.densities.score, self.curvature.score)
        return self.curvature.score

    @cython.cfunc
    def hessian_times(self, vector: Vector, out: Vector) -> Nothing:
        for i in range(self.size):
            out[i] = self._constraint_curvature[i] * vector[i]
        self.jacobian.add_gram_times(self.densities.weight, vector, out)
        self.constraints.add_rest_of_hessian_times(vector, out)
        if not self.yields.is_linear:
            self.update_curvature()
            self.curvature.add_times(vector, out)

    @cython.cfunc
    def update_preconditioner(self, held: Flags, is_far: Bool, has_overshot: Bool) -> Nothing:
        """Fisher's information if far. Near, the observed one plus the rest of the Hessian's diagonal.

        Fisher's leaves out the yields' own curvature. Once a step has overshot, its positive part is added.
        """
        information, constraints, change = self.information, self.constraints, self._by_parameter
        constraints.expected_precision(constraints.scales, information)
        self.densities.positive_weights(self.yields.totals, is_far, information.weight)
        fill(self.size, change, 0)
        if is_far and has_overshot:
            self.update_curvature()
            self.curvature.whole_diagonal(change)
            for i in range(self.size):
                change[i] = max(change[i], 0)
        elif not is_far:
            self.update_curvature()
            self.curvature.whole_diagonal(change)
            for term in range(constraints.terms):
                if constraints.term_size[term] == 1:
                    i = constraints.members[constraints.first_member[term]]
                    change[i] -= constraints.softening(term) * constraints.weighted[i] ** 2
            for j in range(constraints.correlated_count):
                change[constraints.correlated[j]] = max(change[constraints.correlated[j]], 0)
        for i in range(self.size):
            own = self._constraint_curvature[i]
            information.precision[i] = max(own + change[i], _LEAST_PRECISION * own)
        information.factorise(held)

    @cython.cfunc
    def precondition(self, vector: Vector, out: Vector) -> Nothing:
        self.information.solve(vector, out)

    @cython.cfunc
    def factorise_fisher(self, scales: Vector, held: Flags, least_yield: float) -> Nothing:
        """The expected information where the slope was last taken, with Gaussian terms of these scales."""
        self.densities.expected_weights(self.yields.totals, least_yield, self.information.weight)
        self.factorise_at_scales(scales, held)

    @cython.cfunc
    def factorise_at_scales(self, scales: Vector, held: Flags) -> Nothing:
        """The same, with the weights of the bins already set."""
        self.constraints.expected_precision(scales, self.information)
        self.information.factorise(held)

    @cython.cfunc
    def measured_share(self, term: Index) -> float:
        """1 − A, along the direction in which a term is pulled. The Fisher information must be inverted."""
        constraints, information, pulls = self.constraints, self.information, self._pulls
        members = constraints.members + constraints.first_member[term]
        size = constraints.first_member[term + 1] - constraints.first_member[term]
        unmeasured = information.variance[members[0]] * information.precision[members[0]]
        if size > 1:
            fill(self.size, pulls, 0)
            for m in range(size):
                pulls[members[m]] = constraints.weighted[members[m]]
            information.solve(pulls, self._by_parameter)
            unmeasured = dot(self.size, pulls, self._by_parameter) / (
                constraints.scales[term] * constraints.pull_squared[term]
            )
        return 1 - unmeasured if unmeasured < 1 - 1e-9 else 1e-9

    @cython.cfunc
    def may_be_flat(self, fixed: Flags, gradient: Vector) -> Bool:
        """From the last factorisation of a fit. False means that the data determine every free parameter."""
        information, own = self.information, self._by_parameter
        self.jacobian.weighted_squares(information.weight, own)
        for i in range(self.size):
            if self._constraint_curvature[i] == 0 and not fixed[i]:
                row = information.place[i]
                if row < 0 or own[i] < 1e-50 or (information.held[i] and gradient[i] ** 2 < 1e-4 * own[i]):
                    return True
                pivot = information.block[row * information.kept_count + row]
                if not information.held[i] and pivot * pivot < 1e-7 * own[i]:
                    return True
        return False

    # For Python. Those that take no point work at the last one given to `at`.

    def expected(self, x: Any) -> Any:
        self.yields.evaluate(as_vector(x, self.size))
        return as_array(self.yields.totals, self.jacobian.bins)

    def cell_yields(self, x: Any, count: Index) -> Any:
        self.yields.evaluate(as_vector(x, self.size))
        return as_array(self.yields.cells, count)

    def at(self, x: Any, data: Any) -> float:
        """The deviance."""
        self.load(data)
        return 2 * self.value(as_vector(x, self.size))

    def slope(self) -> Any:
        """The gradient of half the deviance."""
        self.gradient(self._by_parameter)
        return as_array(self._by_parameter, self.size)

    def hessian_product(self, vector: Any) -> Any:
        """After `slope`. It lets the tests check `hessian_times`."""
        self.hessian_times(as_vector(vector, self.size), self._by_parameter)
        return as_array(self._by_parameter, self.size)

    def terms(self) -> tuple[Any, Any]:
        """Each term's Q and ŝ."""
        count = self.constraints.terms
        return as_array(self.constraints.pull_squared, count), as_array(self.constraints.scales, count)

    def saturated(self, data: Any) -> float:
        """−2 ln L where each Poisson rate equals its count."""
        constraints = self.constraints
        total = 0.0
        self.load(data)
        for b in range(self.jacobian.bins):
            total += poisson_saturated(self.densities.counts[b]) if self.densities.is_poisson[b] else 0
        for i in range(constraints.poisson_count):
            total += poisson_saturated(constraints.auxiliary[constraints.poisson[i]])
        return total

    def log_density(self, truth: Any, toy: Any) -> float:
        """Of drawing a toy, up to a part that does not depend on the truth."""
        constraints = self.constraints
        total = 0.0
        scales = as_vector(truth.scales, constraints.terms)
        means = as_vector(truth.mean_estimates, constraints.terms)
        self.load(toy)
        for g in range(constraints.terms):
            total += scale_penalty(
                means[g], constraints.estimates[g], constraints.k[g], 0
            ) + constraints.term_size[g] * log(scales[g])
            constraints.hold_scale(g, scales[g])
        total += self.densities.deviance(as_vector(truth.yields, self.jacobian.bins))
        total += constraints.deviance(as_vector(truth.x, self.size))
        return -total / 2

    def use_fisher(self, held: Any, least_yield: float = LEAST_YIELD) -> None:
        """Make `solve` and `variances` work with the expected information, at ŝ."""
        self.differentiate()
        self.factorise_fisher(self.constraints.scales, as_flags(held, self.size), least_yield)

    def use_matrix(self, held: Any, weight: Any, precision: Any) -> None:
        """Make them work with Jᵀ W J + this diagonal + the correlations."""
        self.differentiate()
        self.constraints.expected_precision(self.constraints.scales, self.information)
        copy(self.jacobian.bins, as_vector(weight, self.jacobian.bins), self.information.weight)
        copy(self.size, as_vector(precision, self.size), self.information.precision)
        self.information.factorise(as_flags(held, self.size))

    def solve(self, vector: Any) -> Any:
        self.information.solve(as_vector(vector, self.size), self._by_parameter)
        return as_array(self._by_parameter, self.size)

    def variances(self) -> Any:
        self.information.invert()
        return as_array(self.information.variance, self.size)

    def variances_of(self, functions: Functions) -> Any:
        return functions.variances(self.information)

    def own_information(self) -> Any:
        """The diagonal of Jᵀ W J."""
        self.jacobian.weighted_squares(self.information.weight, self._by_parameter)
        return as_array(self._by_parameter, self.size)

    def effect(self, vector: Any) -> Any:
        """J v, in whitened bins."""
        fill(self.jacobian.bins, self._by_bin, 0)
        self.jacobian.add_times(as_vector(vector, self.size), self._by_bin, True)
        return as_array(self._by_bin, self.jacobian.bins)

    def whitened(self, by_bin: Any) -> Any:
        copy(self.jacobian.bins, as_vector(by_bin, self.jacobian.bins), self._by_bin)
        self.densities.whiten(self._by_bin)
        return as_array(self._by_bin, self.jacobian.bins)

    def hessian_parts(self) -> tuple[Any, Any, Any, Any]:
        """Each bin's weight; the constraints' diagonal; the yields' diagonal; and w √c, for the softening."""
        constraints, size = self.constraints, self.size
        self.differentiate()
        self.update_curvature()
        # With no gradient, the Poisson constraints get their observed curvature.
        fill(size, self._by_parameter, 0)
        constraints.curvature(self._by_parameter, self._constraint_curvature)
        for i in range(size):
            if constraints.term_of[i] < constraints.terms:
                self._by_parameter[i] = constraints.weighted[i] * sqrt(
                    constraints.softening(constraints.term_of[i])
                )
        self.densities.positive_weights(self.yields.totals, False, self._by_bin)
        return (
            as_array(self._by_bin, self.jacobian.bins),
            as_array(self._constraint_curvature, size),
            as_array(self.curvature.diagonal, size),
            as_array(self._by_parameter, size),
        )

    def channel_parts(self, channel: Index, weight: Any) -> tuple[Any, Any, Any]:
        """After `hessian_parts`: a view of a channel's Jacobian, and `YieldCurvature.halves`.

        The first of those also holds half of Jᵀ W J.
        """
        jacobian = self.jacobian
        columns = jacobian.columns_in(channel)
        gram = np.empty((columns, columns))
        jacobian.fill_gram(channel, as_vector(weight, jacobian.bins), as_vector(gram, columns * columns))
        np.fill_diagonal(gram, gram.diagonal() / 2)
        shared_half, local_half = self.curvature.halves(channel)
        block = jacobian.array[jacobian.first_entry[channel] : jacobian.first_entry[channel + 1]]
        return (
            block.reshape(jacobian.rows_in(channel), jacobian.width[channel]),
            shared_half + gram,
            local_half,
        )
