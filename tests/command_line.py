"""Run `pyhf-gvm` in this process, and name the example inputs."""

import json
import sys
from pathlib import Path

from click.testing import CliRunner

from pyhf_gvm.presentation.cli import main

PIPELINE = Path(__file__).parents[1] / "examples" / "pipeline"
BACKGROUND, PATCHSET = PIPELINE / "BkgOnly.json", PIPELINE / "patchset.json"
SIGNAL = (BACKGROUND, "--patchset", PATCHSET, "--patch-name", "signal_500_0")
IN_SUBPROCESS = [sys.executable, "-c", "from pyhf_gvm.presentation.cli import main; main()"]
AWKWARD_NAMES = ["<b>", "$x_1", "a&b", "=1+1", r"$\frac$", "_y"]


def invoke(*arguments, stdin=None):
    return CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def succeeds(*arguments, stdin=None):
    result = invoke(*arguments, stdin=stdin)
    assert result.exit_code == 0, result.stderr
    return result


def answer(*arguments, stdin=None):
    """The strict JSON on standard output."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(succeeds(*arguments, stdin=stdin).stdout, parse_constant=refuse)


def refusal(*arguments, stdin=None):
    """The one message of a command that fails."""
    result = invoke(*arguments, stdin=stdin)
    assert result.exit_code != 0
    assert result.stdout == ""
    assert result.stderr.count("Error: ") == 1
    return result.stderr


def saved(path, document):
    path.write_text(json.dumps(document))
    return path


def signal_workspace():
    """The example's background with one signal, put together without our code."""
    spec = json.loads(BACKGROUND.read_text())
    (entry,) = (p for p in json.loads(PATCHSET.read_text())["patches"] if p["metadata"]["name"] == SIGNAL[-1])
    spec["channels"][1]["samples"].append(entry["patch"][0]["value"])
    return spec


def awkward_workspace():
    spec = signal_workspace()
    background, signal = spec["channels"][1]["samples"]
    background["modifiers"] += [
        {"name": name, "type": "normsys", "data": {"hi": 1.03 + i / 100, "lo": 0.97 - i / 100}}
        for i, name in enumerate(AWKWARD_NAMES)
    ]
    signal["modifiers"][0]["name"] = spec["measurements"][0]["config"]["poi"] = "<i>$mu^$"
    return spec


def awkward_combination():
    count = len(AWKWARD_NAMES)
    return {
        "unit": "<u>$^$",
        "measurements": [
            {"name": name, "value": 10.0 + i * i / 4, "observable": "<i>$m^$"}
            for i, name in enumerate(AWKWARD_NAMES)
        ],
        "sources": [
            {"name": "stat", "shifts": [0.8] * count},
            {"name": "<b>$_$", "shifts": [1.0] * count, "epsilon": 0.4, "independent": True},
            {"name": "_a&b", "shifts": [0.5] * count, "correlation": 1},
        ],
    }
