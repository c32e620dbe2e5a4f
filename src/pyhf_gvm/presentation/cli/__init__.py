"""The `pyhf-gvm` command. It imports only the module of the command that runs."""

import atexit
import gc
import logging
import os
from importlib import import_module
from typing import Any

import click

from pyhf_gvm.errors import GVMError
from pyhf_gvm.presentation.cli.catalogue import COMMANDS, TASKS


class _StandardError(logging.Handler):
    """Prints each message once: every point of a grid or a scan would repeat it."""

    def __init__(self) -> None:
        super().__init__()
        self.printed: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        line = ("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()
        if line not in self.printed:
            self.printed.add(line)
            click.echo(line, err=True)


class _Commands(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not (args or kwargs):
            # This process is ours. Python would spend a sixth of a quick command on looking for garbage.
            gc.set_threshold(100_000)
            atexit.register(gc.freeze)
        return super().__call__(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        # Before NumPy loads. On small matrices more threads only contend; --jobs is the way to use cores.
        for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
            os.environ.setdefault(variable, os.environ.get("OMP_NUM_THREADS", "1"))
        module, example, keys = COMMANDS[cmd_name]
        command = getattr(import_module(f"{__name__}.{module}"), cmd_name)
        # click leaves a paragraph that starts with \b as it is.
        command.epilog = f"\b\nExample:\n  pyhf-gvm {cmd_name} {example}"
        if keys:
            command.epilog = f"The main keys of its JSON: {keys}.\n\n{command.epilog}"
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for task, entries in TASKS.items():
            commands = {name: self.get_command(ctx, name) for name in entries}
            with formatter.section(task):
                formatter.write_dl(
                    [(f"{name:12}", each.get_short_help_str(200)) for name, each in commands.items() if each]
                )

    def invoke(self, ctx: click.Context) -> Any:
        log = logging.getLogger("pyhf_gvm")
        handler = _StandardError()
        level = log.level
        log.addHandler(handler)
        log.setLevel(logging.ERROR if ctx.params["quiet"] else logging.INFO)
        try:
            return super().invoke(ctx)
        except GVMError as error:
            raise click.ClickException(str(error)) from None
        finally:
            log.removeHandler(handler)
            log.setLevel(level)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="pyhf-gvm", prog_name="pyhf-gvm")
@click.option("-q", "--quiet", is_flag=True, help="Print no warnings and no progress.")
def main(quiet: bool) -> None:
    """Errors on errors for pyhf workspaces and for combinations of measurements.

    Results go to standard output; warnings and progress go to standard error.
    """
