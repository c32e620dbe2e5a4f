"""A model's parameters as HS3 states them: values, ranges, constraints, and functions of them."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.formulas import parse
from pyhf_gvm.spec.hs3.expressions import root_expression, root_number
from pyhf_gvm.spec.hs3.log_terms import expression_of
from pyhf_gvm.spec.hs3.names import Names
from pyhf_gvm.spec.parameter_sets import Json
from pyhf_gvm.spec.structure import (
    Spec,
)

_REACH = 1000.0
"""In σ. No pull comes near it, so the range does not change a constraint's normalisation."""


class WrittenParameters:
    """Distributions and functions are added as the channels ask for them."""

    def __init__(self, model: CompiledModel) -> None:
        self._model = model
        self.names = Names(model)
        self._parameters = self.names.parameters
        self.functions: dict[str, Spec] = {}
        self.distributions: dict[str, Spec] = {}
        self.in_terms: set[int] = set()
        observed = self._auxiliary()
        for term in model.terms:
            if term.epsilon or term.correlation is not None:
                first, *others = term.indices.tolist()
                # As numbers: ROOT 6.34 takes any constant here for a global observable, to integrate over.
                offsets = [f"{self._parameters[i]}-{root_number(observed[i])}" for i in term.indices]
                expression = expression_of(term, offsets, model.likelihood.constraints.sigmas[term.indices])
                expression = self._without_repeats(expression)
                self.names.originals[self._add_constraint(first, expression=expression)] = term.name
                for index in others:
                    self._add_flat_constraint(index)
                self.in_terms.update([first, *others])

    def _add_constraint(self, index: int, **fields: Any) -> str:
        """ROOT 6.34 finds an α's constraint by this name alone. If there is none, it makes a Gaussian."""
        name = f"{self._parameters[index]}Constraint"
        self.distributions.setdefault(name, {"name": name, "type": "generic_dist", **fields})
        return name

    def _without_repeats(self, expression: str) -> str:
        """ROOT 6.34 reads freed memory if an expression names a variable twice. So repeats get an alias."""
        seen: Counter[str] = Counter()

        def once(variable: re.Match[str]) -> str:
            seen[variable[0]] += 1
            if seen[variable[0]] == 1:
                return variable[0]
            wanted = f"{variable[0]}_use_{seen[variable[0]]}"
            if wanted not in self.functions:
                alias = {"name": self.names.new(wanted), "type": "product", "factors": [variable[0]]}
                self.functions[wanted] = alias
            return str(self.functions[wanted]["name"])

        return re.sub(r"\b[A-Za-z_]\w*\b(?!\()", once, expression)

    def _add_flat_constraint(self, index: int) -> str:
        return self._add_constraint(index, expression=f"1.0+0.0*{self._parameters[index]}")

    def _auxiliary(self) -> dict[int, float]:
        """The auxiliary measurements that no term has taken."""
        constrained = self._model.likelihood.constraints.constrained
        pairs = zip(constrained.tolist(), self._model.auxdata.tolist(), strict=False)
        return {index: observed for index, observed in pairs if index not in self.in_terms}

    def values(self) -> list[Json]:
        settings = zip(self._parameters, self._model.init.tolist(), self._model.fixed.tolist(), strict=True)
        return [
            *(
                {"name": name, "value": value} | ({"const": True} if fixed else {})
                for name, value, fixed in settings
            ),
            *(
                {"name": f"nom_{self._parameters[i]}", "value": u, "const": True}
                for i, u in self._auxiliary().items()
            ),
        ]

    def domains(self, analysis: str, pois: Sequence[str]) -> list[Json]:
        model, names = self._model, self._parameters
        axes = [
            {"name": name} | {key: end for key, end in (("min", low), ("max", high)) if math.isfinite(end)}
            for name, low, high in zip(names, model.lower.tolist(), model.upper.tolist(), strict=True)
        ]
        auxiliary = {i: {"name": f"nom_{names[i]}"} | self._range(i, u) for i, u in self._auxiliary().items()}
        domains = {
            "default_domain": [*axes, *auxiliary.values()],
            f"{analysis}_parameters_of_interest": [each for each in axes if each["name"] in pois],
            f"{analysis}_nuisance_parameters": [
                each
                for each, fixed in zip(axes, model.fixed, strict=True)
                if each["name"] not in pois and not fixed
            ],
            f"{analysis}_global_observables": list(auxiliary.values()),
        }
        return [{"name": name, "type": "product_domain", "axes": own} for name, own in domains.items() if own]

    def _range(self, index: int, observed: float) -> Spec:
        """Of an auxiliary measurement. ROOT 6.34 generates no code for a Gaussian over an infinite one."""
        if not (sigma := float(self._model.likelihood.constraints.sigmas[index])):
            return {"min": 0.0}
        return {"min": observed - _REACH * sigma, "max": observed + _REACH * sigma}

    def _constraint(self, index: int) -> str | None:
        """The name of the parameter's distribution, which is written on first use."""
        owner = self._model.parameters.owners[index]
        parameter = self._parameters[index]
        own = index - owner.start
        if (name := f"{parameter}Constraint") in self.distributions:
            return name
        if not owner.constraint:
            return None
        if owner.sigmas:
            sigma = self._width(parameter, owner.sigmas[own])
            return self._add_constraint(
                index, type="gaussian_dist", x=parameter, mean=f"nom_{parameter}", sigma=sigma
            )
        mean = self.function(
            f"{parameter}_mean", f"{parameter}*{(owner.factors or ())[own]!r}", {parameter: parameter}
        )
        return self._add_constraint(
            index, type="poisson_dist", x=f"nom_{parameter}", mean=mean, integer=False
        )

    def _width(self, parameter: str, sigma: float) -> str | float:
        """ROOT rounds a plain number to six places, and 6.34 would integrate over a named constant."""
        if float(f"{sigma:g}") == sigma == round(sigma, 6):
            return sigma
        # It generates no code for an expression without an input.
        if "one" not in self.functions:
            self.functions["one"] = {"name": self.names.new("one"), "type": "sum", "summands": [1.0]}
        return self.function(f"sigma_{parameter}", f"{sigma!r}*one", {"one": self.functions["one"]["name"]})

    def function(self, wanted: str, text: str, names: Json) -> str:
        # Without the brackets, ROOT's export would split a*b-c at the "*".
        expression = f"({root_expression(parse(text), names)})"
        if expression not in self.functions:
            fields = {"type": "generic_function", "expression": self._without_repeats(expression)}
            self.functions[expression] = {"name": self.names.new(wanted), **fields}
        return self.functions[expression]["name"]

    def scalar(self, kind: str, index: int, **fields: Any) -> Spec:
        name = self._parameters[index]
        constraint = self._constraint(index)
        if constraint is None and kind != "normfactor":
            constraint = self._add_flat_constraint(index)
        return {"name": name, "parameter": name, "type": kind, **fields} | (
            {"constraint_name": constraint} if constraint else {}
        )

    def carriers(self, indices: Iterable[int], present: Sequence[Json]) -> list[Spec]:
        """ROOT lets only some modifiers name a constraint. A normsys without effect brings it in."""
        carriers = [
            self.scalar("normsys", index, data={"hi": 1.0, "lo": 1.0})
            for index in indices
            if self._model.parameters.owners[index].constraint
        ]
        return [each for each in carriers if each not in present]
