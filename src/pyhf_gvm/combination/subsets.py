"""An average for each experiment or method, and how they compare."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from pyhf_gvm.combination import spec_edits, tensions
from pyhf_gvm.combination.averaging import average
from pyhf_gvm.combination.state import State
from pyhf_gvm.combination.summaries import experiment_of
from pyhf_gvm.errors import InputError, naming, near_misses
from pyhf_gvm.infer.profiling.setup import Method
from pyhf_gvm.results.averages import Average
from pyhf_gvm.results.subsets import Comparison
from pyhf_gvm.spec.names import Groups
from pyhf_gvm.spec.parameters import Json

_MOST_SUBSETS = 30


def members_by(measurements: Sequence[Json], by: str | Groups) -> dict[str, list[int]]:
    """The places of each subset's measurements."""
    members: dict[str, list[int]] = {}
    if isinstance(by, Mapping):
        names = [each["name"] for each in measurements]
        for subset, patterns in by.items():
            members[subset] = sorted(map(names.index, spec_edits.matches(patterns, names, "measurement")))
    else:
        for place, label in enumerate(_labels(measurements, by)):
            members.setdefault(label, []).append(place)
    if len(members) > _MOST_SUBSETS:
        raise InputError(f"that makes {len(members)} averages, but the limit is {_MOST_SUBSETS}.")
    return members


def _labels(measurements: Sequence[Json], heading: str) -> list[str]:
    stated = [
        {key.casefold(): text for key, text in each.get("labels", {}).items()}
        | {key: each[key] for key in ("experiment", "observable") if key in each}
        for each in measurements
    ]
    labels = [each.get(heading.strip().casefold(), "") for each in stated]
    if heading.casefold() == "experiment" and not any(labels):
        guessed = list(map(experiment_of, measurements))
        labels = guessed if len(set(guessed)) < len(guessed) else labels
    if not any(labels):
        headings = {key for each in stated for key in each}
        raise InputError(
            f'the measurements have no "{heading}" to group them by.{near_misses(heading, headings)} '
            "Add that column or label, or list each group, as in --by 'ATLAS=a,b' --by 'CMS=c*'."
        )
    if not all(labels):
        raise InputError(
            f'measurement "{measurements[labels.index("")]["name"]}" has no "{heading}". Give it one.'
        )
    return labels


def averages_by(
    state: State, members: Mapping[str, list[int]], method: Method, cl: float | None
) -> tuple[dict[str, Average], tuple[Comparison, ...]]:
    """Each subset is averaged on its own. Their correlation is that of the errors as quoted."""
    averages, weights = {}, {}
    for subset, own in members.items():
        with naming(f'the average of "{subset}"'):
            part = state.restricted(own)
            averages[subset] = average(part, method, cl, leave_one_out=False)
        among_all = np.zeros((len(part.quoted.observables), len(state.quoted.names)))
        among_all[:, own] = part.quoted.blue.weights
        weights[subset] = dict(zip(part.quoted.observables, among_all, strict=True))
    comparisons = []
    for first, second in combinations(members, 2):
        shared = [name for name in weights[first] if name in weights[second]]
        is_testable = shared and set(members[first]).isdisjoint(members[second])
        tension = tensions.between(state, members[first], members[second], method) if is_testable else None
        for name in shared:
            rows = np.array([weights[first][name], weights[second][name]])
            (one, both), (_, other) = (rows @ state.quoted.total.matrix @ rows.T).tolist()
            difference = (
                averages[first].observables[name].blue.value - averages[second].observables[name].blue.value
            )
            correlation, error = both / (one * other) ** 0.5, max(one + other - 2 * both, 0) ** 0.5
            comparisons.append(Comparison(first, second, name, correlation, difference, error, tension))
    return averages, tuple(comparisons)
