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
    """The yields in one channel. The arrays have a number for each bin.

    Attributes
    ----------
    total : numpy.ndarray
        The yield of all samples together.
    uncertainty : numpy.ndarray
        Its uncertainty.
    observed : numpy.ndarray
        The data. They are NaN in a masked bin, unless it was unblinded.
    samples : dict
        The yields of each sample.
    sample_uncertainties : dict
        Their uncertainties.
    summed_uncertainty : float
        The uncertainty of the total over all bins, with their correlations.
    summed_sample_uncertainties : dict
        The same for each sample.
    masked : numpy.ndarray
        Which bins were left out of the fit.
    signals : tuple of str
        The samples that the parameter of interest multiplies.
    labels : tuple of str or None
        The names of the bins, if they have any.
    observed_uncertainty : numpy.ndarray or None
        The errors of the data, in a Gaussian channel. Otherwise the data are counts.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> gvm.infer.yields(data, model).channels["SR"].samples["signal"].round(1)
    array([4.7, 7.4, 6.3])
    """

    total: Array
    uncertainty: Array
    observed: Array
    samples: dict[str, Array]
    sample_uncertainties: dict[str, Array]
    summed_uncertainty: float
    summed_sample_uncertainties: dict[str, float]
    masked: Mask
    signals: tuple[str, ...]
    labels: tuple[str, ...] | None = None
    observed_uncertainty: Array | None = None


def _channel_table(channel: ChannelYields, title: str) -> Table:
    has_sum = len(channel.total) > 1 and channel.observed_uncertainty is None

    def cells(values: Array, errors: Array, summed_error: float) -> list[tuple[Cell, Cell]]:
        pairs = [*zip(values, errors, strict=True), *([(values.sum(), summed_error)] if has_sum else [])]
        return [
            with_error(value, error) if error else (Rounded(value, abs(value)), 0) for value, error in pairs
        ]

    lines = {
        name: cells(values, channel.sample_uncertainties[name], channel.summed_sample_uncertainties[name])
        for name, values in channel.samples.items()
    }
    lines["(total)"] = cells(channel.total, channel.uncertainty, channel.summed_uncertainty)
    counts = [*channel.observed, *([channel.observed.sum()] if has_sum else [])]
    errors = (
        [None] * len(counts)
        if channel.observed_uncertainty is None
        else channel.observed_uncertainty.tolist()
    )
    lines["(observed)"] = list(map(_observed_cells, counts, errors, strict=True))
    bins = [
        *(channel.labels or [f"bin {i}" for i in range(len(channel.total))]),
        *(["all bins"] if has_sum else []),
    ]
    kind = "sample"
    rows = list(lines)
    columns = bins
    grid = list(lines.values())
    if len(channel.total) > _WIDEST:
        kind = "bin"
        rows = bins
        columns = list(lines)
        grid = list(map(list, zip(*grid, strict=True)))
    body = [[name, *(cell for pair in line for cell in pair)] for name, line in zip(rows, grid, strict=True)]
    notes = ["Masked: these yields are predicted, not fitted."] if channel.masked.all() else []
    if 0 < channel.masked.sum() < len(channel.masked):
        notes = [f"Masked bins: {', '.join(map(str, np.flatnonzero(channel.masked)))}."]
    return Table(title, [kind, *(text for name in columns for text in (name, "±"))], body, notes)


def _observed_cells(observed: float, error: float | None) -> tuple[Cell, Cell]:
    if np.isnan(observed):
        return "blind", None
    if error:
        return with_error(observed, error)
    return int(observed) if observed.is_integer() else float(observed), None


@dataclass(frozen=True, eq=False, repr=False)
class Yields(Result):
    """The yields of every channel and sample, from `pyhf_gvm.infer.yields`.

    Attributes
    ----------
    channels : dict
        The yields in each channel, by name.
    is_prefit : bool
        Whether they are those before the fit.
    is_asimov : bool
        Whether the data were Asimov data.
    propagation : str
        How the uncertainties were found: by "shifts" or by "derivatives".

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> gvm.infer.yields(data, model, prefit=True).covariance.shape
    (4, 4)
    """

    channels: Mapping[str, ChannelYields]
    is_prefit: bool
    is_asimov: bool
    propagation: str
    find_covariance: Callable[[], Array] = field(repr=False)

    @cached_property
    def covariance(self) -> Array:
        """The covariance matrix of the totals, over all bins in the order of `channels`."""
        return self.find_covariance()

    @property
    def stage(self) -> str:
        """The word "Pre-fit" or "Post-fit", for a heading."""
        return "Pre-fit" if self.is_prefit else "Post-fit"

    def _tables(self) -> list[Table]:
        """One for each channel."""
        data = ", with Asimov data" if self.is_asimov else ""
        return [
            _channel_table(each, f"{self.stage} yields in {name}{data}")
            for name, each in self.channels.items()
        ]

    def covariance_table(self) -> Table:
        """Give the covariance of the totals as a table.

        Returns
        -------
        Table
            A row and a column for each bin.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> data, model = gvm.examples.search()
        >>> gvm.infer.yields(data, model).covariance_table().columns
        ['bin', 'CR[0]', 'SR[0]', 'SR[1]', 'SR[2]']
        """
        names = [f"{name}[{i}]" for name, each in self.channels.items() for i in range(len(each.total))]
        rows = [[name, *row] for name, row in zip(names, self.covariance.tolist(), strict=True)]
        return Table("Covariance of the totals", ["bin", *names], rows)

    def __repr__(self) -> str:
        return f"<Yields: {self.stage.lower()}, in {len(self.channels)} channels>"
