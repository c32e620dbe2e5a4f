"""Every command: the task that it serves, the module that holds it, and what its help shows last."""

from typing import NamedTuple


class Entry(NamedTuple):
    module: str
    """Has a click command with the entry's name."""
    example: str
    """Its arguments. The tests run these in order, in a copy of the repository."""
    keys: str = ""
    """The main keys of its JSON."""


_SEARCH, _MEASUREMENT = "examples/workspace.json", "examples/measurement/workspace.json"
_TABLE, _OUTLIER = "examples/combination/table.csv", "examples/combination/four_with_outlier.yaml"
_BACKGROUND, _SIGNALS = "examples/pipeline/BkgOnly.json", "examples/pipeline/patchset.json"
_WITH_EPSILON = f"{_SEARCH} --epsilon 'JET_*=0.3'"

TASKS: dict[str, dict[str, Entry]] = {
    "Search for a signal": {
        "cls": Entry(
            "hypothesis_commands",
            f"{_WITH_EPSILON} --format text",
            "CLs_obs, CLs_exp, bartlett_factor, at_bound",
        ),
        "limit": Entry(
            "hypothesis_commands",
            f"{_WITH_EPSILON} --format text",
            "observed, expected, observed_error, expected_errors",
        ),
        "significance": Entry(
            "hypothesis_commands", f"{_MEASUREMENT} --asimov 1 --format text", "observed, expected, p_value"
        ),
        "regions": Entry(
            "hypothesis_commands", f"{_BACKGROUND} --region SR --luminosity 140 --format text", "regions"
        ),
        "grid": Entry("pipeline_commands", f"{_BACKGROUND} {_SIGNALS} -o grid.json", "points"),
    },
    "Measure": {
        "fit": Entry(
            "estimate_commands",
            f"{_WITH_EPSILON} --format text",
            "mle_parameters, twice_nll, uncertainties, asymmetric_errors, terms, at_bound",
        ),
        "interval": Entry("estimate_commands", f"{_WITH_EPSILON} --cl 0.95 --format text", "value, pieces"),
        "profile": Entry(
            "estimate_commands", f"{_SEARCH} --parameter mu=0:2 --format text", "values, raw, corrected"
        ),
        "split": Entry(
            "estimate_commands", f"{_MEASUREMENT} --format text", "intervals, common, compatibility"
        ),
        "joint": Entry(
            "hypothesis_commands",
            f"{_SEARCH} --at mu=1 --at bkg_theory=0 --format text",
            "statistic, ndof, p_value",
        ),
    },
    "Combine published measurements": {
        "average": Entry(
            "combination_commands",
            f"{_OUTLIER} --epsilon syst=0.4",
            "observables, goodness_of_fit, by, method",
        ),
        "tension": Entry("combination_commands", _TABLE, "sigma, blue_sigma, pairs"),
        "convert": Entry("combination_commands", f"{_TABLE} -o converted.json"),
    },
    "See what errors on errors change": {
        "sensitivity": Entry("ranking_commands", f"{_SEARCH} --format text", "rows"),
        "scan": Entry(
            "ranking_commands",
            f"{_SEARCH} --source bkg_theory --target limit --format text",
            "curves, lost_at",
        ),
        "diagnose": Entry("ranking_commands", f"{_OUTLIER} --trial-epsilon 0.6", "steps"),
    },
    "Check a fit": {
        "gof": Entry("hypothesis_commands", f"{_WITH_EPSILON} --format text", "statistic, ndof, p_value"),
        "yields": Entry("estimate_commands", f"{_MEASUREMENT} --mask 'SR_*' --format text", "channels"),
        "impacts": Entry("ranking_commands", f"{_SEARCH} --top 3 --format text", "parameters, groups"),
        "breakdown": Entry(
            "ranking_commands",
            f"{_SEARCH} --group 'jets=JET_*' --format text",
            "total, statistical, groups, remainder, up, down",
        ),
    },
    "Run toys": {
        "toys": Entry(
            "toy_commands", f"{_WITH_EPSILON} --ntoys 400 -o toys.json", "result, tested, alternative"
        ),
        "merge": Entry("toy_commands", "toys*.json --format text", "result, tested, alternative"),
        "coverage": Entry("toy_commands", f"{_WITH_EPSILON} --ntoys 200 --format text", "rows"),
    },
    "Publish": {
        "report": Entry("pipeline_commands", f"{_WITH_EPSILON} -o report.html"),
        "show": Entry("pipeline_commands", "grid.json --plot exclusion.png"),
        "hepdata": Entry(
            "pipeline_commands", "grid.json --settings examples/search/settings.yaml -o data.zip"
        ),
        "export": Entry("workspace_commands", f"{_WITH_EPSILON} --hs3 -o model.json"),
    },
    "Make and edit workspaces": {
        "inspect": Entry("workspace_commands", _SEARCH),
        "patch": Entry("workspace_commands", f"{_WITH_EPSILON} -o patched.json"),
        "prune": Entry("workspace_commands", f"{_SEARCH} --channel CR -o signal_region.json"),
        "rename": Entry("workspace_commands", f"{_SEARCH} --channel SR signal -o renamed.json"),
        "combine": Entry("workspace_commands", f"{_SEARCH} converted.json --poi mu -o both.json"),
        "sort": Entry("workspace_commands", f"{_SEARCH} -o sorted.json"),
        "build": Entry("workspace_commands", "examples/counts.json --epsilon bkg_model=0.3 -o built.json"),
    },
}
COMMANDS = {name: entry for entries in TASKS.values() for name, entry in entries.items()}
