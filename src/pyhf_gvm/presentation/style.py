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
    """The `style=` of every plot. Its fields are keys of a settings file, which `Style.load` reads."""

    experiment: str | None = None
    """With one, plots carry its label, and take the fonts of its mplhep style."""
    status: str = ""
    """Such as "Internal" or "Preliminary"."""
    luminosity: float | None = None
    """In fb⁻¹."""
    energy: float | None = None
    """In TeV."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """For parameters, samples, channels and coordinates. Unlike names, labels may hold $math$."""
    units: Mapping[str, str] = field(default_factory=dict)
    axes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """For each channel: the "label", the "unit" and the bin "edges" of what it is a histogram of."""

    def __post_init__(self) -> None:
        if given := {key: value for key, value in vars(self).items() if value not in (None, "", {})}:
            validate_document(plain_copy(given), "settings")

    @classmethod
    def load(cls, settings: Mapping[str, Any] | FilePath) -> "Style":
        """From a settings file, or its content. Its other keys are ignored."""
        content = settings if isinstance(settings, Mapping) else read_settings(settings)
        return cls(**{each.name: content[each.name] for each in fields(cls) if each.name in content})

    def edges(self, channel: str, bins: int) -> list[float] | None:
        edges = self.axes.get(channel, {}).get("edges")
        if edges is not None and (
            len(edges) != bins + 1 or any(low >= high for low, high in pairwise(edges))
        ):
            raise InputError(
                f'axes: "{channel}" has {bins} bins, so it needs {bins + 1} rising edges, not {list(edges)}.'
            )
        return None if edges is None else list(edges)


PLAIN = Style()
