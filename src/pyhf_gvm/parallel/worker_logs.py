"""Bring what a task logs in a worker back with its result, so that the caller's logging decides the rest."""

import logging
import os
import platform
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import Any

_PACKAGE = "pyhf_gvm"
_MESSAGES = "worker_messages"
"""The attribute in which an exception carries what was logged before it."""

Message = tuple[str, int, str]
"""The logger's name, the level and the text."""


class Logged:
    """A function that also returns its messages, from the level set where this was made."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function
        self.level = logging.getLogger(_PACKAGE).getEffectiveLevel()
        self.caller = _this_process()

    def __call__(self, task: Any) -> tuple[Any, list[Message]]:
        if _this_process() == self.caller:
            # Dask's workers can be threads of the caller, whose handlers hear them directly.
            return self.function(task), []
        log = logging.getLogger(_PACKAGE)
        collector = _Collector()
        log.setLevel(self.level)
        log.addHandler(collector)
        try:
            return self.function(task), collector.messages
        except Exception as error:
            setattr(error, _MESSAGES, collector.messages)
            raise
        finally:
            log.removeHandler(collector)


def replayed(results: Generator[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    """The numbered results of a `Logged` function, with their messages logged here."""
    with closing(results):
        try:
            for index, (result, messages) in results:
                _log(messages)
                yield index, result
        except Exception as error:
            _log(getattr(error, _MESSAGES, []))
            raise


def silence_inherited_handlers() -> None:
    """A forked worker has copies of the caller's handlers, which would print each message again."""
    log = logging.getLogger(_PACKAGE)
    log.handlers.clear()
    log.propagate = False


class _Collector(logging.Handler):
    """Keeps the messages of one thread, as a Dask worker runs several tasks at once."""

    def __init__(self) -> None:
        super().__init__()
        self.thread = threading.get_ident()
        self.messages: list[Message] = []

    def emit(self, record: logging.LogRecord) -> None:
        if threading.get_ident() == self.thread:
            self.messages.append((record.name, record.levelno, record.getMessage()))


def _log(messages: list[Message]) -> None:
    for name, level, text in messages:
        logging.getLogger(name).log(level, "%s", text)


def _this_process() -> tuple[str, int]:
    return platform.node(), os.getpid()
