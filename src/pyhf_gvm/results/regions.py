"""Results that treat the parts of an analysis one by one: a split signal, and single signal regions."""

from dataclasses import dataclass, replace

from pyhf_gvm.results.estimates import Interval, Intervals
from pyhf_gvm.results.hypotheses import ChiSquareTest, p_cell
from pyhf_gvm.results.result import Result
from pyhf_gvm.results.table import Cell, Rounded, Table, with_error, with_interval


@dataclass(frozen=True, eq=False)
class Split(Intervals):
    """A parameter of interest for each group of channels, from `pyhf_gvm.infer.split_poi`.

    It has all that `Intervals` has, for the parts.

    Attributes
    ----------
    common : Interval
        The interval with one parameter for all channels.
    compatibility : ChiSquareTest
        The test of whether the parts are equal.
    channels : dict
        The channels of each part.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> gvm.infer.split_poi(data, model).channels
    {'mu_SR_electron': ('SR_electron',), 'mu_SR_muon': ('SR_muon', 'CR')}
    """

    common: Interval
    compatibility: ChiSquareTest
    channels: dict[str, tuple[str, ...]]

    def _tables(self) -> list[Table]:
        """The intervals, with the common one and the test under them; then the correlations."""
        sets, *rest = super()._tables()
        common = self.common
        test = self.compatibility
        notes = [
            f"Together: {common.parameter} = {with_interval(common.value, common.pieces)}.",
            f"Compatibility: χ²/ndof = {test.statistic:.2f}/{test.ndof}, p = {test.p_value:.3g}.",
        ]
        return [replace(sets, notes=[*notes, *sets.notes]), *rest]


@dataclass(frozen=True)
class RegionLimit:
    """One signal region as a single count, with a signal of unknown origin there alone.

    Attributes
    ----------
    name : str
        The region.
    observed : float
        Its count.
    background : float
        The background that the control regions predict.
    background_uncertainty : float
        Its uncertainty.
    events : float
        The observed upper limit on the number of signal events.
    expected_events : tuple of float
        The expected limits at −2, −1, 0, +1 and +2σ.
    cross_section : float or None
        The limit on the visible cross section in fb, if the luminosity was given.
    clb : float
        CLb at the observed limit. It is near 0 for a deficit, and near 1 for an excess.
    p_value : float
        The p-value of the background alone, p₀. It is 0.5 for a deficit.
    significance : float
        The same in σ.
    is_upper_bound : bool
        Whether no toy reached the data, so that p₀ is an upper bound.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> (region,) = gvm.infer.region_limits(data, model).regions
    >>> print(f"{region.observed:.0f} seen, {region.background:.0f} expected, p = {region.p_value:.2f}")
    242 seen, 233 expected, p = 0.36
    """

    name: str
    observed: float
    background: float
    background_uncertainty: float
    events: float
    expected_events: tuple[float, ...]
    cross_section: float | None
    clb: float
    p_value: float
    significance: float
    is_upper_bound: bool = False


@dataclass(frozen=True)
class RegionLimits(Result):
    """Model-independent limits, from `pyhf_gvm.infer.region_limits`.

    Attributes
    ----------
    regions : tuple of RegionLimit
        The result in each signal region.
    control : tuple of str
        The channels and bins that were fitted beside each.
    level : float
        The CLs at which a signal is excluded.
    luminosity : float or None
        In fb⁻¹, if it was given.
    bartlett : str
        The calibration that was used.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> gvm.infer.region_limits(data, model).control
    ('CR',)
    """

    regions: tuple[RegionLimit, ...]
    control: tuple[str, ...]
    level: float
    luminosity: float | None
    bartlett: str

    def _tables(self) -> list[Table]:
        """A row for each region."""
        has_luminosity = self.luminosity is not None
        rows: list[list[Cell]] = [
            [
                each.name,
                each.observed,
                *with_error(each.background, each.background_uncertainty),
                *([each.cross_section] if has_luminosity else []),
                *(Rounded(limit, each.events) for limit in (each.events, *each.expected_events[1:4])),
                Rounded(each.clb, 1),
                p_cell(each.p_value, each.is_upper_bound),
                Rounded(each.significance, 1),
            ]
            for each in self.regions
        ]
        header = ["region", "observed", "background", "±", *(["σ_vis limit / fb"] if has_luminosity else [])]
        header += ["S observed", "S −1σ", "S expected", "S +1σ", "CLb", "p0", "Z / σ"]
        notes = ["S: the limit on signal events.", f"Control regions: {', '.join(self.control) or 'none'}."]
        return [Table(f"Model-independent limits at {100 * (1 - self.level):.4g}% CL", header, rows, notes)]
