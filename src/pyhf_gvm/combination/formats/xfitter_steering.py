"""What xFitter's and HAverager's steering file, and the marks on a source's name, say about each source."""

from collections.abc import Sequence
from typing import Any

from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.files.namelists import Namelist, fortran_number

_SCALINGS = {"A": "measured", "M": "fitted", "P": "poisson"}
"""Additive, multiplicative and Poisson."""
_NO_EFFECT = "NECDT"
"""These say how xFitter itself minimises, or how it labels a source."""
_DEFAULT_SCALINGS = {"norescale": "measured", "linear": "fitted", "poisson": "poisson"}


class Steering:
    """Empty until it has `read` a file, or met the names in a data file."""

    def __init__(self) -> None:
        self.sources: dict[str, dict[str, Any]] = {}
        """Keys of our format."""
        self.factors: dict[str, float] = {}
        """On each source's shifts."""
        self.header: dict[str, Any] = {}
        self.notes: list[str] = []
        self._defaults: dict[str, str] = {}

    def read(self, lists: Sequence[Namelist]) -> list[str]:
        """Returns the names of the data files."""
        stated = Namelist("", {key: values for each in lists for key, values in each.values.items()}, 0)
        if stated.texts("corrfilenames") and stated.texts("ncorrfiles") != ["0"]:
            raise InputError("CorrFileNames is not supported. Give those matrices in a combination file.")
        if [each.lower() for each in stated.texts("gridtype")] == ["external"]:
            raise InputError("GridType 'External' is not supported: points are not moved to a common grid.")
        listed = [self.add_source(written) for written in stated.texts("listofsources")]
        if epsilons := stated.numbers("epsilon", 0.0):
            if len(epsilons) != len(listed):
                raise InputError(f"Epsilon has {len(epsilons)} entries for {len(listed)} in ListOfSources.")
            for name, epsilon in zip(listed, epsilons, strict=True):
                self.sources[name]["epsilon"] = epsilon
        self._read_factors(stated, listed)
        pairs = zip(stated.texts("chi2settingsname"), stated.texts("chi2settings"), strict=False)
        self._defaults = {key.lower(): choice.lower() for key, choice in pairs}
        if any(stated.flags("fixstat")):
            self._defaults["statscale"] = "norescale"
        if [each.upper() for each in stated.texts("averagetype")] == ["ADD"]:
            self.header["shifts_at"] = "measured"
        self.notes.append("Of the steering file, only the data files and what it says of errors are used.")
        files = stated.texts("inputfilenames")
        # xFitter reads only so many of those that are listed.
        return files[: stated.count_of("ninputfiles", len(files))]

    def _read_factors(self, stated: Namelist, listed: Sequence[str]) -> None:
        """A factor on a source's prior term acts as one on its shifts, to the power −½."""
        for names, key, power in (
            ("scalebynamename", "scalebynamefactor", 1),
            ("priorscalename", "priorscalefactor", -0.5),
        ):
            for name, factor in zip(stated.values.get(names, ()), stated.numbers(key, 1.0), strict=False):
                if power < 0 and not factor > 0:
                    raise InputError(f'PriorScaleFactor frees "{name}", which is not supported.')
                if name in listed:
                    self.factors[name] = self.factors.get(name, 1.0) * factor**power
                elif name:
                    self.notes.append(
                        f'"{name}" is not in ListOfSources, so it is not scaled, as in xFitter.'
                    )

    def add_source(self, written: str) -> str:
        """Returns the name in "name:A@eps=0.7" or "name:A+". A source keeps the first scaling it is given."""
        marked, _, option = written.partition("@")
        name, *modifiers = (part.strip() for part in marked.rstrip("+-").split(":"))
        own = self.sources.setdefault(name, {})
        with naming(f'source "{written}"'):
            for modifier in map(str.upper, modifiers):
                if modifier in _SCALINGS:
                    own.setdefault("shifts_at", _SCALINGS[modifier])
                elif modifier not in list(_NO_EFFECT):
                    known = ", :".join([*_SCALINGS, *_NO_EFFECT])
                    raise InputError(f'":{modifier}" is not supported. We read :{known}.')
            key, _, value = (part.strip() for part in option.partition("="))
            if option and key.lower() != "eps":
                raise InputError(f'"@{key}" is not supported. We read "@eps=".')
            if option and own.setdefault("epsilon", fortran_number(value)) != fortran_number(value):
                raise InputError("it has another eps elsewhere. Give it one.")
        return name

    def settings_of(self, name: str, *, is_correlated: bool) -> dict[str, Any]:
        """`shifts_at` is there only where the files say how the source scales."""
        kind = "corsysscale" if is_correlated else "statscale" if name.startswith("stat") else "uncorsysscale"
        default = "norescale" if " const" in name and not is_correlated else self._defaults.get(kind)
        if default is not None and default not in _DEFAULT_SCALINGS:
            raise InputError(f'the scaling "{default}" of Chi2Settings is not supported.')
        return ({"shifts_at": _DEFAULT_SCALINGS[default]} if default else {}) | self.sources.get(name, {})
