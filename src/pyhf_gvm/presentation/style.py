"""How an analysis wants its results shown: the experiment, and labels and units for its names."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from itertools import pairwise
from typing import Any

from pyhf_gvm.errors import InputError
from pyhf_gvm.files.reading import FilePath
from pyhf_gvm.spec.settings import read_settings
from pyhf_gvm.spec.structure import plain_copy
from pyhf_gvm.spec.validation import validate_document


@dataclass(frozen=True)
class Style:
    """How plots and HEPData tables look: the experiment, and labels and units for your names.

    Its fields are also keys of a settings file.

    Parameters
    ----------
    experiment : str or None
        With one, plots carry its label, and take the fonts of its mplhep style.
    status : str
        Such as "Internal" or "Preliminary".
    luminosity : float or None
        In fb⁻¹.
    energy : float or None
        In TeV.
    labels : dict
        The text for parameters, samples, channels, groups and coordinates. Unlike a name, a label may hold
        mathematics between dollar signs.
    units : dict
        The unit of each parameter or coordinate.
    axes : dict
        For each channel, the "label", the "unit" and the bin "edges" of what it is a histogram of.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> style = gvm.plot.Style(experiment="ATLAS", status="Internal", labels={"mu": "signal strength"})
    >>> figure = gvm.plot.pulls(gvm.infer.fit(data, model), style=style)
    """

    experiment: str | None = None
    status: str = ""
    luminosity: float | None = None
    energy: float | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    axes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if given := self._given():
            validate_document(plain_copy(given), "settings")

    def __repr__(self) -> str:
        return f"Style({', '.join(f'{key}={value!r}' for key, value in self._given().items())})"

    def _given(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if value not in (None, "", {})}

    @classmethod
    def load(cls, settings: Mapping[str, Any] | FilePath) -> Style:
        """Take the style from a settings file.

        Parameters
        ----------
        settings : mapping, str or path
            The file, or its content. Its other keys are ignored.

        Returns
        -------
        Style
            The style, for the ``style`` of any plot.

        Raises
        ------
        InputError
            If the file cannot be read, or is not valid.

        Examples
        --------
        >>> import pyhf_gvm as gvm
        >>> gvm.plot.Style.load(gvm.examples.path("search/settings.yaml")).luminosity
        140
        """
        content = settings if isinstance(settings, Mapping) else read_settings(settings)
        return cls(**{each.name: content[each.name] for each in fields(cls) if each.name in content})


def bin_edges(style: Style, channel: str, bins: int) -> list[float] | None:
    edges = style.axes.get(channel, {}).get("edges")
    if edges is None:
        return None
    if len(edges) != bins + 1 or any(low >= high for low, high in pairwise(edges)):
        raise InputError(
            f'axes: "{channel}" has {bins} bins, so it needs {bins + 1} rising edges, not {list(edges)}.'
        )
    return list(edges)


PLAIN = Style()
