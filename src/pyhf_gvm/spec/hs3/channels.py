"""From histfactory_dists to channels.

HS3 says which parameters a modifier uses, while we tie modifiers together by name. So factors stay open
here, and `parameters.Settled` fills them in once every channel is known.
"""

import math
from collections.abc import Sequence
from itertools import count
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.spec.formulas import parse, quoted
from pyhf_gvm.spec.hs3.document import Document
from pyhf_gvm.spec.hs3.expressions import Functions
from pyhf_gvm.spec.modifiers.interface import require_one_per_bin
from pyhf_gvm.spec.modifiers.staterror import summed_widths
from pyhf_gvm.spec.parameter_sets import Json
from pyhf_gvm.spec.structure import Spec
from pyhf_gvm.spec.validation import validate_document

CONSTRAINT_TYPES = {
    "Gauss": "normal",
    "Gaussian": "normal",
    "Poisson": "poisson",
    "Const": "const",
    "None": "none",
}
_INTERPOLATIONS: dict[str, dict[Any, str | None]] = {
    "normsys": {
        **dict.fromkeys([None, 4, 5, ("mult", "poly6", "exp")]),
        **dict.fromkeys(["poly6", 6, ("mult", "poly6", "poly1")], "polynomial"),
        **dict.fromkeys([1, "log", ("mult", "exp", None), ("mult", "exp", "exp")], "code1"),
        **dict.fromkeys([0, "lin", ("add", "poly1", None), ("add", "poly1", "poly1")], "linear"),
    },
    "histosys": {
        **dict.fromkeys([None, 4, "poly6", ("add", "poly6", "poly1")]),
        **dict.fromkeys([0, "lin", ("add", "poly1", None), ("add", "poly1", "poly1")], "code0"),
    },
}
"""ROOT's numbers, the standard's words, and the structures of version 0.3. None is the smooth default."""


class OpenFactor(NamedTuple):
    """A modifier that is in its sample already, and is still to be filled in."""

    modifier: Spec
    kind: str
    channel: str
    parameters: tuple[str, ...]
    nominal: Sequence[float] = ()
    errors: Sequence[float] = ()
    """Absolute ones, of this sample."""
    given: Json = MappingProxyType({})
    """A staterror as the file has it. Its constraint waits until the channel's errors can be summed."""


class Implied(NamedTuple):
    """A constraint that a modifier asks for by its type, and not by the name of a distribution."""

    kind: str
    centre: float = 0.0
    relative_width: float = 1.0


class Channels:
    def __init__(self, document: Document, functions: Functions) -> None:
        self._document, self._functions = document, functions
        self.alphas: dict[str, None] = {}
        """The parameters of a histosys, or of a normsys with an effect."""
        self.idle: list[tuple[list[Spec], Spec]] = []
        """Each normsys without effect, after its sample's modifiers. It may only carry a constraint."""
        self.factors: list[OpenFactor] = []
        self.formulas: list[Spec] = []
        self.implied: dict[str, Implied] = {}
        self.held: set[str] = set()
        """The parameters that are stated to be constant, or have no error."""
        self.named: dict[str, None] = {}
        """The distributions that modifiers name as their constraints."""
        self._shape: list[int] = []
        """Of the channel in hand: the number of bins along each axis."""
        self._seen: set[tuple[str, str | None]] = set()
        self._default = "Gauss" if document.version < (0, 3) else "None"

    def add(self, distribution: Json) -> Spec:
        with naming(f'distribution "{distribution["name"]}"'):
            validate_document(distribution, "hs3-channel")
            name = distribution["name"].removeprefix("model_")
            self._shape = _shape(distribution)
            bins = math.prod(self._shape)
            first_factor = len(self.factors)
            samples = []
            for place, sample in enumerate(distribution["samples"]):
                sample_name = sample.get("name", f"sample_{place}")
                with naming(f'sample "{sample_name}"'):
                    nominal = sample["data"]["contents"]
                    require_one_per_bin('"contents"', nominal, bins)
                    modifiers = self._modifiers(distribution, name, sample)
                samples.append({"name": sample_name, "data": nominal, "modifiers": modifiers})
            if shared := [each for each in self.factors[first_factor:] if each.kind == "staterror"]:
                self._constrain_staterror(distribution, shared)
        return {"name": name, "samples": samples}

    def _modifiers(self, distribution: Json, channel: str, sample: Json) -> list[Spec]:
        modifiers: list[Spec] = []
        linear: list[str] = []
        usual = distribution.get("default_interpolation")
        nominal = sample["data"]["contents"]
        for given in sample.get("modifiers", ()):
            if (kind := given["type"]) not in _INTERPOLATIONS:
                modifiers.append(self._factor(given, channel, sample, nominal, modifiers))
                continue
            name = given.get("parameter") or self._parameter(given, "alpha_")
            data = given["data"]
            if (statement := (name, _stated(given))) not in self._seen:
                self._seen.add(statement)
                self._constrain(given, [name], self._default, 0.0, [1.0])
            if kind == "histosys":
                data = {"hi_data": data["hi"]["contents"], "lo_data": data["lo"]["contents"]}
            modifier = {"name": name, "type": kind, "data": data}
            written_code = given.get("interpolation", usual)
            if written_code is not None and (code := _code(kind, name, written_code)):
                if code == "linear":
                    linear.append(self._linear_shift(modifier, modifiers))
                    continue
                if code == "polynomial":
                    modifiers.append(self._formula(f"{name}_effect", _polynomial_factor(modifier)))
                    continue
                modifier["data"] = {**data, "interpcode": code}
            if kind == "normsys" and data["hi"] == 1 == data["lo"]:
                self.idle.append((modifiers, modifier))
            else:
                self.alphas[name] = None
                if kind == "normsys" and (data["hi"] < 0 or data["lo"] < 0):
                    modifier["data"] = {
                        **modifier["data"],
                        "hi": max(data["hi"], 0),
                        "lo": max(data["lo"], 0),
                    }
            modifiers.append(modifier)
        if linear:
            modifiers.append(self._formula("linear_normsys", "1+" + "+".join(linear)))
        return modifiers

    def _linear_shift(self, modifier: Json, earlier: Sequence[Json]) -> str:
        """ROOT adds such a normsys to the product of the earlier ones, so it is a factor only if first."""
        if any(
            each["type"] == "normsys" and not each["data"]["hi"] == 1 == each["data"]["lo"]
            for each in earlier
        ):
            raise InputError(
                f'normsys "{modifier["name"]}" is linear and follows one that is not, which is not supported.'
            )
        alpha = quoted(modifier["name"])
        high = modifier["data"]["hi"]
        low = modifier["data"]["lo"]
        return f"({(high - low) / 2!r})*{alpha}+({(high + low) / 2 - 1!r})*abs({alpha})"

    def _parameter(self, given: Json, prefix: str = "") -> str:
        if len(listed := given.get("parameters", ())) > 1:
            raise InputError(f"a {given['type']} takes one parameter, but has {len(listed)}.")
        return given.get("parameter") or (listed[0] if listed else prefix + _name(given))

    def _formula(self, name: str, text: str) -> Spec:
        self.formulas.append({"name": name, "type": "formula", "data": {"expression": text}})
        return self.formulas[-1]

    def _factor(
        self, given: Json, channel: str, sample: Json, nominal: Sequence[float], earlier: Sequence[Json]
    ) -> Spec:
        kind = given["type"]
        if kind in ("normfactor", "custom"):
            name = self._parameter(given)
            if name in self._document.functions:
                text = self._functions.text_of(name)
                self._constrain(given, parse(text).parameters[:1], "None", 1.0, [1.0])
                return self._formula(_unused(name, earlier), text)
            if kind == "custom" and name not in self._document.values:
                raise InputError(f'the custom modifier "{name}" is neither a function nor a parameter.')
            self._constrain(given, [name], "None", 1.0, [1.0])
            if (label := _unused(name, earlier)) != name:
                # This is how ROOT writes a square.
                return self._formula(label, quoted(name))
            factor = OpenFactor({"name": name}, "normfactor", channel, (name,))
        else:
            factor = self._bin_factor(given, channel, sample, nominal)
        self.factors.append(factor)
        return factor.modifier

    def _bin_factor(self, given: Json, channel: str, sample: Json, nominal: Sequence[float]) -> OpenFactor:
        kind = given["type"]
        bins = len(nominal)
        name = f"stat_{channel}" if kind == "staterror" else given.get("parameter") or _name(given)
        parameters = tuple(given.get("parameters") or (f"gamma_{name}_bin_{i}" for i in range(bins)))
        require_one_per_bin(f'"parameters" of {kind} "{name}"', parameters, bins)
        parameters = self._in_order_of_contents(parameters)
        if given.get("constraints"):
            require_one_per_bin('"constraints"', given["constraints"], bins)
            given = {**given, "constraints": self._in_order_of_contents(given["constraints"])}
        if kind == "staterror":
            errors = sample["data"].get("errors") or self._unstated_errors(nominal)
            require_one_per_bin('"errors"', errors, bins)
            return OpenFactor(
                {"name": f"staterror_{channel}"}, kind, channel, parameters, nominal, errors, given
            )
        values = (given.get("data") or {}).get("vals")
        if not any(values or ()) and (values or _stated(given) == "Const"):
            # ROOT writes a free shapefactor like this too. Only the parameters' own flags tell the two apart.
            self.held.update(each for each in parameters if each not in self._document.values)
            if not self._names_a_distribution(given):
                return OpenFactor({"name": name}, "shapefactor", channel, parameters, nominal)
        if values is None:
            self._constrain(given, parameters, "None", 1.0, [1.0] * bins)
            return OpenFactor({"name": name}, "shapefactor", channel, parameters, nominal)
        require_one_per_bin(f'"vals" of {kind} "{name}"', values, bins)
        widths = self._relative(self._in_order_of_contents(values), nominal, parameters)
        self._constrain(given, parameters, "Poisson", 1.0, widths)
        errors = [abs(width * value) for width, value in zip(widths, nominal, strict=True)]
        return OpenFactor({"name": name}, "shapesys", channel, parameters, nominal, errors)

    def _in_order_of_contents[Entry](self, by_bin: Sequence[Entry]) -> tuple[Entry, ...]:
        """The standard has the last axis vary fastest. ROOT does so for contents, but not for parameters."""
        if len(self._shape) < 2 or not self._document.is_from_root:
            return tuple(by_bin)
        places = np.arange(len(by_bin)).reshape(self._shape, order="F").ravel()
        return tuple(by_bin[place] for place in places.tolist())

    def _names_a_distribution(self, given: Json) -> bool:
        return any(
            each in self._document.distributions for each in (_stated(given), *given.get("constraints", ()))
        )

    def _unstated_errors(self, nominal: Sequence[float]) -> list[float]:
        """Before 0.3, ROOT leaves out those of an unweighted histogram."""
        if self._document.version >= (0, 3):
            return [0.0] * len(nominal)
        return [math.sqrt(abs(value)) for value in nominal]

    def _relative(
        self, values: Sequence[float], nominal: Sequence[float], parameters: Sequence[str]
    ) -> list[float]:
        """ROOT's "vals" are relative, but other writers' are absolute. A γ's range, 1 + 5σ, tells which."""
        divided = [value / size if size else 0.0 for value, size in zip(values, nominal, strict=True)]
        tops = [self._document.ranges.get(name, (0, 0))[1] for name in parameters]
        is_absolute = all(
            math.isclose(top, 1 + 5 * width, rel_tol=1e-6)
            for top, width in zip(tops, divided, strict=True)
            if width
        )
        return divided if is_absolute and any(divided) else list(values)

    def _constrain_staterror(self, distribution: Json, uses: Sequence[OpenFactor]) -> None:
        if len({use.parameters for use in uses}) > 1:
            raise InputError("its samples give their staterror different parameters, which is not supported.")
        settings = distribution.get("staterror", {})
        widths = summed_widths([use.nominal for use in uses], [use.errors for use in uses])
        widths = [width if width >= settings.get("relThreshold", 0) else 0.0 for width in widths]
        stated = {_stated(use.given): use.given for use in uses}
        for given in [each for statement, each in stated.items() if statement] or stated.values():
            self._constrain(given, uses[0].parameters, _stated(settings) or "Poisson", 1.0, widths)

    def _constrain(
        self, given: Json, parameters: Sequence[str], default: str, centre: float, widths: Sequence[float]
    ) -> None:
        """Note the distributions that a modifier names, or the constraints that it implies."""
        listed = given.get("constraints") or [None] * len(parameters)
        require_one_per_bin('"constraints"', listed, len(parameters))
        for parameter, width, own in zip(parameters, widths, listed, strict=False):
            stated = own or _stated(given) or default
            if stated in self._document.distributions:
                self.named[stated] = None
                continue
            if stated not in CONSTRAINT_TYPES:
                raise InputError(
                    f'the constraint "{stated}" of "{parameter}" is not supported. It must name a '
                    "distribution in the file, or be Gauss, Poisson or Const."
                )
            if (kind := CONSTRAINT_TYPES[stated]) == "none":
                continue
            if kind == "const" or not width:
                self.held.add(parameter)
            if kind == "const":
                continue
            implied = Implied(kind, centre, width or 1.0)
            if self.implied.setdefault(parameter, implied) != implied:
                raise InputError(f'two modifiers give "{parameter}" different constraints.')


def _stated(given: Json) -> str | None:
    return given.get("constraint_name") or given.get("constraint") or given.get("constraint_type")


def _name(given: Json) -> str:
    if name := given.get("name") or next(iter(given.get("parameters", ())), None):
        return name
    raise InputError(f'a {given["type"]} has no "parameter", "parameters" or "name".')


def _code(kind: str, name: str, written: Any) -> str | None:
    key = (written["type"], written["in"], written.get("out")) if isinstance(written, dict) else written
    if key not in _INTERPOLATIONS[kind]:
        raise InputError(f'{kind} "{name}" has the interpolation {written}, which is not supported.')
    return _INTERPOLATIONS[kind][key]


def _unused(name: str, earlier: Sequence[Json]) -> str:
    """A label for a factor that a sample may have more than once."""
    taken = {each["name"] for each in earlier if each.get("type") not in _INTERPOLATIONS}
    labels = (f"{name}_{number}" if number > 1 else name for number in count(1))
    return next(label for label in labels if label not in taken)


def _polynomial_factor(normsys: Json) -> str:
    """1 plus the effect of a smooth histosys with these variations, which is linear beyond 1σ."""
    alpha, high, low = quoted(normsys["name"]), normsys["data"]["hi"], normsys["data"]["lo"]
    inner = f"max(-1,min(1,{alpha}))"
    modulus = f"{alpha}*{inner}*(15-10*{inner}^2+3*{inner}^4)/8"
    return f"1+({(high - low) / 2!r})*{alpha}+({(high + low) / 2 - 1!r})*{modulus}"


def _shape(distribution: Json) -> list[int]:
    counts = [
        len(axis["edges"]) - 1 if "edges" in axis else axis.get("nbins")
        for axis in distribution.get("axes", ())
    ]
    return counts if counts and None not in counts else [len(distribution["samples"][0]["data"]["contents"])]
