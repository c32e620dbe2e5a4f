"""Fits with formula factors, several POIs and a normsys of 0."""

import numpy as np
import pyhf
import pytest
from command_line import answer, saved
from models import hard_spec
from scipy.optimize import minimize_scalar

import pyhf_gvm as gvm


def workspace_of(samples, counts, poi, settings):
    """`samples` has each one's yields, by its formula."""
    listed = [
        {
            "name": text,
            "data": list(map(float, data)),
            "modifiers": [{"name": "f", "type": "formula", "data": {"expression": text}}],
        }
        for text, data in samples.items()
    ]
    return gvm.Workspace(
        {
            "version": "pyhf-gvm-1",
            "channels": [{"name": "SR", "samples": listed}],
            "observations": [{"name": "SR", "data": list(map(float, counts))}],
            "measurements": [{"name": "m", "config": {"poi": poi, "parameters": settings}}],
        }
    )


def deviance(counts, yields):
    return 2 * np.sum(yields - counts + counts * np.log(counts / yields), axis=-1)


@pytest.mark.parametrize("kind", ["EFT", "no linear term", "interference"])
def test_the_fit_finds_the_lower_of_two_minima(kind):
    rng = np.random.default_rng(0)
    for _ in range(40):
        background, square = rng.uniform(100, 300, 4), rng.uniform(3, 30, 4)
        linear = (
            -rng.uniform(0.3, 1.2)
            * rng.uniform(0.7, 1.3, 4)
            * np.sqrt(background * square)
            * (kind != "no linear term")
        )

        def yields(c, background=background, linear=linear, square=square):
            return background + np.multiply.outer(c, linear) + np.multiply.outer(c * c, square)

        is_root = kind == "interference"
        counts = rng.poisson(yields(np.float64(rng.uniform(0 if is_root else -2, 5))))
        texts = ("sqrt(c)", "c") if is_root else ("c", "c^2")
        settings = {"name": "c", "inits": [float(rng.integers(2))]} | (
            {"bounds": [[0, 1000]]} if is_root else {}
        )
        workspace = workspace_of(
            {"1": background, texts[0]: linear, texts[1]: square}, counts, "c", [settings]
        )
        model, grid = workspace.model(), np.linspace(0 if is_root else -15, 15, 3001)
        best = grid[deviance(counts, yields(grid)).argmin()]
        lowest = minimize_scalar(
            lambda c, n=counts: deviance(n, yields(c)), bounds=(max(best - 0.01, grid[0]), best + 0.01)
        ).fun
        result = gvm.infer.fit(workspace.data(model), model)
        assert deviance(counts, model.compiled.expected(result.bestfit)) < lowest + 1e-3


@pytest.mark.parametrize("poi", [["a", "b"], "a b", "a,b", "a, b"])
def test_several_pois(poi, tmp_path):
    settings = [{"name": name, "inits": [1]} for name in "ab"]
    workspace = workspace_of({"1": [50, 50], "a": [10, 0], "b": [0, 20]}, [70, 60], poi, settings)
    model = workspace.model()
    assert model.config.poi_name == "a"
    intervals = answer("interval", saved(tmp_path / "w.json", workspace))["intervals"]
    assert [each["value"] for each in intervals] == pytest.approx([2, 0.5], abs=1e-4)
    renamed = workspace.rename(modifiers={"b": "z"}).model()
    assert [each.parameter for each in gvm.infer.intervals(workspace.data(model), renamed).intervals] == [
        "a",
        "z",
    ]


def test_a_normsys_of_zero_is_roots_epsilon_and_a_doubt():
    workspace = gvm.Workspace(hard_spec("normsys_down_zero"))
    model, stock = workspace.model(), workspace.to_pyhf()
    result = gvm.infer.fit(workspace.data(model), model)
    assert any("fake_rate" in doubt and "factor of 0" in doubt for doubt in result.doubts)
    _, lowest = pyhf.infer.mle.fit(stock.data(stock.model()), stock.model(), return_fitted_val=True)
    assert result.twice_nll == pytest.approx(float(lowest), abs=1e-4)


def test_two_coefficients_move_together_to_a_lower_minimum():
    rng = np.random.default_rng(1)
    grid = np.stack(np.meshgrid(*[np.linspace(-20, 20, 201)] * 2), axis=-1).reshape(-1, 2)
    for _ in range(40):
        background = rng.uniform(100, 300, 6)
        amplitudes = (
            rng.uniform(0.1, 0.4, (2, 1)) * rng.uniform(0.5, 1.5, (2, 6)) * rng.choice([-1, 1], (2, 1))
        )
        first, second = amplitudes
        parts = {
            "1": 1,
            "a": 1.5 * first,
            "b": 1.5 * second,
            "a^2": first**2,
            "a*b": 2 * first * second,
            "b^2": second**2,
        }
        sums = np.vstack([rng.normal(0, 3, 2), grid]) @ amplitudes
        truth, *on_grid = background * (1 + 1.5 * sums + sums**2)
        counts, settings = rng.poisson(truth), [{"name": name, "inits": [0]} for name in "ab"]
        workspace = workspace_of(
            {text: background * part for text, part in parts.items()}, counts, "a", settings
        )
        model = workspace.model()
        found = model.compiled.expected(gvm.infer.fit(workspace.data(model), model).bestfit)
        assert deviance(counts, found) < deviance(counts, np.array(on_grid)).min() + 1e-3
