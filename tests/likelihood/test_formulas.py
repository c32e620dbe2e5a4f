"""Formulae: the parser against Python's own arithmetic, and the likelihood against pyhf's tensors and jax."""

import numpy as np
import pytest
from mutations import mutants

import pyhf_gvm as gvm
from pyhf_gvm import InputError
from pyhf_gvm.likelihood.curvature import Curvature
from pyhf_gvm.likelihood.tapes import Tape
from pyhf_gvm.spec.formulas import parse

A, B = 0.7, 1.9
FORMULAS = {
    "a": A,
    "-a^2 + 2**-b": -(A**2) + 2**-B,
    "a^b^2 - a/b/3 - 1e-1": A**B**2 - A / B / 3 - 0.1,
    "sqrt(a) * TMath::Exp(−b) + ln(b) * log10(a)": A**0.5 * np.exp(-B) + np.log(B) * np.log10(A),
    "sin(a*pi) + cos(b)*tan(a) + abs(a - b)": np.sin(A * np.pi) + np.cos(B) * np.tan(A) + B - A,
    "asin(a)*acos(a) + atan(b) + sinh(a)/cosh(b) + pow(`a`, 3)": np.arcsin(A) * np.arccos(A)
    + np.arctan(B)
    + np.sinh(A) / np.cosh(B)
    + A**3,
    "(2 + 3) * 4": 20,
}


@pytest.mark.parametrize("text", FORMULAS)
def test_a_formula_has_pythons_value(text):
    formula = parse(text)
    (value,), _ = Tape.of([formula], {"a": 0, "b": 1}).linearised(np.array([A, B]))
    assert value == pytest.approx(FORMULAS[text])
    assert formula.evaluated([{"a": A, "b": B}[name] for name in formula.parameters], np) == pytest.approx(
        value
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 a", 'needs an operator, such as \\*, before "a"'),
        ("a * (b", "at its end"),
        ("", "needs a number"),
        ("__import__('os')", "is no function"),
        ("a.real", "needs an operator"),
        ("sqr(a)", 'Did you mean "sqrt"'),
        ("pow(a)", "needs a second number"),
        ("9^9^9^9", "no finite value"),
        ("(" * 60 + "a" + ")" * 60, "nested more than 50"),
        ("a+" * 60_000, "the limit is"),
    ],
)
def test_a_bad_formula_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse(text)


@pytest.mark.parametrize("opening", ["(", "abs(", "-("])
def test_the_nesting_limit_is_exact(opening):
    assert parse(opening * 50 + "a" + ")" * 50).evaluated([A], np) == pytest.approx(A)
    with pytest.raises(InputError, match="nested more than 50"):
        parse(opening * 51 + "a" + ")" * 51)


def test_damaged_formulae_are_read_or_refused():
    refused = 0
    for seed, text in enumerate(FORMULAS):
        for content in mutants(text, seed, 300):
            try:
                formula = parse(content.decode(errors="ignore"))
            except InputError:
                refused += 1
                continue
            tape = Tape.of([formula], dict.fromkeys(formula.parameters, 0))
            with np.errstate(all="ignore"):
                expected = formula.evaluated([np.float64(A)] * len(formula.parameters), np)
            assert tape.linearised(np.array([A]))[0][0] == pytest.approx(expected, nan_ok=True)
    assert 200 < refused < 2000


def workspace():
    def formula(name, expression):
        return {"name": name, "type": "formula", "data": {"expression": expression}}

    shared = [
        {"name": "norm", "type": "normsys", "data": {"hi": 1.2, "lo": 0.9}},
        {"name": "shape", "type": "histosys", "data": {"hi_data": [12, 9, 4], "lo_data": [9, 8.5, 6]}},
        {"name": "mc", "type": "staterror", "data": [1, 1, 0.5]},
    ]
    mu, texts = {"name": "mu", "type": "normfactor", "data": None}, list(FORMULAS)
    samples = {
        "signal": [
            mu,
            *shared,
            formula("eft", "1 + a*mu + b^2*exp(norm*shape)"),
            formula("other", "sqrt(mu)"),
        ],
        "background": [*shared, formula("bins", [f"2 + {text}" for text in texts[3:6]])],
        "rest": [formula("powers", f"3 + {texts[2]} + mc[1]^2")],
    }
    listed = [{"name": name, "data": [10.0, 8.0, 5.0], "modifiers": each} for name, each in samples.items()]
    settings = [
        {"name": "a", "inits": [A], "bounds": [[0.01, 0.99]]},
        {"name": "b", "inits": [B], "fixed": True},
    ]
    return gvm.Workspace(
        {
            "version": "pyhf-gvm-1",
            "channels": [{"name": "SR", "samples": listed}],
            "observations": [{"name": "SR", "data": [110.0, 120.0, 70.0]}],
            "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": settings}}],
        }
    )


def test_the_derivatives_are_jaxs(jax):
    model = workspace().model()
    data, likelihood = workspace().data(model), model.compiled.likelihood
    dataset, rng = likelihood.unpack(np.array(data)), np.random.default_rng(0)
    x = np.array(model.config.suggested_init()) + rng.uniform(0, 0.2, model.config.npars)

    def nll(point):
        return -model.logpdf(point, data)[0]

    curved = jax.jit(jax.hessian(nll))
    deviance, hessian = likelihood.deviance, np.array(curved(x))
    assert deviance.at(x, dataset) + likelihood.saturated(dataset) == pytest.approx(2 * float(nll(x)))
    assert deviance.slope() == pytest.approx(np.array(jax.jit(jax.grad(nll))(x)))
    assert np.array([deviance.hessian_product(unit) for unit in np.eye(len(x))]) == pytest.approx(hessian)
    result = gvm.infer.fit(data, model)
    floats = ~np.array(model.config.suggested_fixed()) & ~np.isin(result.labels, result.at_bound)
    covariance = np.linalg.inv(np.array(curved(result.bestfit))[np.ix_(floats, floats)])
    curvature = Curvature(likelihood, dataset, result.bestfit, ~floats, np.zeros(3, bool))
    assert curvature.among(np.flatnonzero(floats)) == pytest.approx(covariance, rel=1e-5, abs=1e-9)


def test_edits_follow_the_parameters_into_the_formulae():
    def lowest(edited):
        return gvm.infer.fit(edited.data(edited.model()), edited.model()).twice_nll

    renamed = workspace().rename(modifiers={"mu": "μ (VBF)", "a": "pi", "norm": "b2", "mc": "sim"})
    assert lowest(renamed) == pytest.approx(lowest(workspace()))
    with pytest.raises(InputError, match='formula "eft" uses "norm", which is no parameter'):
        workspace().prune(modifiers=["norm"]).model()
    with pytest.raises(InputError, match="would lose the formula"):
        workspace().to_pyhf()
