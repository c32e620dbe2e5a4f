"""Our exceptions. Each holds one message, so all of them pickle."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType


class GVMError(Exception):
    """The base of every error that pyhf-gvm raises."""


class InputError(GVMError, ValueError):
    """A file or an argument is wrong."""


class FitError(GVMError, RuntimeError):
    """A fit or a search found no answer that can be trusted."""


class MissingExtraError(GVMError, ImportError):
    """A feature needs an optional package."""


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


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional package, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module.partition('.')[0]}, which could not be imported ({error}). "
            f'In your copy of pyhf-gvm, run: pip install ".[{extra}]"'
        ) from None
