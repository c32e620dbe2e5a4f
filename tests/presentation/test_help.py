"""The help of the command line, and its examples."""

import glob
import json
import shlex

from click.testing import CliRunner
from command_line import succeeds

from pyhf_gvm.presentation.cli import main
from pyhf_gvm.presentation.cli.catalogue import COMMANDS, TASKS


def test_the_help_groups_every_command_by_task():
    text = succeeds("--help").stdout
    for task, entries in TASKS.items():
        section = text.partition(f"\n{task}:\n")[2].partition("\n\n")[0]
        assert [line.split()[0] for line in section.splitlines() if line[2] != " "] == list(entries)


def test_the_example_in_each_help_runs_and_gives_the_keys_that_it_lists(users_folder):
    for name, entry in COMMANDS.items():
        _, *words = shlex.split(succeeds(name, "--help").stdout.rpartition("Example:")[2])
        assert words[0] == name
        words = [file for word in words for file in glob.glob(word) or [word]]  # noqa: PTH207
        succeeds(*words)
        if entry.keys:
            succeeds(*words, "--format", "json", "-o", "result.json")
            assert set(entry.keys.split(", ")) <= set(json.loads((users_folder / "result.json").read_text()))


def test_the_shell_can_complete_a_command():
    shell = {"_PYHF_GVM_COMPLETE": "bash_complete", "COMP_WORDS": "pyhf-gvm sig", "COMP_CWORD": "1"}
    assert CliRunner().invoke(main, env=shell, prog_name="pyhf-gvm").stdout == "plain,significance\n"
