"""The tuned numbers of the Newton method. Falls and tolerances are in −2 ln L.

For each, tests/search/test_settings.py has a model whose fit fails, or does more work, without it.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class NewtonSettings:
    switch_to_hessian: float = 3.0
    """The decrement at which scoring hands over to Newton. Farther out, the Hessian is often indefinite."""
    most_scoring_steps: int = 8
    """Scoring converges only linearly, and slowly where the model fits badly."""
    forcing: float = 0.05
    """Conjugate gradients stop at this share of the first residual. An early step need not be exact."""
    longest_newton_step: float = 8.0
    """In scoring steps. It is how far a direction of no or negative curvature is followed."""
    most_cg_steps: int = 30
    """For one Newton step. A good preconditioner needs two or three."""
    step_limit: float = 2.0
    """A nonlinear variable moves by at most this plus its size, or it would leap into a far valley."""
    sufficient_decrease: float = 0.01
    """Armijo's constant: the share of the promised fall that a step must deliver."""
    last_step: float = 1000.0
    """In tolerances. Convergence is quadratic, so a step this small that keeps its promise is the last."""
    most_pins: int = 10
    """How many times one step may meet a bound and aim again. Clipping alone can point a step uphill."""
    most_iterations: int = 400
    """Then the fit counts as failed. Long, curved valleys take over a hundred."""
    rounding_noise: float = 1e-4
    """A decrement that no step can realise still counts as converged below this."""
    optimism: float = 4.0
    """A restart is given up once it is more than this many decrements behind."""
    patience: int = 1
    """The steps that it gets first, since the decrement says little at the point where it was put."""
    retreat: float = 0.5
    """It is also given up once it aims within this many widths of the minimum that is known."""
    cheap_preconditioner: float = 3.0
    """In Hessian products. A preconditioner that costs less is updated at every step."""
