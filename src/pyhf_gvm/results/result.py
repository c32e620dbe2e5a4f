"""What every result has: its doubts, and tables for people."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pyhf_gvm.results.table import Table, Tabulated


@dataclass(frozen=True, eq=False)
class Result(Tabulated):
    """The base of the results of inference.

    A result is frozen, can be pickled, and prints as tables in a terminal and in a notebook.

    Attributes
    ----------
    doubts : list of str
        A sentence for each reason to distrust the numbers. An ordinary result has none.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> gvm.infer.fit(data, model).doubts
    []
    """

    doubts: list[str] = field(default_factory=list, kw_only=True, hash=False)

    def tables(self) -> list[Table]:
        """Give the result as tables, to write in a paper or a note.

        Returns
        -------
        list of Table
            The main one comes first, with any doubts under it.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> data, model = gvm.examples.search()
        >>> parameters, terms = gvm.infer.fit(data, model).tables()
        >>> print(terms)
        Errors on errors
        term          ε  parameters  pull size  fitted / nominal width    √ŝ
        ----------  ---  ----------  ---------  ----------------------  ----
        bkg_theory  0.4           1       1.08                    1.05  1.02
        √ŝ is that width before its bias is removed. With pyhf-gvm's own calibration (adjusted).
        """
        first, *rest = self._tables()
        return [with_doubts(first, self.doubts), *rest]

    def _tables(self) -> list[Table]:
        raise NotImplementedError


def with_doubts(table: Table, doubts: Sequence[str]) -> Table:
    return replace(table, notes=[*table.notes, *doubts])


def log_doubts(doubts: Sequence[str]) -> None:
    for doubt in doubts:
        logging.getLogger(__name__).warning("%s", doubt)


def reported[AnyResult: "Result"](result: AnyResult) -> AnyResult:
    """The result, once its doubts are logged. Every public function returns through this."""
    log_doubts(result.doubts)
    return result
