"""The default calibration for y = Xμ + Σ Rθ + noise, as docs/calibration.md gives it, in its symbols.

It imports nothing of the package. Terms have unit-normal parameters and v = 1. The first observable is μ.
"""

from types import SimpleNamespace

import numpy as np
from scipy import optimize, special, stats

C1, C2, C3, C4, C5 = 4.9, 15.0, 1.2, 4.6, 65.0


class LinearModel:
    def __init__(self, values, design, covariance, responses, epsilons):
        """`responses` has a (measurements, N) matrix for each term, and `covariance` is that of the rest."""
        self.y, self.design, self.covariance, self.responses = values, design, covariance, responses
        self.nu, self.sizes = 1 / (2 * np.square(epsilons)), np.array([r.shape[1] for r in responses])

    def at_scales(self, s, mu):
        """The Gaussian fit, with μ held unless it is None. H is eliminated in favour of the measurements."""
        total = self.covariance + sum(each * r @ r.T for each, r in zip(s, self.responses, strict=True))
        x, floating = self.design[:, 0], self.design[:, (mu is not None) :]
        inverse = np.linalg.inv(total)
        information = floating.T @ inverse @ floating
        projector = inverse - inverse @ floating @ np.linalg.solve(information, floating.T @ inverse)
        residuals = self.y - (mu or 0) * x
        scaled = [np.sqrt(each) * r for each, r in zip(s, self.responses, strict=True)]
        shares = [r.T @ projector @ r for r in scaled]
        fit = SimpleNamespace(s=s, chi2=residuals @ projector @ residuals)
        fit.q = s * np.array([np.sum((r.T @ projector @ residuals) ** 2) for r in scaled])
        fit.m, fit.m2 = np.array([[np.trace(b), np.trace(b @ b)] for b in shares]).T
        fit.beta, fit.price = fit.m2 / fit.m, self.nu @ (np.log(s) + 1 / s - 1)
        fit.volume = np.linalg.slogdet(total)[1] + np.linalg.slogdet(information)[1]
        fit.profiled = (self.nu + fit.q) / (self.nu + self.sizes)
        if mu is not None:
            fit.sigma = (x @ projector @ x) ** -0.5
            fit.d = x @ projector @ residuals * fit.sigma
            a = [r.T @ projector @ x * fit.sigma for r in scaled]
            fit.delta = np.array([each @ each for each in a])
            fit.b = np.array([each @ b @ each for each, b in zip(a, shares, strict=True)]) / fit.delta
        return fit

    def profile(self, mu):
        """The deviance and the scales ŝ."""
        s = np.ones(len(self.nu))
        for _ in range(200):
            s = (fit := self.at_scales(s, mu)).profiled
        return fit.chi2 - (fit.q / s).sum() + (self.nu + self.sizes) @ np.log1p(fit.q / self.nu), s

    def marginal(self, mu):
        log_r = np.linspace(-8, 12, 801)[:, None]

        def mean_log_ratio(fit, x, y):
            spread = 1 + fit.beta * np.expm1(log_r)
            h = fit.m / fit.beta * np.log(spread) + x / spread + self.nu * (log_r + y * np.exp(-log_r))
            return (special.softmax(-h, axis=0) * log_r).sum(axis=0)

        s = self.profile(mu)[1]
        for _ in range(60):
            fit = self.at_scales(s, mu)
            step = mean_log_ratio(fit, fit.q / (s * fit.beta), 1 / s) - mean_log_ratio(
                fit, fit.m / fit.beta, 1
            )
            s = s * np.exp(np.maximum(step, np.log(fit.profiled / s) - 0.1) / 2)
        return fit

    def law(self, fit):
        """D, f and the stretch."""
        i = self.nu + fit.m2
        j = i + 2 * (1 - fit.b)
        mixing = 2 * fit.delta * (fit.b - fit.delta) / j
        s2 = mixing @ (fit.beta / i)
        s3 = np.sum(fit.delta**2 * (1 - fit.b) * (fit.m2 - fit.beta**2) / i**2)
        return max(1 / np.sum(fit.delta**2 / j), 1.001), 1 + C3 * s2, 1 + mixing.sum() + C1 * s2 + C2 * s3

    def corrected_ratio(self, mu):
        best = optimize.minimize_scalar(lambda value: self.profile(value)[0], (-1, 1), tol=1e-6).x
        lowest, profiled = self.profile(best)
        first, fit = self.marginal(best), self.marginal(mu)
        rise = fit.chi2 + fit.price + fit.volume - (first.chi2 + first.price + first.volume)
        g = np.maximum(fit.s / first.s, 1)
        rise += np.minimum(fit.delta / fit.b, 1) @ (fit.b * np.log(g) + np.log(1 - fit.b + fit.b / g))

        d = first.d * np.sign(mu - best)
        u = min(abs(mu - best) / first.sigma, max(d + np.sqrt(max(rise + d**2, 0)), 0))
        centred = max(rise + 2 * d * u, 0) / (1 + d**2)

        freedom, f, stretch = self.law(fit)
        anchor = max(centred, stretch * f / 4)
        p_value = stats.beta.cdf(np.exp(-anchor / (stretch * freedom)), (freedom - 1) / 2, f / 2)
        z = stats.chi2.isf(p_value, 1) * centred / anchor

        freedom, f, stretch = self.law(first)
        mean = stretch * freedom * moments(freedom - 1, f)[0] * (1 + d**2)
        mean *= (first.sigma / self.at_scales(profiled, best).sigma) ** 2
        w = self.profile(mu)[0] - lowest
        t = 0.004 + 0.5 * np.exp(-w / (0.12 * mean))
        return w * (z + t) / (w + t * mean)

    def p_value_of_fit(self):
        fit, nu, n = self.marginal(None), self.nu, np.subtract(*self.design.shape)
        m, m2, omega = fit.m, fit.m2, 1 + fit.m / nu
        pi = omega * (1 - fit.beta) / ((1 + m2) * (nu + m2) * (1 + nu))
        perfect = np.sum(m - (nu + m) * np.log(omega))
        log_mean, log_variance = moments(nu, m2)
        mean = n + (omega * nu) @ (log_mean - np.log1p(m2 / nu)) - perfect - C4 * pi @ m2
        plain = 2 * n + np.sum(2 * m**2 / nu) + omega**2 @ (nu**2 * log_variance - 2 * nu * m2 / (nu + m2))
        variance = plain / (1 + C5 * np.sum(pi * omega * fit.beta**2) / plain)

        freedom = n**2 / np.sum(m**2 / nu)
        log_mean, log_variance = moments(freedom, n)
        x = (fit.chi2 + fit.price + m @ np.log(fit.s) - perfect) / mean
        gamma = mean / log_mean * np.sqrt(log_variance / variance)
        log_beta = log_mean * (1 + gamma * (x - 1) if x >= 1 else x / (x + gamma * (1 - x)))
        return stats.beta.cdf(np.exp(-log_beta), freedom / 2, n / 2)


def moments(nu, n):
    """L and V"""
    psi = special.polygamma
    return psi(0, (nu + n) / 2) - psi(0, nu / 2), psi(1, nu / 2) - psi(1, (nu + n) / 2)
