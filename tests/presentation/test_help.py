"""The help of the command line, and its examples."""

import glob
import shlex
import shutil

from click.testing import CliRunner
from command_line import succeeds
from models import EXAMPLE

from pyhf_gvm.presentation.cli import main
from pyhf_gvm.presentation.cli.catalogue import COMMANDS, TASKS


def test_the_help_groups_every_command_by_task():
    text = succeeds("--help").stdout
    for task, entries in TASKS.items():
        section = text.partition(f"\n{task}:\n")[2].partition("\n\n")[0]
        assert [line.split()[0] for line in section.splitlines() if line[2] != " "] == list(entries)


def test_the_example_in_each_help_runs(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLE.parent, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for name in COMMANDS:
        _, *words = shlex.split(succeeds(name, "--help").stdout.rpartition("Example:")[2])
        assert words[0] == name
        succeeds(*(file for word in words for file in glob.glob(word) or [word]))  # noqa: PTH207


def test_the_shell_can_complete_a_command():
    shell = {"_PYHF_GVM_COMPLETE": "bash_complete", "COMP_WORDS": "pyhf-gvm sig", "COMP_CWORD": "1"}
    assert CliRunner().invoke(main, env=shell, prog_name="pyhf-gvm").stdout == "plain,significance\n"
