"""What the minimiser needs to know of a function. Compiled."""

import cython

if not cython.compiled:
    from pyhf_gvm.linalg.memory import Bool, Flags, Index, Memory, Nothing, Vector


@cython.cclass
class Objective(Memory):
    """A smooth function on the scale of −ln L: a rise of ½ is one standard deviation."""

    size: Index
    inverse_width: Vector
    """For each variable, 1 / the change that makes a point a different one; 0 if there is no such scale."""
    is_nonlinear: Flags
    """The variables for which a quadratic model holds only over about one width."""
    is_separable: Flags
    """The variables that hardly affect the others, so that a step may simply be clipped at their bounds."""
    preconditioner_cost: float
    """Of `update_preconditioner`, in products with the Hessian."""

    @cython.cfunc
    def value(self, x: Vector) -> float:
        raise NotImplementedError

    @cython.cfunc
    def gradient(self, out: Vector) -> Nothing:
        """At the point last given to `value`. The methods below work at the point of the last gradient."""
        raise NotImplementedError

    @cython.cfunc
    def hessian_times(self, vector: Vector, out: Vector) -> Nothing:
        raise NotImplementedError

    @cython.cfunc
    def update_preconditioner(self, held: Flags, is_far: Bool, has_overshot: Bool) -> Nothing:
        """Factorise a positive approximation to the Hessian: one that is safe if the minimum `is_far`.

        Once a step `has_overshot`, it should err on the stiff side.
        """
        raise NotImplementedError

    @cython.cfunc
    def precondition(self, vector: Vector, out: Vector) -> Nothing:
        """Solve with that approximation. The held variables get 0."""
        raise NotImplementedError
