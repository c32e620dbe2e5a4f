"""Every command: the task that it serves, the module that holds it, and an example for its help."""

from typing import NamedTuple


class Entry(NamedTuple):
    module: str
    """Has a click command with the entry's name."""
    example: str
    """Its arguments. The tests run these in order, in a copy of the repository."""


_SEARCH, _MEASUREMENT = "examples/workspace.json", "examples/measurement/workspace.json"
_TABLE, _OUTLIER = "examples/combination/table.csv", "examples/combination/four_with_outlier.yaml"
_BACKGROUND, _SIGNALS = "examples/pipeline/BkgOnly.json", "examples/pipeline/patchset.json"
_WITH_EPSILON = f"{_SEARCH} --epsilon 'JET_*=0.3'"

TASKS: dict[str, dict[str, Entry]] = {
    "Search for a signal": {
        "cls": Entry("hypothesis_commands", f"{_WITH_EPSILON} --format text"),
        "limit": Entry("hypothesis_commands", f"{_WITH_EPSILON} --format text"),
        "significance": Entry("hypothesis_commands", f"{_MEASUREMENT} --asimov 1 --format text"),
        "regions": Entry("hypothesis_commands", f"{_BACKGROUND} --region SR --luminosity 140 --format text"),
        "grid": Entry("pipeline_commands", f"{_BACKGROUND} {_SIGNALS} -o grid.json"),
    },
    "Measure": {
        "fit": Entry("estimate_commands", f"{_WITH_EPSILON} --format text"),
        "interval": Entry("estimate_commands", f"{_WITH_EPSILON} --cl 0.95 --format text"),
        "profile": Entry("estimate_commands", f"{_SEARCH} --parameter mu=0:2 --format text"),
        "split": Entry("estimate_commands", f"{_MEASUREMENT} --format text"),
        "joint": Entry("hypothesis_commands", f"{_SEARCH} --at mu=1 --at bkg_theory=0 --format text"),
    },
    "Combine published measurements": {
        "average": Entry("combination_commands", f"{_OUTLIER} --epsilon syst=0.4"),
        "tension": Entry("combination_commands", _TABLE),
        "convert": Entry("combination_commands", f"{_TABLE} -o converted.json"),
    },
    "See what errors on errors change": {
        "sensitivity": Entry("ranking_commands", f"{_SEARCH} --format text"),
        "scan": Entry("ranking_commands", f"{_SEARCH} --source bkg_theory --target limit --format text"),
        "diagnose": Entry("ranking_commands", f"{_OUTLIER} --trial-epsilon 0.6"),
    },
    "Check a fit": {
        "gof": Entry("hypothesis_commands", f"{_WITH_EPSILON} --format text"),
        "yields": Entry("estimate_commands", f"{_MEASUREMENT} --mask 'SR_*' --format text"),
        "impacts": Entry("ranking_commands", f"{_SEARCH} --top 3 --format text"),
        "breakdown": Entry("ranking_commands", f"{_SEARCH} --group 'jets=JET_*' --format text"),
    },
    "Run toys": {
        "toys": Entry("toy_commands", f"{_WITH_EPSILON} --ntoys 400 -o toys.json"),
        "merge": Entry("toy_commands", "toys*.json --format text"),
        "coverage": Entry("toy_commands", f"{_WITH_EPSILON} --ntoys 200 --format text"),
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
