"""The tuned numbers of the Newton method. Falls and tolerances are in −2 ln L."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NewtonSettings:
    switch_to_hessian: float = 3.0
    most_scoring_steps: int = 8
    forcing: float = 0.02
    longest_newton_step: float = 8.0
    most_cg_steps: int = 30
    step_limit: float = 2.0
    sufficient_decrease: float = 0.01
    damping_threshold: float = 0.6
    damping_growth: float = 4.0
    damping_decay: float = 8.0
    least_damping: float = 0.05
    last_step: float = 1000.0
    most_pins: int = 10
    most_iterations: int = 400
    rounding_noise: float = 1e-4
    optimism: float = 5.0
    retreat: float = 0.25
    patience: int = 1
    cheap_preconditioner: float = 3.0
