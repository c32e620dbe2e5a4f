"""What a model predicts in each bin, beside the data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pyhf_gvm.arrays import Array, Mask
from pyhf_gvm.results.result import Result
from pyhf_gvm.results.table import Cell, Rounded, Table, with_error

_WIDEST = 8
"""With more bins than this, a table has a row for each bin."""


@dataclass(frozen=True, eq=False)
class ChannelYields:
    """One channel. The arrays have a number for each bin."""

    total: Array
    uncertainty: Array
    observed: Array
    """NaN in a masked bin, unless it was unblinded."""
    samples: dict[str, Array]
    sample_uncertainties: dict[str, Array]
    summed_uncertainty: float
    """Of the total over all bins, with their correlations."""
    summed_sample_uncertainties: dict[str, float]
    masked: Mask
    signals: tuple[str, ...]
    """The samples that the parameter of interest multiplies."""
    labels: tuple[str, ...] | None = None
    """Of the bins, if they have any."""
    observed_uncertainty: Array | None = None
    """In a Gaussian channel. Otherwise the data are counts."""

    def table(self, title: str) -> Table:
        has_sum = len(self.total) > 1 and self.observed_uncertainty is None

        def cells(values: Array, errors: Array, summed_error: float) -> list[tuple[Cell, Cell]]:
            pairs = [*zip(values, errors, strict=True), *([(values.sum(), summed_error)] if has_sum else [])]
            return [
                with_error(value, error) if error else (Rounded(value, abs(value)), 0)
                for value, error in pairs
            ]

        lines = {
            name: cells(values, self.sample_uncertainties[name], self.summed_sample_uncertainties[name])
            for name, values in self.samples.items()
        }
        lines["(total)"] = cells(self.total, self.uncertainty, self.summed_uncertainty)
        counts = [*self.observed, *([self.observed.sum()] if has_sum else [])]
        errors = (
            [None] * len(counts) if self.observed_uncertainty is None else self.observed_uncertainty.tolist()
        )
        lines["(observed)"] = [
            ("blind", None) if np.isnan(n) else with_error(n, error) if error else (_count(n), None)
            for n, error in zip(counts, errors, strict=True)
        ]
        bins = [
            *(self.labels or [f"bin {i}" for i in range(len(self.total))]),
            *(["all bins"] if has_sum else []),
        ]
        kind = "sample"
        rows = list(lines)
        columns = bins
        grid = list(lines.values())
        if len(self.total) > _WIDEST:
            kind = "bin"
            rows = bins
            columns = list(lines)
            grid = list(map(list, zip(*grid, strict=True)))
        body = [
            [name, *(cell for pair in line for cell in pair)] for name, line in zip(rows, grid, strict=True)
        ]
        notes = ["Masked: these yields are predicted, not fitted."] if self.masked.all() else []
        if 0 < self.masked.sum() < len(self.masked):
            notes = [f"Masked bins: {', '.join(map(str, np.flatnonzero(self.masked)))}."]
        return Table(title, [kind, *(text for name in columns for text in (name, "±"))], body, notes)


def _count(count: float) -> Cell:
    return int(count) if count.is_integer() else float(count)


@dataclass(frozen=True, eq=False, repr=False)
class Yields(Result):
    """The yields of every channel and sample, before or after the fit."""

    channels: Mapping[str, ChannelYields]
    is_prefit: bool
    is_asimov: bool
    propagation: str
    """How the uncertainties were found: by "shifts" or by "derivatives"."""
    find_covariance: Callable[[], Array] = field(repr=False)

    @cached_property
    def covariance(self) -> Array:
        """Of the totals, over all bins in the order of `channels`."""
        return self.find_covariance()

    @property
    def stage(self) -> str:
        return "Pre-fit" if self.is_prefit else "Post-fit"

    def _tables(self) -> list[Table]:
        """One for each channel."""
        data = ", with Asimov data" if self.is_asimov else ""
        return [each.table(f"{self.stage} yields in {name}{data}") for name, each in self.channels.items()]

    def covariance_table(self) -> Table:
        names = [f"{name}[{i}]" for name, each in self.channels.items() for i in range(len(each.total))]
        rows = [[name, *row] for name, row in zip(names, self.covariance.tolist(), strict=True)]
        return Table("Covariance of the totals", ["bin", *names], rows)

    def __repr__(self) -> str:
        return f"<Yields: {self.stage.lower()}, in {len(self.channels)} channels>"
