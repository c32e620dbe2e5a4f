"""The expected band: CLs for data that lie one or two σ from the Asimov data.

pyhf's formula takes the root of the statistic to move by as much. Heavy tails bend that line, so there each
edge gets data of its own: the likeliest ones in which the fitted signal is off by that many σ.
"""

import math

import numpy as np

from pyhf_gvm.arrays import Array, Mask
from pyhf_gvm.calibration import asymptotics
from pyhf_gvm.calibration.asymptotics import BAND, TailProbabilities
from pyhf_gvm.calibration.distributions import normal_tail
from pyhf_gvm.infer.profiling.statistic import Profile, Ratio
from pyhf_gvm.likelihood.problem import Minimum, Problem
from pyhf_gvm.search.minimum import local_minimum

_EDGES = tuple(n for n in BAND if n)
_STUDENT_BEND = (0.2, 0.4)
"""Of z²/D at the band's far edge. Student's law bends z by a quarter of that, so the formula is good to 5%
up to the first. Between the two, the edges' own data take over gradually."""
_SCALE_GROWTH = (2.0, 4.0)
"""The same, for a term that has begun to absorb the signal."""
_REFINEMENTS = 3
_REACH, _STEPS = 4, 1601
_FARTHEST = 1e6
"""In σ: the offset of data that the tested value cannot give."""


def bend_of(asimov: Ratio) -> float:
    """The weight of the edges' own data, from 0 to 1."""
    if (tails := asimov.calibrated.tails) is None:
        return 0.0
    bend = (math.sqrt(asimov.corrected) + max(BAND)) ** 2 / tails.freedom
    return min(max(0.0, _ramp(bend, *_STUDENT_BEND), _ramp(tails.growth, *_SCALE_GROWTH)), 1.0)


def _ramp(value: float, start: float, end: float) -> float:
    return (value - start) / (end - start)


def _quantiles(offsets: list[float]) -> list[float]:
    """They are out of order if a deficit makes a scale grow, and so weakens the test."""
    if offsets == sorted(offsets, reverse=True):
        return offsets
    normal = np.linspace(-_REACH, _REACH, _STEPS)
    ends = [2 * offsets[-1] - offsets[-3], 2 * offsets[0] - offsets[2]]
    curve = np.interp(normal, [-_REACH, *BAND[::-1], _REACH], [ends[0], *offsets[::-1], ends[1]])
    order = np.argsort(curve)
    weights = np.exp(-(normal[order] ** 2) / 2)
    below = (np.cumsum(weights) - weights / 2) / weights.sum()
    return list(np.interp([1 - normal_tail(n) for n in BAND], below, curve[order]).tolist())


class Band:
    def __init__(self, asimov: Profile, test_stat: str, clipped: bool) -> None:
        self._asimov, self._test_stat, self._clipped = asimov, test_stat, clipped
        self._profiles: dict[int, Profile] = {}

    def at(self, value: float, asimov: Ratio) -> list[TailProbabilities]:
        """From the Asimov data's ratio at this value."""
        bend = bend_of(asimov)
        own = [ratio.corrected for ratio in self.own_ratios(value, asimov)] if bend else []
        return self.from_statistics(value, bend, asimov.corrected, *own)

    def own_ratios(self, value: float, asimov: Ratio) -> list[Ratio]:
        """Of each edge's data, two-sided. The search for other valleys is that of the Asimov data."""
        ratios = []
        for profile in map(self._profile, _EDGES):
            likelihood, problem = (
                profile.fitter.likelihood,
                profile.fitter.problem.holding(profile.tested, value),
            )
            fits = [local_minimum(likelihood, problem, start) for start in (asimov.fit.x, profile.best.x)]
            converged = [fit for fit in fits if fit.converged] or [profile.conditional(value)]
            ratios.append(profile.of(min(converged, key=lambda fit: fit.deviance)))
        return ratios

    def from_statistics(
        self, value: float, bend: float, asimov: float, *own: float
    ) -> list[TailProbabilities]:
        """`own` are from `own_ratios`, and are needed only with a bend."""
        offsets = {n: float(n) for n in BAND}
        for edge, statistic in zip(_EDGES, own if bend else (), strict=False):
            sign = 1 if self._profile(edge).counts_against(self._test_stat, value) else -1
            offset = asymptotics.offset_of(sign * math.sqrt(statistic), asimov, self._test_stat)
            offsets[edge] += bend * (min(offset, _FARTHEST) - edge)
        quantiles = _quantiles(list(offsets.values()))
        return [asymptotics.expected(offset, asimov, clipped=self._clipped) for offset in quantiles]

    def _profile(self, offset: int) -> Profile:
        """Of the data at this offset, in the sense of `BAND`."""
        if offset not in self._profiles:
            asimov, truth = self._asimov, self._truth(offset if self._test_stat == "q0" else -offset)
            problem = self._expecting(truth)
            fitter = asimov.fitter.of_problem(problem, problem.clip(truth))
            is_exact = (fitter.start == truth).all() and not self._is_cut(truth).any()
            best = Minimum(truth, 0.0) if is_exact else fitter.minimise(problem, fitter.start)
            self._profiles[offset] = Profile(fitter, asimov.tested, asimov.calibration, best)
        return self._profiles[offset]

    def _truth(self, sigmas: int) -> Array:
        """The likeliest fit to data whose POI is off by this many σ, if every uncertainty is as quoted."""
        asimov, likelihood = self._asimov, self._asimov.fitter.likelihood
        direction, shift = asimov.quoted_step(), float(sigmas)
        for _ in range(_REFINEMENTS):
            problem = self._expecting(asimov.best.x + shift * direction).without_epsilon()
            rise = local_minimum(
                likelihood, problem.holding(asimov.tested, asimov.bestfit), asimov.best.x
            ).deviance
            if not 1e-2 < rise < math.inf:
                break
            shift *= abs(sigmas) / math.sqrt(rise)
        return asimov.best.x + shift * direction

    def _expecting(self, truth: Array) -> Problem:
        problem, likelihood = self._asimov.fitter.problem, self._asimov.fitter.likelihood
        counts = np.where(self._is_cut(truth), 0, likelihood.deviance.expected(truth))
        auxiliary = likelihood.constraints.expected(truth)
        auxiliary[likelihood.constraints.poisson] = auxiliary[likelihood.constraints.poisson].clip(0)
        return problem.with_data(problem.data._replace(counts=counts, auxiliary=auxiliary))

    def _is_cut(self, truth: Array) -> Mask:
        """The bins that this signal would make negative."""
        likelihood = self._asimov.fitter.likelihood
        return np.asarray(likelihood.bins.is_poisson & (likelihood.deviance.expected(truth) < 0))
