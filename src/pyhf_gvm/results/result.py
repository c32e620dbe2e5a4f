"""What every result has: its doubts, and tables for people."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from pyhf_gvm.results.table import Table, Tabulated

AnyResult = TypeVar("AnyResult", bound="Result")


@dataclass(frozen=True, eq=False)
class Result(Tabulated):
    """The base of the results of inference."""

    doubts: list[str] = field(default_factory=list, kw_only=True, hash=False)
    """A sentence for each reason to distrust the numbers. An ordinary result has none."""

    def tables(self) -> list[Table]:
        """The result for people to read, with its doubts under the first table."""
        first, *rest = self._tables()
        return [with_doubts(first, self.doubts), *rest]

    def _tables(self) -> list[Table]:
        raise NotImplementedError


def with_doubts(table: Table, doubts: Sequence[str]) -> Table:
    return replace(table, notes=[*table.notes, *doubts])


def log_doubts(doubts: Sequence[str]) -> None:
    for doubt in doubts:
        logging.getLogger(__name__).warning("%s", doubt)


def reported(result: AnyResult) -> AnyResult:
    """The result, once its doubts are logged. Every public function returns through this."""
    log_doubts(result.doubts)
    return result
