"""The next change of every variance scale, on the way to the marginal fit. Compiled.

Each term's own step assumes a linear model, and that no other term moves. These guards cover for both.
"""

import cython

if not cython.compiled:
    from pyhf_gvm.calibration.scale_estimate import plain_step, smooth_step, typical_share
    from pyhf_gvm.calibration.term_shares import TermShares
    from pyhf_gvm.linalg.memory import (
        INFINITY,
        Bool,
        Flags,
        Index,
        Memory,
        Nothing,
        Vector,
        exp,
        fabs,
        fill,
        log1p,
    )

KNOWN_SCALE_K = cython.declare(cython.double, 1e-9)
"""With a smaller k, a scale is its v."""
_LEAP = cython.declare(cython.double, 1.0)
"""In ln s. A step that goes this far beyond the plain one enters or leaves a tail."""
_DAMPING = cython.declare(cython.double, 0.5)
_RECOVERY = cython.declare(cython.double, 1.3)
"""Of a step that turns back, and of one that goes on."""
_BELOW_PROFILED = cython.declare(cython.double, 0.1)
"""In ln s: the farthest that a step goes below the profiled scale. A parabola underrates the cost of leaving
a tail."""
_RESTRAINT = cython.declare(cython.double, 0.125)


@cython.final
@cython.cclass
class ScaleSteps(Memory):
    steps: Vector
    """In ln s."""
    size: float
    """Of the steps, as the change of −2 ln L that they make near its minimum."""
    volume_change: float
    """What they are expected to add to Laplace's part of −2 ln L."""
    _shares: TermShares
    _plain: Vector
    _beyond: Vector
    """The part of each step past the plain one, and next, the limit of that."""
    _limit: Vector
    _damping: Vector
    _wants_to_leap: Flags
    _is_first: Bool

    def __init__(self, shares: TermShares) -> None:
        self._shares = shares
        count = shares.count
        self.steps = self.zeros(count)
        self._plain = self.zeros(count)
        self._beyond = self.zeros(count)
        self._limit, self._damping = self.zeros(count), self.zeros(count)
        self._wants_to_leap = self.zero_flags(count)

    @cython.cfunc
    def reset(self) -> Nothing:
        count = self._shares.count
        self._is_first = True
        fill(count, self.steps, 0)
        fill(count, self._limit, INFINITY)
        fill(count, self._damping, 1)

    @cython.cfunc
    def find(self, estimates: Vector, pull_squared: Vector) -> Nothing:
        """From each term's v and Q at the present scales."""
        shares = self._shares
        leaper = self._propose(estimates, pull_squared)
        # A term that leaps takes over a tension, so one is enough. In the first round, when all scales
        # move, its effect could not be judged.
        is_waiting: Bool = self._is_first and leaper >= 0
        self.size = INFINITY if is_waiting else 0
        self.volume_change = 0
        self._is_first = False
        for g in range(shares.count):
            self._wants_to_leap[g] = fabs(self._beyond[g]) > _LEAP
            if self._wants_to_leap[g] and (g != leaper or is_waiting):
                self._beyond[g] = 0
            step = self._plain[g] + self._beyond[g]
            turns_back: Bool = step * self.steps[g] < 0
            self._damping[g] = min(self._damping[g] * (_DAMPING if turns_back else _RECOVERY), 1)
            self.steps[g] = step = step * self._damping[g]
            if step:
                share = typical_share(shares.measured[g], shares.measured_square[g])
                self.size += (1 / shares.k[g] + shares.measured_square[g]) * step * step
                self.volume_change += shares.measured[g] / share * log1p(share * (exp(step) - 1))

    @cython.cfunc
    def _propose(self, estimates: Vector, pull_squared: Vector) -> Index:
        """Each term's own step. Returns the best measured of those that would leap, or -1."""
        shares = self._shares
        leaper = cython.cast(Index, -1)
        best_share = 0.0
        for g in range(shares.count):
            self._plain[g] = self._beyond[g] = 0
            if shares.k[g] > KNOWN_SCALE_K:
                estimate = estimates[g] / shares.scales[g]
                squared = pull_squared[g] / shares.scales[g]
                measured = max(shares.measured[g], 0)
                share = typical_share(measured, shares.measured_square[g])
                self._plain[g] = plain_step(estimate, squared, measured, shares.k[g])
                beyond = smooth_step(estimate, squared, measured, share, shares.k[g]) - self._plain[g]
                profiled = plain_step(estimate, squared, shares.size[g], shares.k[g])
                beyond = max(beyond, profiled - _BELOW_PROFILED - self._plain[g])
                self._beyond[g] = min(max(beyond, -self._limit[g]), self._limit[g])
                if fabs(self._beyond[g]) > _LEAP and share > best_share:
                    leaper, best_share = g, share
        return leaper

    @cython.cfunc
    def restrain(self) -> Nothing:
        """After steps that went uphill: limit the one that went far beyond the plain step, or else all."""
        shares = self._shares
        farthest: Index = 0
        for g in range(shares.count):
            farthest = g if fabs(self._beyond[g]) > fabs(self._beyond[farthest]) else farthest
        if fabs(self._beyond[farthest]) > _RESTRAINT:
            self._limit[farthest] = _RESTRAINT * fabs(self._beyond[farthest])
            # The model is not linear that far out. A weaker term would have to go farther still.
            for g in range(shares.count):
                if shares.measured[g] < shares.measured[farthest] and self._wants_to_leap[g]:
                    self._limit[g] = 0
        else:
            for g in range(shares.count):
                self._damping[g] *= _RESTRAINT
