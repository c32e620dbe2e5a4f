"""From HS3's parameters, one by one, to our parameter sets and their settings."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from pyhf_gvm.errors import InputError, near_misses
from pyhf_gvm.spec.bounds import NO_BOUND
from pyhf_gvm.spec.formulas import parse, quoted, substituted
from pyhf_gvm.spec.hs3.channels import Channels, OpenFactor
from pyhf_gvm.spec.hs3.constraints import Constraints, Measured, second_constraint
from pyhf_gvm.spec.hs3.document import Document
from pyhf_gvm.spec.hs3.expressions import Functions
from pyhf_gvm.spec.modifiers import MODIFIERS
from pyhf_gvm.spec.modifiers.staterror import summed_widths
from pyhf_gvm.spec.parameter_sets import Bounds
from pyhf_gvm.spec.structure import Spec


class Settled:
    """Fills in the open factors of the channels, and gathers a measurement's settings."""

    def __init__(
        self, document: Document, functions: Functions, found: Channels, others: Mapping[str, float | None]
    ) -> None:
        """`others` are the likelihood's distributions besides its channels, with any datum given in line."""
        self._document, self._found = document, found
        in_formulas = [
            name for each in found.formulas for name in parse(each["data"]["expression"]).parameters
        ]
        in_factors = dict.fromkeys(name for each in found.factors for name in each.parameters)
        factors = in_factors | dict.fromkeys(in_formulas)
        self._alphas = self._without_carriers(factors)
        self._taken = {*self._alphas, *factors}
        if computed := sorted(self._taken.intersection(document.functions)):
            raise InputError(f'"{computed[0]}" is a function, where only a parameter is supported.')
        self._constraints = Constraints(document, functions, frozenset(self._taken))
        for name in dict.fromkeys([*found.named, *others]):
            self._constraints.add(name, others.get(name))
        self._measured = self._constraints.measured | self._implied()
        self.settings: list[Spec] = []
        self.labels: dict[str, str] = {}
        """Our name for each parameter."""
        for name in self._alphas:
            self._add_set(name, "normsys", [name])
        self._settle_factors()
        for name in [name for name in factors if name not in self.labels]:
            if name not in document.values and name not in found.implied and name not in in_factors:
                raise InputError(
                    f'a function uses "{name}", which has no value in "parameter_points". It may depend on '
                    f"parameters only, not on an observable.{near_misses(name, document.values)}"
                )
            self._add_set(name, "formula", [name])
        renamed = {name: quoted(self.labels[name]) for name in in_formulas if self.labels[name] != name}
        if renamed:
            for each in found.formulas:
                each["data"]["expression"] = substituted(each["data"]["expression"], renamed)
        self.terms = [
            term | {"parameters": [self.labels[name] for name in term["parameters"]]}
            for term in self._constraints.terms
        ]

    def _without_carriers(self, factors: dict[str, None]) -> dict[str, None]:
        """The αs. A normsys without effect on a factor's parameter only gives it a constraint, and goes."""
        alphas = dict(self._found.alphas)
        for modifiers, modifier in self._found.idle:
            if modifier["name"] in factors and modifier["name"] not in self._found.alphas:
                modifiers.remove(modifier)
            else:
                alphas[modifier["name"]] = None
        return alphas

    def _implied(self) -> dict[str, Measured]:
        measured = {}
        for name, (kind, centre, width) in self._found.implied.items():
            if source := self._constraints.sources.get(name):
                # ROOT's own name for the implied one.
                if source == f"{name}Constraint" or source in self._found.named:
                    continue
                raise second_constraint(name, source)
            if kind == "poisson":
                width = 1 / width / width  # the control count
                if not 0 < width < math.inf:
                    raise InputError(
                        f'the error of "{name}" is too small or too large for a Poisson constraint.'
                    )
            observed = self._document.values.get(f"nom_{name}", centre if kind == "normal" else width)
            measured[name] = Measured("normal" if kind == "normal" else "poisson", observed, width)
        return measured

    def _settle_factors(self) -> None:
        """A factor whose parameters can't be one set of ours becomes a formula."""
        groups: dict[tuple[bool, tuple[str, ...]], list[OpenFactor]] = {}
        for factor in self._found.factors:
            groups.setdefault((factor.kind == "normfactor", factor.parameters), []).append(factor)
        sharers = Counter([*self._alphas, *(name for _, parameters in groups for name in parameters)])
        for (is_scalar, parameters), uses in groups.items():
            kinds = {self._kind(name) for name in parameters if not self._is_fixed(name)}
            if len(kinds) > 1 or any(sharers[name] > 1 for name in parameters):
                texts = list(map(quoted, parameters))
                for use in uses:
                    use.modifier.update(type="formula", data={"expression": texts[0] if is_scalar else texts})
                continue
            if is_scalar:
                name = parameters[0]
                kind = "lumi" if self._kind(parameters[0]) == "normal" else "normfactor"
            else:
                name = self._unused(uses[0])
                kind = self._bin_type(uses)
            for use in uses:
                data = list(use.errors) if kind in ("staterror", "shapesys") else None
                use.modifier.update(name=name, type=kind, data=data)
            self._add_set(name, kind, parameters, _dead_bins(kind, uses))

    def _unused(self, use: OpenFactor) -> str:
        stem = use.modifier["name"]
        names = (
            stem + (f"_{use.channel}" if attempt > 0 else "") + (f"_{attempt}" if attempt > 1 else "")
            for attempt in count()
        )
        name = next(name for name in names if name not in self._taken)
        self._taken.add(name)
        return name

    def _bin_type(self, uses: Sequence[OpenFactor]) -> str:
        """The type in the file, where ours would work out the same widths from the errors."""
        kinds = {use.kind for use in uses}
        parameters = uses[0].parameters
        is_alone = len({use.channel for use in uses}) == 1 if kinds == {"staterror"} else len(uses) == 1
        if len(kinds) > 1 or not is_alone:
            return "shapefactor"
        is_dead = _dead_bins(uses[0].kind, uses)
        loses_a_bin = any(
            dead and not self._is_fixed(name) for name, dead in zip(parameters, is_dead, strict=False)
        )
        return "shapefactor" if loses_a_bin else uses[0].kind

    def _kind(self, name: str) -> str:
        return self._measured[name].kind if name in self._measured else "none"

    def _is_fixed(self, name: str) -> bool:
        is_held = name in self._found.held and name not in self._constraints.measured
        return is_held or name in self._document.constants

    def _add_set(self, name: str, kind: str, parameters: Sequence[str], is_dead: Sequence[bool] = ()) -> None:
        """Note its labels, and those of its settings that differ from the type's defaults."""
        modifier_type = MODIFIERS[kind]
        size = len(parameters)
        labels = [name] if modifier_type.is_scalar else [f"{name}[{i}]" for i in range(size)]
        self.labels.update(zip(parameters, labels, strict=True))
        settings: dict[str, Any] = {}
        centre = self._centre(kind, parameters[0])
        inits = [self._document.values.get(each, centre) for each in parameters]
        if kind in ("lumi", "formula") or inits != [centre] * size:
            settings["inits"] = inits
        if bounds := self._bounds(kind, parameters, centre):
            settings["bounds"] = bounds
        fixed = list(map(self._is_fixed, parameters))
        if fixed != (list(is_dead) or [False] * size):
            settings["fixed"] = True if all(fixed) else fixed
        settings |= self._constraint_settings(kind, parameters, fixed)
        if settings:
            self.settings.append({"name": name, **settings})

    def _centre(self, kind: str, parameter: str) -> float:
        if kind != "formula":
            return MODIFIERS[kind].init
        implied = self._found.implied.get(parameter)
        return implied.centre if implied else 1.0

    def _constraint_settings(self, kind: str, parameters: Sequence[str], fixed: Sequence[bool]) -> Spec:
        modifier_type = MODIFIERS[kind]
        floating = [name for name, flag in zip(parameters, fixed, strict=True) if not flag]
        constraint = self._kind((floating or parameters)[0])
        settings: Spec = (
            {} if constraint == (modifier_type.constraint or "none") else {"constraint": constraint}
        )
        if constraint == "none":
            return settings if floating else {}
        # A constant's constraint changes no likelihood ratio, so any will do where it has another kind.
        each = [
            self._measured[name] if self._kind(name) == constraint else Measured("normal", 1.0, 1.0)
            for name in parameters
        ]
        observed, widths = [one.observed for one in each], [one.width for one in each]
        if kind in ("staterror", "shapesys"):
            has_own_widths = not self._constraints.measured.keys().isdisjoint(parameters)
        else:
            has_own_widths = kind != "normsys" or widths != [1.0]
        if has_own_widths:
            settings["sigmas" if constraint == "normal" else "factors"] = widths
            if kind != "lumi":
                settings["constraint"] = constraint
        usual = widths if constraint == "poisson" else [modifier_type.init] * len(each)
        if kind == "lumi" or any(abs(a - b) > 1e-12 * abs(b) for a, b in zip(observed, usual, strict=True)):
            settings["auxdata"] = observed
        return settings

    def _bounds(self, kind: str, parameters: Sequence[str], centre: float) -> list[list[float]] | None:
        """None where all are defaults, which we lift. A factor stays positive."""
        is_factor = kind not in ("normsys", "formula")
        lifted = (MODIFIERS[kind].bounds[0] if is_factor else -math.inf, math.inf)
        ranges = [self._range(kind, name, centre) or lifted for name in parameters]
        if kind != "lumi" and all(each == lifted for each in ranges):
            return None
        return [[max(low, -NO_BOUND), min(high, NO_BOUND)] for low, high in ranges]

    def _range(self, kind: str, name: str, centre: float) -> Bounds | None:
        """The parameter's range, unless ROOT writes that one when nobody chose any."""
        if (given := self._document.ranges.get(name)) is None:
            return None
        low, high = (end * math.inf if abs(end) >= NO_BOUND else end for end in given)
        if self._document.is_ours:
            return low, high
        is_alpha = kind == "normsys" or (kind == "formula" and centre == 0)
        if is_alpha or kind == "formula":
            return None if is_alpha and (low, high) == (-5, 5) else (low, high)
        sigma = 0.0
        if measured := self._measured.get(name):
            sigma = measured.width if measured.kind == "normal" else measured.width**-0.5
        tops = [10.0] if MODIFIERS[kind].is_scalar else [10.0, 1000.0, math.inf, 1 + 5 * sigma]
        is_default = 0 <= low <= 1e-10 and any(math.isclose(high, top, rel_tol=1e-6) for top in tops)
        return None if is_default else (low, high)


def _dead_bins(kind: str, uses: Sequence[OpenFactor]) -> list[bool]:
    """Those with no yield or no error, whose parameter a staterror or a shapesys fixes by itself."""
    if kind not in ("staterror", "shapesys"):
        return []
    return [not width for width in summed_widths([use.nominal for use in uses], [use.errors for use in uses])]
