"""The tuned numbers of the search for other minima. Heights are in −2 ln L."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SearchSettings:
    valley_slack: float = 0.5
    most_valleys: int = 6
    tail_slack: float = 2.0
    most_tails: int = 6
    strain: float = 0.4
    hold_first: float = 0
    guide_tolerance: float = 0.1
    tension: float = 4.0
    random_starts: int = 12
    resistance: float = 0.5
