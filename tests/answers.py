"""What each function says about a workspace, in a form that no respelling of it changes."""

from contextlib import suppress

import numpy as np

import pyhf_gvm as gvm
from pyhf_gvm import infer

_LEAST_P = 1e-3
"""Below this a p-value is compared as if it were this large. Its significance is compared too."""


def answers(spec, options=None, unit=1.0, *, epsilon=0.0, only=None):
    """By function: its numbers, and the size below which their relative change means nothing.

    A function that finds no answer is left out, and must be so in every spelling.
    """
    workspace = gvm.Workspace(spec)
    workspace = workspace.with_epsilon({"*": epsilon}) if epsilon else workspace
    model = workspace.model(**options or {})
    posed, poi = (workspace.data(model), model), model.config.poi_index
    fit = infer.fit(*posed)
    error = fit.uncertainty[poi] * unit
    tested = (abs(fit.bestfit[poi]) * unit + 2 * error) / unit

    def exclusion():
        result = infer.cls(tested, *posed)
        return [result.cls, *result.expected], _LEAST_P

    def limit():
        observed, expected = infer.upper_limit(*posed)
        return unit * np.array([observed, *expected]), 0

    def parts():
        result = infer.breakdown(*posed)
        sizes = [result.total, result.statistical, *sorted(result.groups.values())[-3:]]
        return unit * np.array(sizes), error

    def ranking():
        rows = infer.impacts(*posed, top=2).parameters
        return [unit * max(abs(row.postfit_up), abs(row.postfit_down)) for row in rows], error

    def predicted(prefit):
        channels = infer.yields(*posed, prefit=prefit).channels.values()
        columns = [np.concatenate([getattr(c, key) for c in channels]) for key in ("total", "uncertainty")]
        return np.sort(columns).ravel(), 0.1

    def scanned():
        scan = infer.likelihood_scan(*posed, {fit.poi: [tested]})
        return [*scan.corrected, infer.joint_test(*posed, {fit.poi: tested}).statistic], 1

    def widening():
        rows = infer.sensitivity(*posed, target="interval", top=2).rows[:2]
        return sorted(unit * row.uncertainty for row in rows), error

    def regions():
        # A renaming puts a prefix on each name.
        names = [name for name in workspace.channels if "SR" in name]
        names.sort(key=lambda name: name.partition("SR")[2])
        control = [name for name in workspace.channels if "SR" not in name and "VR" not in name]
        rows = infer.region_limits(*posed, names[:2], control=control).regions
        return np.sort([[row.events, row.background, row.significance] for row in rows], axis=0).ravel(), 1

    def split():
        result = infer.split_poi(*posed)
        values = sorted(unit * each.value / error for each in result.intervals)
        if any("do not determine" in each and f"{fit.poi}_" in each for each in result.doubts):
            values = []  # Any point of a flat valley is as good as another.
        return [result.compatibility.sigma, *values], 1

    functions = {
        "fit": lambda: ([fit.bestfit[poi] * unit, error], error),
        "interval": lambda: (unit * np.ravel(infer.interval(*posed).pieces), error),
        "cls": exclusion,
        "upper_limit": limit,
        "significance": lambda: ([infer.significance(*posed).observed], 1),
        "goodness_of_fit": lambda: ([infer.goodness_of_fit(*posed).p_value], _LEAST_P),
        "breakdown": parts,
        "impacts": ranking,
        "yields": lambda: predicted(prefit=False),
        "likelihood_scan": scanned,
        "sensitivity": widening,
        "region_limits": regions,
        "split_poi": split,
    }
    found = {}
    for name in only or functions:
        with suppress(gvm.GVMError):
            found[name] = functions[name]()
    return found


def changes(first, second):
    """By function, the largest relative change of any of its numbers."""
    found = dict.fromkeys(first.keys() ^ second.keys(), np.inf)
    for name in first.keys() & second.keys():
        (before, least), (after, _) = first[name], second[name]
        before, after = np.array(before, float), np.array(after, float)
        if before.shape != after.shape:
            found[name] = np.inf
            continue
        with np.errstate(invalid="ignore"):
            relative = np.abs(after - before) / np.maximum(np.minimum(abs(before), abs(after)), least)
        found[name] = float(np.where(before == after, 0, relative).max(initial=0))
    return found
