"""The tuned numbers of the search for other minima. Heights are in −2 ln L.

For each, tests/search/test_settings.py has a model whose minimum is missed, or costs more, without it.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class SearchSettings:
    most_valleys: int = 4
    """How many αs are tried in another valley. Each try is a fit, and the best few hold nearly all finds."""
    most_tails: int = 8
    """The same for the terms that are tried in their tail, and out of it. It ranks far tails poorly."""
    most_swellings: int = 2
    """The same for the αs that are tried far out, in a fit with some tension."""
    most_surges: int = 2
    """The same for the samples that are swollen by all their normsys at once."""
    surge_gain: float = 0.2
    """Such a move is tried if, with the bins' scores held, it would gain this share of its cost."""
    strain: float = 0.4
    """The kQ/v from which a term is made to let go. It is convex up to 1, but several can flip together."""
    outvoted_share: float = 0.15
    """With this share of the bins or terms in a tail, those may be a cluster as good as the present one."""
    most_outvoted: int = 8
    """How many of them are then believed in turn. A better cluster holds a good part of them."""
    relief_slack: float = 6.0
    """A strained term is tried if, linearised, the fit without its pull is at most this much higher."""
    guide_tolerance: float = 4.0
    """The last decrement of the fit that leads a restart into another basin. It only has to arrive there."""
    guide_iterations: int = 6
    """The most that it gets. With a loose scale it can crawl along a curved valley for hundreds."""
    guide_slack: float = 2.0
    """A basin is left if that fit ends this far too high, and as much again for every 10 of tension."""
    tension: float = 4.0
    """A deviance above bins + this × (√bins + 3) is too far from linear to trust the screens."""
    mild_tension: float = 1.0
    """From here, in the same units, the fit is also restarted with no α pulled."""
    temptation: float = 4.0
    """Nor are the screens trusted where a free term would gain this many times the price of its tail."""
    mild_temptation: float = 3.0
    """From this gain, a factor's tail is tried whatever the screen says, and all from the fit without ε."""
    far_alpha: float = 3.0
    """Where an α starts, if its tail is tried from the fit without ε. It is well past the interpolation."""
    random_work: float = 4e5
    """What a tense fit spends on random restarts: iterations × entries of the model, about a millisecond."""
    heavy_epsilon: float = 0.4
    """Above this, tails make many minima. Random restarts then get thrice the work, even in a large model."""
    most_detours: int = 3
    """How many such terms in their tails are barred in turn, to search on from the minimum without each."""
    displacing_work: float = 6e4
    """What a tense fit of a tiny model spends on displacing one parameter at a time, in the same units."""
    lopsided: float = 0.02
    """From this asymmetry of a modifier, as a share of a bin's yield, every fit of a tiny model does that.
    A free factor can hide its valleys."""
