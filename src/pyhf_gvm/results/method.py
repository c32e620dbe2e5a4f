"""A paragraph for a paper: how a result was found, with its references."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache

from pyhf_gvm.results.average_parts import SourceSummary

RECIPE_NAMES = {
    "adjusted": "pyhf-gvm's own calibration (adjusted)",
    "toys": "pyhf-gvm's own calibration, refined with toys",
    "published": "the papers' Bartlett correction",
    "conditional": "a Bartlett correction (conditional)",
    "none": "no correction",
}

_MOST_NAMED = 12
_MODEL = (
    "The sizes of some uncertainties are themselves taken to be uncertain, in the Gamma Variance Model "
    "(G. Cowan, arXiv:1809.05778; for correlated sources, E. Canonero and G. Cowan, arXiv:2407.05322)."
)
_BARTLETT = "E. Canonero, A. R. Brazzale and G. Cowan, arXiv:2304.10574"
_ADJUSTED = (
    'with the "adjusted" calibration, which is pyhf-gvm\'s own and is defined in its manual. That refers the '
    "ratio of the marginal likelihood to Student's law, with five coefficients fitted to simulated "
    f"averages. At order ε² it agrees with the Bartlett correction ({_BARTLETT})"
)
_CALIBRATIONS = {
    "adjusted": _ADJUSTED,
    "toys": f"{_ADJUSTED}. The statistic is then divided by its mean over pseudo-experiments",
    "published": f"with the Bartlett correction at order ε², at the scales of the best fit ({_BARTLETT})",
    "conditional": f"with the Bartlett correction at order ε² ({_BARTLETT}), which pyhf-gvm evaluates at "
    "unbiased scales from the fit at each tested value",
    "none": "without a correction for ε",
}
_SIDES = {
    "barlow": "An asymmetric statistical error has a variance that is linear in the true value (R. Barlow, "
    "A. R. Brazzale and I. Volobouev, arXiv:2411.15499).",
    "histosys": "Asymmetric shifts that are not statistical are nuisance parameters, interpolated between "
    "their two sides as in HistFactory.",
    "pdg": "Uncorrelated asymmetric errors follow the rule of the Particle Data Group, and correlated ones "
    "are symmetrised.",
    "mean": "Some asymmetric errors are replaced by the mean of their two sides.",
}
_P_VALUES = {
    "asymptotics": "the asymptotic formulae (G. Cowan, K. Cranmer, E. Gross and O. Vitells, arXiv:1007.1727)",
    "toybased": "pseudo-experiments",
}


def paragraph_on_average(
    count: int, sources: Sequence[SourceSummary], sides: Collection[str], recipe: str, cl: float
) -> str:
    """`sides` holds the rules that asymmetric errors follow."""
    epsilons = {source.name: list(source.epsilons.values()) for source in sources if source.epsilons}
    estimate = "as the best linear unbiased estimate (BLUE)"
    if epsilons or not {"barlow", "histosys"}.isdisjoint(sides):
        estimate = (
            f"by maximum likelihood, and the {100 * cl:.3g}% interval is from the profile likelihood ratio"
        )
    opening = f"The {count} measurements are combined with {_program()}, {estimate}."
    on_sides = [sentence for rule, sentence in _SIDES.items() if rule in sides]
    return " ".join([opening, *on_sides, *_on_epsilon(epsilons, recipe)])


def paragraph_on_model(epsilons: Mapping[str, Sequence[float]], recipe: str, calctype: str) -> str:
    """`epsilons` holds the ε of each scale, by systematic."""
    opening = (
        f"The likelihood is fitted with {_program()}, a plugin for pyhf (L. Heinrich, M. Feickert, "
        "G. Stark and K. Cranmer, J. Open Source Softw. 6 (2021) 2823). Tests and intervals use the profile "
        f"likelihood ratio, with p-values from {_P_VALUES[calctype]}."
    )
    return " ".join([opening, *_on_epsilon(epsilons, recipe)])


def stated_epsilons(epsilons: Mapping[str, Sequence[float]], most: int, *, with_scales: bool = False) -> str:
    """As in "ε = 0.3 on JES and PDF; ε = 0.5 on theory". More than `most` names are only counted."""
    by_value: dict[str, list[str]] = {}
    for name, own in epsilons.items():
        span = " to ".join(dict.fromkeys(f"{end(own):.3g}" for end in (min, max)))
        scales = f" ({len(own)} independent scales)" if with_scales and len(own) > 1 else ""
        by_value.setdefault(span, []).append(name + scales)
    if len(by_value) > most:
        every = [epsilon for own in epsilons.values() for epsilon in own]
        return f"ε = {min(every):.3g} to {max(every):.3g} on {len(epsilons)} sources"
    return "; ".join(f"ε = {span} on {_listed(names, most)}" for span, names in by_value.items())


def _listed(names: Sequence[str], most: int) -> str:
    if len(names) > most:
        return f"{len(names)} sources"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _on_epsilon(epsilons: Mapping[str, Sequence[float]], recipe: str) -> list[str]:
    if not epsilons:
        return ["The size of every uncertainty is taken as exactly known."]
    stated = stated_epsilons(epsilons, _MOST_NAMED, with_scales=True)
    return [
        _MODEL,
        f"The relative error on the error is {stated}.",
        f"The test statistics are used {_CALIBRATIONS[recipe]}.",
    ]


@cache
def _program() -> str:
    from importlib.metadata import version  # Slow to import, and every command loads this module.

    return f"pyhf-gvm {version('pyhf-gvm')}"
