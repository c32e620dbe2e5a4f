"""Our exceptions, and the wording that their messages share. Each holds one message, so all pickle."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType


class GVMError(Exception):
    """The base of every error that pyhf-gvm raises.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> try:
    ...     gvm.Workspace.load("missing.json")
    ... except gvm.GVMError as error:
    ...     print(error)
    missing.json: the file cannot be read: No such file or directory.
    """


class InputError(GVMError, ValueError):
    """A file or an argument is wrong. It is also a `ValueError`.

    The message names the file, the field and the cause.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> try:
    ...     gvm.examples.workspace().with_epsilon({"JET_scael": 0.3})
    ... except gvm.InputError as error:
    ...     print(error)
    "JET_scael" matches no parameter. Did you mean "JET_scale" or "JET_resolution"?
    """


class FitError(GVMError, RuntimeError):
    """A fit or a search found no answer that can be trusted. It is also a `RuntimeError`.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> no_signal = gvm.Workspace.simplified([10], [10], [[4]], [0])
    >>> model = no_signal.model()
    >>> try:
    ...     gvm.infer.upper_limit(no_signal.data(model), model)
    ... except gvm.FitError:
    ...     print("There is no limit.")
    There is no limit.
    """


class MissingExtraError(GVMError, ImportError):
    """A feature needs an optional package. It is also an `ImportError`.

    The message gives the command that installs it.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> try:
    ...     draw = gvm.plot.pulls
    ... except gvm.MissingExtraError:
    ...     draw = None
    """


@contextmanager
def naming(origin: object) -> Iterator[None]:
    """Put the name of a file, or of a part of one, before any input error raised inside."""
    try:
        yield
    except InputError as error:
        prefix = f"{origin}: "
        raise InputError(prefix + str(error).removeprefix(prefix)) from None


def near_misses(name: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that suggests what was meant. Empty if nothing is close."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = get_close_matches(name.casefold(), by_folded, n=3, cutoff=0.5)
    return " Did you mean " + " or ".join(f'"{by_folded[c]}"' for c in close) + "?" if close else ""


def some_of(items: Sequence[str], most: int = 5) -> str:
    """A list that is short enough for a message."""
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional package, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module.partition('.')[0]}, which could not be imported ({error}). "
            f'In your copy of pyhf-gvm, run: pip install ".[{extra}]"'
        ) from None
