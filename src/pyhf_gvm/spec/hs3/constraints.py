"""What the constraint distributions of an HS3 file say about its parameters."""

import math
from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.spec.formulas import parse, substituted
from pyhf_gvm.spec.hs3.document import Document, named
from pyhf_gvm.spec.hs3.expressions import Functions
from pyhf_gvm.spec.hs3.log_terms import is_flat, recognised
from pyhf_gvm.spec.parameter_sets import Json


class Measured(NamedTuple):
    """The auxiliary measurement of one parameter."""

    kind: Literal["normal", "poisson"]
    observed: float
    width: float
    """A normal one's σ, or the count that a Poisson one expects where the parameter is 1."""


class Constraints:
    """Of the `variables`, which are the parameters that yields depend on. Any other must be a constant."""

    def __init__(self, document: Document, functions: Functions, variables: Collection[str]) -> None:
        self._document, self._functions, self._variables = document, functions, variables
        self.measured: dict[str, Measured] = {}
        self.sources: dict[str, str] = {}
        """The distribution that constrains each parameter."""
        self.terms: list[dict[str, Any]] = []

    def add(self, name: str, datum: float | None = None) -> None:
        """A `datum` is the observed value of its variate."""
        distribution = named("distribution", name, self._document.distributions)
        readers = {
            "gaussian_dist": self._gaussian,
            "normal_dist": self._gaussian,
            "poisson_dist": self._poisson,
            "multivariate_normal_dist": self._multivariate,
            "generic_dist": self._generic,
        }
        with naming(f'distribution "{name}"'):
            if distribution["type"] not in readers:
                raise InputError(
                    f'its type "{distribution["type"]}" is not supported. A channel must be a '
                    f"histfactory_dist, and a constraint one of {', '.join(readers)}."
                )
            if datum is not None:
                distribution = self._observing(distribution, datum)
            for parameter, measured in readers[distribution["type"]](distribution).items():
                if not 0 < measured.width < math.inf or not math.isfinite(measured.observed):
                    raise InputError(f'the width for "{parameter}" must be positive and finite.')
                if self.sources.setdefault(parameter, name) != name:
                    raise second_constraint(parameter, self.sources[parameter])
                self.measured[parameter] = measured

    def _observing(self, distribution: Json, datum: float) -> Json:
        x = distribution.get("x")
        if not isinstance(x, str) or self._is_variable(x):
            raise InputError(f'its data are the number {datum:g}, so its "x" must name one observable.')
        return {**distribution, "x": datum}

    def _is_variable(self, value: Any) -> bool:
        return isinstance(value, str) and value in self._variables

    def _constant(self, name: str) -> float:
        document = self._document
        if name not in document.values:
            raise InputError(f'"{name}" has no value in "parameter_points".')
        if name not in document.constants and not name.startswith("nom"):
            raise InputError(f'"{name}" floats, but acts on no sample. Make it constant.')
        return document.values[name]

    def _with_constants(self, text: str, kept: Collection[str] | None = None) -> str:
        kept = self._variables if kept is None else kept
        others = [name for name in parse(text).parameters if name not in kept]
        return substituted(text, {name: f"({self._constant(name)!r})" for name in others})

    def _number(self, key: str, value: Any) -> float:
        if isinstance(value, str) and value in self._document.constants:
            return self._document.values[value]
        if type(value) is float:
            return value
        with naming(f'"{key}"'):
            formula = parse(self._with_constants(self._functions.text_of(value)))
            if formula.parameters:
                raise InputError(
                    f'it depends on "{formula.parameters[0]}", but only a constant is supported.'
                )
        return float(formula.evaluated([], np))

    def _pair(self, x: Any, mean: Any) -> tuple[str | None, float]:
        """The parameter and its measured value. Files have them either way round."""
        if self._is_variable(x):
            return x, self._number("mean", mean)
        if self._is_variable(mean):
            return mean, self._number("x", x)
        for text in map(self._functions.text_of, (x, mean)):
            if inner := [name for name in parse(text).parameters if name in self._variables]:
                raise InputError(f'it constrains a function of "{inner[0]}", which is not supported.')
        return None, 0.0

    def _gaussian(self, distribution: Json) -> dict[str, Measured]:
        parameter, observed = self._pair(distribution.get("x"), distribution.get("mean"))
        sigma = self._number("sigma", distribution.get("sigma"))
        return {} if parameter is None else {parameter: Measured("normal", observed, sigma)}

    def _poisson(self, distribution: Json) -> dict[str, Measured]:
        mean = parse(self._with_constants(self._functions.text_of(distribution.get("mean"))))
        if not mean.parameters:
            return {}
        places = np.array([1.0, 0.3, 7.0])
        with np.errstate(all="ignore"):
            counts = mean.evaluated([places] * len(mean.parameters), np) / places
        if len(mean.parameters) > 1 or not np.allclose(counts, counts[0], rtol=1e-12, atol=0):
            raise InputError('"mean" must be one parameter times a constant.')
        if (observed := self._number("x", distribution.get("x"))) < 0:
            raise InputError(f'"x" is {observed:g}, but a count cannot be negative.')
        observed = float(np.floor(observed)) if distribution.get("integer") else observed
        return {mean.parameters[0]: Measured("poisson", observed, float(counts[0]))}

    def _multivariate(self, distribution: Json) -> dict[str, Measured]:
        x, mean, rows = (distribution.get(key) for key in ("x", "mean", "covariances"))
        if not (isinstance(x, list) and x and isinstance(mean, list) and isinstance(rows, list)) or any(
            not isinstance(each, list) or len(each) != len(x) for each in (mean, rows, *rows)
        ):
            raise InputError('"x", "mean" and the rows of "covariances" must be lists of one length.')
        parameters, centres = zip(*map(self._pair, x, mean, strict=True), strict=True)
        if None in parameters or len(set(parameters)) < len(x):
            raise InputError("each of its parameters must act on a sample, and be listed once.")
        covariance = np.array([[self._number("covariances", entry) for entry in row] for row in rows])
        with np.errstate(all="ignore"):
            sigmas = np.sqrt(np.diag(covariance))
            correlation = (covariance / np.outer(sigmas, sigmas)).tolist()
        return self._term(distribution["name"], parameters, centres, sigmas.tolist(), correlation, 0.0)

    def _generic(self, distribution: Json) -> dict[str, Measured]:
        text = self._with_constants(self._functions.expanded(distribution.get("expression")))
        if len(parameters := parse(text).parameters) > 1:
            text = self._with_constants(text, set(parameters) - self._document.constants)
        if is_flat(density := parse(text)):
            return {}
        if (term := recognised(density)) is None:
            raise InputError(
                "a generic_dist is supported only as a Gaussian, exp(-Q/2), or as the term of an error on "
                "an error, pow(1 + k*Q, -(n + 1/k)/2), where Q is quadratic in n parameters."
            )
        return self._term(distribution["name"], density.parameters, *term)

    def _term(
        self,
        name: str,
        parameters: Sequence[str],
        centres: Sequence[float],
        sigmas: Sequence[float],
        correlation: list[list[float]] | None,
        epsilon: float,
    ) -> dict[str, Measured]:
        if given := {
            key: value for key, value in (("correlation", correlation), ("epsilon", epsilon)) if value
        }:
            self.terms.append({"name": name, "parameters": list(parameters), **given})
        return {
            parameter: Measured("normal", centre, sigma)
            for parameter, centre, sigma in zip(parameters, centres, sigmas, strict=True)
        }


def second_constraint(parameter: str, first: str) -> InputError:
    return InputError(f'"{parameter}" is also constrained by "{first}". Only one constraint is supported.')
