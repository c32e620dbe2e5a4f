"""A model's parameters as HS3 states them: values, ranges, constraints, and functions of them."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.formulas import parse
from pyhf_gvm.spec.hs3.expressions import root_expression
from pyhf_gvm.spec.hs3.log_terms import expression_of
from pyhf_gvm.spec.hs3.names import Names
from pyhf_gvm.spec.parameter_sets import Json
from pyhf_gvm.spec.structure import (
    Spec,
)


class WrittenParameters:
    """Distributions and functions are added as the channels ask for them."""

    def __init__(self, model: CompiledModel) -> None:
        self._model = model
        self.names = Names(model)
        self._parameters = self.names.parameters
        self.functions: dict[str, Spec] = {}
        self.distributions: dict[str, Spec] = {}
        self._widths: dict[str, float] = {}
        self.terms: dict[int, str] = {}
        """The distribution of each parameter that is in a term."""
        for term in model.terms:
            if term.epsilon or term.correlation is not None:
                name = self.names.new(f"term_{term.name}", term.name)
                offsets = [f"{self._parameters[i]}-nom_{self._parameters[i]}" for i in term.indices]
                expression = expression_of(term, offsets, model.likelihood.constraints.sigmas[term.indices])
                self.distributions[name] = {"name": name, "type": "generic_dist", "expression": expression}
                self.terms.update(dict.fromkeys(term.indices.tolist(), name))

    def _auxiliary(self) -> dict[int, float]:
        constrained = self._model.likelihood.constraints.constrained
        return dict(zip(constrained.tolist(), self._model.auxdata.tolist(), strict=False))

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
            *({"name": name, "value": sigma, "const": True} for name, sigma in self._widths.items()),
        ]

    def domains(self, analysis: str, pois: Sequence[str]) -> list[Json]:
        """A term's u is no global observable: ROOT would integrate over it at every step of a fit."""
        model, names = self._model, self._parameters
        axes = [
            {"name": name} | {key: end for key, end in (("min", low), ("max", high)) if math.isfinite(end)}
            for name, low, high in zip(names, model.lower.tolist(), model.upper.tolist(), strict=True)
        ]
        auxiliary = {
            i: {"name": f"nom_{names[i]}"}
            | ({"min": 0.0} if model.parameters.owners[i].constraint == "poisson" else {})
            for i in self._auxiliary()
        }
        domains = {
            "default_domain": [*axes, *auxiliary.values()],
            f"{analysis}_parameters_of_interest": [each for each in axes if each["name"] in pois],
            f"{analysis}_nuisance_parameters": [
                each
                for each, fixed in zip(axes, model.fixed, strict=True)
                if each["name"] not in pois and not fixed
            ],
            f"{analysis}_global_observables": [each for i, each in auxiliary.items() if i not in self.terms],
        }
        return [{"name": name, "type": "product_domain", "axes": own} for name, own in domains.items() if own]

    def _constraint(self, index: int) -> str | None:
        """The name of the parameter's distribution, which is written on first use."""
        owner = self._model.parameters.owners[index]
        parameter = self._parameters[index]
        if index in self.terms or not owner.constraint:
            return self.terms.get(index)
        name = f"{parameter}Constraint"
        own = index - owner.start
        if name in self.distributions:
            return name
        if owner.sigmas:
            shape = {
                "type": "gaussian_dist",
                "x": parameter,
                "mean": f"nom_{parameter}",
                "sigma": self._width(parameter, owner.sigmas[own]),
            }
        else:
            mean = self.function(
                f"{parameter}_mean", f"{parameter}*{(owner.factors or ())[own]!r}", {parameter: parameter}
            )
            shape = {"type": "poisson_dist", "x": f"nom_{parameter}", "mean": mean, "integer": False}
        self.distributions[name] = {"name": name, **shape}
        return name

    def _width(self, parameter: str, sigma: float) -> str | float:
        """ROOT would round a plain number to six digits, so any but a short one is a named constant."""
        if float(f"{sigma:g}") == sigma:
            return sigma
        name = self.names.new(f"sigma_{parameter}")
        self._widths[name] = sigma
        return name

    def function(self, wanted: str, text: str, names: Json) -> str:
        # Without the brackets, ROOT's export would split a*b-c at the "*".
        expression = f"({root_expression(parse(text), names)})"
        if expression not in self.functions:
            name = self.names.new(wanted)
            self.functions[expression] = {"name": name, "type": "generic_function", "expression": expression}
        return self.functions[expression]["name"]

    def scalar(self, kind: str, index: int, **fields: Any) -> Spec:
        name = self._parameters[index]
        constraint = self._constraint(index)
        if constraint is None and kind != "normfactor":
            # Without a constraint of its own, ROOT would give it a Gaussian.
            constraint = f"{name}Constraint"
            flat = {"name": constraint, "type": "generic_dist", "expression": f"1.0+0.0*{name}"}
            self.distributions[constraint] = flat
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
