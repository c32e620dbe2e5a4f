"""The expected band: CLs for data that lie one or two σ from the Asimov data.

pyhf's formula takes the root of the statistic to move by as much. With ε it moves less, as Student's law has
it. Where a term can go into its tail, no formula holds, and each edge gets data of its own: the likeliest
ones in which the fitted signal is off by that many σ. Those data lack the scatter of the signal's own
systematics, which the formula has, so an edge on the weak side is kept from being better than without ε.
"""

import math

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration import asymptotics
from pyhf_gvm.calibration.asymptotics import BAND, TailProbabilities
from pyhf_gvm.calibration.distributions import normal_tail
from pyhf_gvm.calibration.interface import Calibrated, Tails
from pyhf_gvm.infer.profiling.statistic import Profile, Ratio
from pyhf_gvm.likelihood.problem import Minimum, Problem
from pyhf_gvm.search.minimum import local_minimum

_EDGES = tuple(n for n in BAND if n)
_TAIL_WEIGHT = (0.3, 0.8)
"""Of z²k²δ, for the z of the band's far edge. Over this range the edges' own data take over."""
_SCALE_GROWTH = (2.0, 4.0)
"""The same, for a term that has begun to absorb the signal."""
_REFINEMENTS = 3
_LONGEST_STEP = 2.0
"""Over the linear estimate, for all but the POI. With nearly empty bins their pulls would become absurd."""
_REACH, _STEPS = 4, 1601
"""The grid of σ over which quantiles are taken."""
_FARTHEST = 1e6
"""In σ: the offset of data that the tested value cannot give."""


def weight_of_own_data(asimov: Ratio) -> float:
    """The weight of the edges' own data, from 0 to 1."""
    if (tails := asimov.calibrated.tails) is None:
        return 0.0
    farthest = (math.sqrt(asimov.corrected) + max(BAND)) ** 2
    weight = max(_ramp(farthest * tails.weight, *_TAIL_WEIGHT), _ramp(tails.growth, *_SCALE_GROWTH))
    return min(max(weight, 0.0), 1.0)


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
    """For one model's Asimov data. The data of each edge are made when first needed."""

    def __init__(self, asimov: Profile, test_stat: str, clipped: bool) -> None:
        self._asimov, self._test_stat, self._clipped = asimov, test_stat, clipped
        self._profiles: dict[tuple[int, float | None], Profile] = {}

    def at(self, value: float, asimov: Ratio) -> list[TailProbabilities]:
        """From the Asimov data's ratio at this value."""
        own = [ratio.corrected for ratio in self.own_ratios(value, asimov)]
        return self.from_statistics(value, asimov, asimov.corrected, *own)

    def own_ratios(self, value: float, asimov: Ratio) -> list[Ratio]:
        """If they are needed: that of the Asimov data without ε, and then each edge's, two-sided.

        Only the Asimov fit looks for other valleys.
        """
        if not weight_of_own_data(asimov):
            return []
        ratios = [self._quoted_ratio(value)]
        for profile in (self._profile(edge, value) for edge in _EDGES):
            problem = profile.fitter.problem.holding(profile.tested, value)
            starts = (asimov.fit.x, profile.best.x)
            fits = [local_minimum(profile.fitter.likelihood, problem, start) for start in starts]
            converged = [fit for fit in fits if fit.converged] or [profile.conditional(value)]
            ratios.append(profile.of(min(converged, key=lambda fit: fit.deviance)))
        return ratios

    def _quoted_ratio(self, value: float) -> Ratio:
        asimov = self._asimov
        problem = asimov.fitter.problem.without_epsilon().holding(asimov.tested, value)
        fit = local_minimum(asimov.fitter.likelihood, problem, asimov.best.x)
        rise = max(fit.deviance, 0.0)
        return Ratio(rise, Calibrated(rise), fit)

    def from_statistics(
        self, value: float, ratio: Ratio, asimov: float, quoted: float = math.inf, *own: float
    ) -> list[TailProbabilities]:
        """For these χ², in the place of those of the Asimov `ratio` and of `own_ratios`."""
        offsets = {n: self._by_formula(n, ratio.calibrated.tails, asimov) for n in BAND}
        weight = weight_of_own_data(ratio)
        for edge, statistic in zip(_EDGES, own, strict=False):
            sign = 1 if self._profile(edge, value).counts_against(self._test_stat, value) else -1
            root = sign * math.sqrt(statistic)
            if edge < 0:
                root = min(root, math.sqrt(quoted) + edge)
            offset = asymptotics.offset_of(root, asimov, self._test_stat)
            offsets[edge] += weight * (min(offset, _FARTHEST) - offsets[edge])
        quantiles = _quantiles(list(offsets.values()))
        return [asymptotics.expected(offset, asimov, clipped=self._clipped) for offset in quantiles]

    def _by_formula(self, sigmas: int, tails: Tails | None, asimov: float) -> float:
        """The offset of the statistic, if Student's t moves by this much."""
        if tails is None or not (sigmas and 0 < asimov < math.inf and 0 < tails.ratio < 500 * tails.freedom):
            return sigmas
        freedom, ratio = tails.freedom, tails.ratio

        def statistic(t: float) -> float:
            return asimov / ratio * freedom * math.log1p(t * t / (freedom - 1))

        t = math.sqrt((freedom - 1) * math.expm1(ratio / freedom)) + sigmas
        # With a deficit, q̃ is taken against no signal.
        at_best = statistic(sigmas) if self._test_stat == "qtilde" and sigmas > 0 else 0
        root = math.copysign(math.sqrt(max(statistic(t) - at_best, 0)), t)
        return asymptotics.offset_of(root, asimov, self._test_stat)

    def _profile(self, offset: int, value: float) -> Profile:
        """Of the data at this offset, in the sense of `BAND`. A signal of fixed shape needs only one."""
        asimov = self._asimov
        key = (offset, value if asimov.fitter.model.signal_path else None)
        if key not in self._profiles:
            truth, problem = self._off_by(offset if self._test_stat == "q0" else -offset, value)
            fitter = asimov.fitter.of_problem(problem, problem.clip(truth))
            yields = fitter.model.expected(truth)
            is_exact = (fitter.start == truth).all() and np.allclose(yields, problem.data.counts, 1e-9, 0)
            best = Minimum(truth, 0.0) if is_exact else fitter.minimise(problem, fitter.start)
            self._profiles[key] = Profile(fitter, asimov.tested, asimov.calibration.analytic, best)
        return self._profiles[key]

    def _off_by(self, sigmas: int, value: float) -> tuple[Array, Problem]:
        """The fit and the data that are likeliest to have a POI this many σ off, with errors as quoted."""
        asimov, likelihood = self._asimov, self._asimov.fitter.likelihood
        step, unit = asimov.quoted_step(value), value - asimov.bestfit
        length = 1.0
        for _ in range(_REFINEMENTS):
            problem = self._expecting(self._moved(sigmas * step, length), unit).without_epsilon()
            at_alternative = problem.holding(asimov.tested, asimov.bestfit)
            rise = local_minimum(likelihood, at_alternative, asimov.best.x).deviance
            if not 1e-2 < rise < math.inf:
                break
            length *= abs(sigmas) / math.sqrt(rise)
        truth = self._moved(sigmas * step, length)
        return truth, self._expecting(truth, unit)

    def _moved(self, step: Array, length: float) -> Array:
        lengths = np.full(len(step), min(length, _LONGEST_STEP))
        lengths[self._asimov.tested] = length
        return self._asimov.best.x + lengths * step

    def _expecting(self, truth: Array, unit: float) -> Problem:
        """The signal is continued in a straight line, as a model may clip or square a negative one."""
        asimov, poi = self._asimov, self._asimov.tested[0]
        problem, likelihood = asimov.fitter.problem, asimov.fitter.likelihood
        ends = np.array([truth, truth])
        ends[:, poi] = asimov.bestfit, asimov.bestfit + unit
        at_asimov, further = map(likelihood.deviance.expected, ends)
        counts = at_asimov + (further - at_asimov) * (truth[poi] - asimov.bestfit) / unit
        counts[likelihood.bins.is_poisson & (counts < 0)] = 0
        auxiliary = likelihood.constraints.expected(truth)
        auxiliary[likelihood.constraints.poisson] = auxiliary[likelihood.constraints.poisson].clip(0)
        return problem.with_data(problem.data._replace(counts=counts, auxiliary=auxiliary))
