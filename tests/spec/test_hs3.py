"""HS3 files, against ROOT's answers and against likelihoods written out by hand."""

import contextlib
import gzip
import json
import logging

import numpy as np
import pyhf
import pytest
from command_line import answer, refusal, saved, succeeds
from hs3_models import random_points, rich_workspace, twice_nll
from models import EXAMPLE
from mutations import mutants
from random_workspaces import random_workspace
from scipy import stats
from scipy.special import gammaln

import pyhf_gvm as gvm
from pyhf_gvm import InputError
from pyhf_gvm.spec.hs3.names import Names
from pyhf_gvm.spec.hs3.reading import from_hs3, read_analysis

BACKGROUND, SIGNAL, COUNTS = np.array([100.0, 50.0]), np.array([10.0, 20.0]), np.array([105, 80])
ERRORS = np.array([10.0, 8.0])
SHAPE = {"hi": {"contents": [110, 51]}, "lo": {"contents": [95, 45]}}
NORM = {"type": "normsys", "parameter": "a", "data": {"hi": 1.2, "lo": 0.9}}
GAMMAS = {"name": "s", "parameters": ["g0", "g1"]}


def document(*modifiers, others=(), functions=(), values=None, version="0.2", **channel):
    """A signal times "mu", and a background with these modifiers. Values named c… are constant."""
    axes = [{"name": "x", "min": 0, "max": 2, "nbins": 2}]
    samples = [
        {
            "name": "s",
            "data": {"contents": SIGNAL.tolist()},
            "modifiers": [{"name": "mu", "type": "normfactor"}],
        },
        {
            "name": "b",
            "data": {"contents": BACKGROUND.tolist(), "errors": ERRORS.tolist()},
            "modifiers": modifiers,
        },
    ]
    settings = [{"name": k, "value": v, "const": k.startswith("c")} for k, v in (values or {}).items()]
    content = {
        "metadata": {"hs3_version": version},
        "distributions": [
            {"name": "model_SR", "type": "histfactory_dist", "axes": axes, "samples": samples, **channel},
            *others,
        ],
        "functions": functions,
        "data": [{"name": "obs", "type": "binned", "axes": axes, "contents": COUNTS.tolist()}],
        "likelihoods": [{"name": "L", "distributions": ["model_SR"], "data": ["obs"]}],
        "analyses": [{"name": "A", "likelihood": "L", "parameters_of_interest": ["mu"]}],
        "parameter_points": [{"name": "default_values", "parameters": settings}],
    }
    return json.loads(json.dumps(content))


def poisson(count, mean):
    return np.sum(-2 * (count * np.log(mean) - mean - gammaln(count + 1)))


def generic(name, expression, kind="generic_dist"):
    return {"name": name, "type": kind, "expression": expression}


TAU, G = (BACKGROUND / ERRORS) ** 2, np.array([1.1, 0.8])
AT_G = {"g0": 1.1, "g1": 0.8}
CASES = {
    # A file; where it is evaluated; and there, the background and the constraints' −2 ln L above their start.
    "name alone": (
        document({"name": "a", "type": "normsys", "data": NORM["data"]}),
        {"alpha_a": 2},
        BACKGROUND * 1.44,
        4,
    ),
    "free in 0.3": (document(NORM, version="0.3.0"), {"a": -2}, BACKGROUND * 0.81, 0),
    "exponential": (document(NORM | {"interpolation": 1}), {"a": 0.5}, BACKGROUND * 1.2**0.5, 0.25),
    "linear normsys": (document(NORM | {"interpolation": "lin"}), {"a": -0.5}, BACKGROUND * 0.95, 0.25),
    "linear by default": (
        document(
            {"type": "histosys", "parameters": ["a"], "constraint": "Gauss", "data": SHAPE},
            default_interpolation={"type": "add", "in": "poly1", "out": None},
            version="0.3",
        ),
        {"a": -0.4},
        np.array([98, 48]),
        0.16,
    ),
    "named Gaussian": (
        document(
            NORM | {"constraint_name": "n"},
            others=[{"name": "n", "type": "gaussian_dist", "x": "c0", "mean": "a", "sigma": "c1"}],
            values={"c0": 0.5, "c1": 2},
        ),
        {"a": 1},
        BACKGROUND * 1.2,
        0,
    ),
    "staterror": (
        document(GAMMAS | {"type": "staterror"}),
        AT_G,
        BACKGROUND * G,
        poisson(TAU, TAU * G) - poisson(TAU, TAU),
    ),
    "Gauss staterror": (
        document(GAMMAS | {"type": "staterror", "constraint_type": "Gauss"}, values={"nom_g0": 1.05}),
        AT_G,
        BACKGROUND * G,
        0.04 * TAU[1],
    ),
    "shapesys": (
        document(GAMMAS | {"type": "shapesys", "constraint": "Gauss", "data": {"vals": [0.1, 0.4]}}),
        AT_G,
        BACKGROUND * G,
        1.25,
    ),
    "one γ in two bins": (
        document({"name": "s", "type": "shapesys", "parameters": ["g", "g"], "data": {"vals": [0.1, 0.1]}}),
        {"g": 1.1},
        BACKGROUND * 1.1,
        poisson(100, 110) - poisson(100, 100),
    ),
    "functions": (
        document(
            {"name": "f", "type": "custom"},
            functions=[
                {"name": "f", "type": "product", "factors": ["p", "r", 2]},
                {"name": "p", "type": "polynomial", "x": "k", "coefficients": [0.5, "c0", 0.1]},
                generic("r", "TMath::Sqrt(mu)*cos(2*PI)", "generic_function"),
            ],
            values={"k": 0, "c0": 0.2},
        ),
        {"k": 2, "mu": 4},
        BACKGROUND * 5.2,
        0,
    ),
    "Student's term": (
        document(
            NORM | {"constraint_name": "t"},
            others=[generic("t", "3*(8 + (a-c0)^2)^(-1.5)/2")],
            values={"c0": 0},
        ),
        {"a": 3},
        BACKGROUND * 1.2**3,
        2 * (stats.t.logpdf(0, 2, scale=2) - stats.t.logpdf(3, 2, scale=2)),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_likelihood_is_the_one_written_out(case):
    content, point, background, penalty = CASES[case]
    spec, labels = read_analysis(content)
    workspace = gvm.Workspace(spec)
    model = workspace.model()
    start = model.compiled.init
    moved = start.copy()
    for name, value in point.items():
        moved[model.compiled.labels.index(labels[name])] = value
    expected = (
        poisson(COUNTS, background + point.get("mu", 1) * SIGNAL)
        - poisson(COUNTS, BACKGROUND + SIGNAL)
        + penalty
    )
    assert np.diff(twice_nll(workspace, model.compiled, [start, moved])) == pytest.approx(expected)
    slow = [-2 * model.logpdf(x, workspace.data(model))[0] for x in (start, moved)]
    assert np.diff(slow) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (document(NORM | {"constraint": "LogNormal"}), 'constraint "LogNormal" of "a"'),
        (document(NORM | {"interpolation": 2}), 'normsys "a" has the interpolation 2'),
        (document(NORM | {"scale": 2}), "scale"),
        (document({"name": "m", "type": "morph"}), "morph"),
        (document(version="1.0"), "reads up to 0.3"),
        (document({"name": "f", "type": "custom"}, functions=[{"name": "f", "type": "step"}]), 'type "step"'),
        (
            document({"name": "f", "type": "custom"}, functions=[generic("f", "2*f", "generic")]),
            "refers to itself",
        ),
        (
            document({"name": "f", "type": "custom"}, functions=[generic("f", "2*x", "generic")]),
            "not on an observable",
        ),
        (document(NORM | {"constraint_name": "t"}, others=[generic("t", "exp(-a^4)")]), "only as a Gaussian"),
        (
            document(NORM | {"constraint_name": "t"}, others=[{"name": "t", "type": "lognormal_dist"}]),
            "lognormal_dist",
        ),
        ({"distributions": [{"name": "g", "type": "gaussian_dist"}]}, "no histfactory_dist"),
    ],
)
def test_what_we_cannot_represent_is_refused_by_name(content, message):
    with pytest.raises(InputError, match=message):
        from_hs3(content)


def test_functions_that_double_at_each_level_are_refused_quickly():
    functions = [{"name": f"f{i}", "type": "sum", "summands": [f"f{i + 1}"] * 2} for i in range(40)]
    with pytest.raises(InputError, match="characters, which is the limit"):
        from_hs3(document({"name": "f0", "type": "custom"}, functions=functions))


def test_ranges_constants_and_the_choice_of_analysis():
    content = document(
        NORM,
        NORM | {"parameter": "b"},
        GAMMAS | {"type": "shapesys", "constraint": "Const", "data": {"vals": [1, 1]}},
    )
    axes = [
        {"name": "a", "min": -5, "max": 5},
        {"name": "b", "min": -2, "max": 5},
        {"name": "mu", "min": -3, "max": 5},
    ]
    content["domains"] = [{"name": "default_domain", "type": "product_domain", "axes": axes}]
    entries = {"axes": [{"name": "x"}], "entries": [[1.5], [0.5], [1.5]], "weights": [30, 110, 40]}
    content["data"].append({"name": "asimovData", "type": "unbinned", **entries})
    content["likelihoods"].append({"name": "M", "distributions": ["model_SR"], "data": ["asimovData"]})
    content["analyses"].insert(0, {"name": "expected", "likelihood": "M", "init": "start"})
    content["parameter_points"].append(
        {"name": "start", "parameters": [{"name": "a", "value": 0.3, "const": True}]}
    )
    real, expected = (gvm.Workspace(from_hs3(content, name)) for name in (None, "expected"))
    model = real.model().compiled
    assert (real.observations["SR"], expected.observations["SR"]) == ([105, 80], [110, 70])
    assert model.labels == ["mu", "a", "b", "s[0]", "s[1]"]
    assert (model.lower[:3].tolist(), model.upper[:3].tolist()) == ([-3, -np.inf, -2], [5, np.inf, 5])
    assert model.fixed.tolist() == [False, False, False, True, True]
    assert (expected.model().compiled.init[1], expected.model().compiled.fixed[1]) == (0.3, True)


def ratios(workspace, values):
    def lowest(edited):
        return gvm.infer.fit(edited.data(edited.model()), edited.model()).twice_nll

    poi = workspace.model().config.poi_name
    return [lowest(workspace.with_parameters(fix={poi: value})) - lowest(workspace) for value in values]


def test_published_files_give_roots_answers(shared_data):
    folder = shared_data / "foreign" / "hs3"

    def load(name):
        return gvm.Workspace.load(folder / f"{name}.json")

    assert ratios(load("poisson_staterror"), [0, 1, 2]) == pytest.approx([7.4669, 1.3098, 0.5191], rel=1e-4)
    assert ratios(load("atlas_sbottom_regionA"), [1, 2]) == pytest.approx([11.872, 27.824], rel=1e-4)
    for name in ("correlated_background", "uncorrelated_background"):
        assert ratios(load(name), [1, 3]) == pytest.approx(ratios(load(f"{name}.pyhf"), [1, 3]))
    assert [term["epsilon"] for term in load("log_term_as_generic_dist")["gvm"]["terms"]] == [0.3]
    for path in folder.glob("*.json"):
        assert np.isfinite(answer("fit", path, "--epsilon", "*=0.3")["twice_nll"])


@pytest.mark.parametrize("seed", range(12))
def test_the_fast_likelihood_is_logpdf_and_survives_writing(seed):
    workspace = rich_workspace(seed)
    model = workspace.model()
    points = random_points(model.compiled, np.random.default_rng(seed), 4, 0.6)
    ours = twice_nll(workspace, model.compiled, points)
    assert ours == pytest.approx([-2 * model.logpdf(x, workspace.data(model))[0] for x in points])
    spec, labels = read_analysis(json.loads(json.dumps(workspace.to_hs3())))
    again = gvm.Workspace(spec)
    other = again.model().compiled
    places = [other.labels.index(labels[name]) for name in Names(model.compiled).parameters]
    for setting in ("init", "lower", "upper", "fixed"):
        assert getattr(other, setting)[places].tolist() == getattr(model.compiled, setting).tolist()
    assert twice_nll(again, other, points[:, np.argsort(places)]) == pytest.approx(ours, rel=1e-10)


@pytest.mark.parametrize("seed", [0, 1, 4])
def test_the_gradient_is_jaxs(jax, seed):
    workspace = rich_workspace(seed)
    model = workspace.model()
    data, likelihood = workspace.data(model), model.compiled.likelihood
    (x,) = random_points(model.compiled, np.random.default_rng(seed), 1, 0.6)
    likelihood.deviance.at(x, likelihood.unpack(np.array(data)))
    assert likelihood.deviance.slope() == pytest.approx(
        np.array(jax.jit(jax.grad(lambda p: -model.logpdf(p, data)[0]))(x))
    )


@pytest.mark.parametrize("bartlett", ["adjusted", "conditional"])
def test_writing_and_reading_gives_the_same_results(bartlett):
    rng = np.random.default_rng(3)
    spec = random_workspace(rng, channels=3, gaussian=False, epsilon=0.5, prefix="a b")
    workspace = gvm.Workspace(spec).with_epsilon({"staterror*": 0.3})
    assert any("correlation" in term for term in workspace["gvm"]["terms"])
    assert "linearsys" in {kind for _, kind in workspace.modifiers}
    again = gvm.Workspace(from_hs3(workspace.to_hs3()))
    assert (again.channels, again.samples) == (workspace.channels, workspace.samples)

    def results(each):
        data, model = each.data(each.model()), each.model()
        cls, band = gvm.infer.hypotest(1.0, data, model, return_expected_set=True, bartlett=bartlett)
        interval = gvm.infer.interval(data, model, bartlett=bartlett)
        return [gvm.infer.fit(data, model).twice_nll, *map(float, [cls, *band]), *interval.pieces[0]]

    assert results(again) == pytest.approx(results(workspace), rel=1e-4)


def test_what_cannot_be_written_is_refused():
    workspace = gvm.Workspace.load(EXAMPLE)
    with pytest.raises(InputError, match="would lose the mask on"):
        workspace.with_mask(workspace.channels[0]).to_hs3()
    with pytest.raises(InputError, match="would lose the Asimov data's v"):
        workspace.with_epsilon({"JET_*": 0.3}).with_asimov(1).to_hs3()
    with pytest.raises(InputError, match="would lose the Gaussian likelihood"):
        gvm.Workspace(random_workspace(np.random.default_rng(0), gaussian=True)).to_hs3()
    with pytest.raises(InputError, match="would lose the constraint of staterror_SR"):
        gvm.Workspace(from_hs3(CASES["staterror"][0])).to_pyhf()


def test_commands_write_and_read_gzipped_files(tmp_path):
    path, plain = tmp_path / "model.json.gz", tmp_path / "plain.json.gz"
    succeeds("export", EXAMPLE, "--epsilon", "JET_*=0.5", "--hs3", "-o", path)
    assert json.loads(gzip.decompress(path.read_bytes()))["metadata"] == {"hs3_version": "0.2"}
    plain.write_bytes(gzip.compress(EXAMPLE.read_bytes()))
    assert answer("cls", path)["CLs_obs"] == pytest.approx(
        answer("cls", plain, "--epsilon", "JET_*=0.5")["CLs_obs"], rel=1e-5
    )
    plain.write_bytes(plain.read_bytes()[:-20])
    assert "plain.json.gz: the file cannot be read" in refusal("cls", plain)


@pytest.mark.parametrize("seed", range(4))
def test_damaged_files_are_read_or_refused(seed, tmp_path, caplog):
    caplog.set_level(logging.ERROR)
    contents = [rich_workspace(seed).to_hs3(), *(case[0] for case in list(CASES.values())[seed::4])]
    path, read = tmp_path / "damaged.json", 0
    for content in contents:
        for damaged in mutants(json.dumps(content), seed, 250):
            path.write_bytes(damaged)
            try:
                workspace = gvm.Workspace.load(path)
            except InputError as error:
                assert "damaged.json" in str(error)
                continue
            read += 1
            with contextlib.suppress(InputError):
                gvm.Workspace(workspace).model()
    assert 20 < read < 700


def test_a_term_of_many_parameters_is_read_again_or_refused_when_written():
    def simplified(bins):
        return gvm.Workspace.simplified([9] * bins, [10] * bins, np.eye(bins), [1] * bins, epsilon=0.5)

    assert from_hs3(simplified(600).to_hs3())["gvm"]["terms"][0]["epsilon"] == 0.5
    with pytest.raises(InputError, match='would lose term "bkg_model"'):
        simplified(1200).to_hs3()


def test_a_grid_takes_an_hs3_file_and_no_edit_replaces_one(tmp_path):
    content = document(NORM)
    path, workspace = saved(tmp_path / "model.json", content), gvm.Workspace(content)
    patch = [{"op": "replace", "path": "/channels/0/samples/0/data", "value": [20, 40]}]
    metadata = {
        "description": "",
        "digests": {"sha256": pyhf.utils.digest(dict(workspace))},
        "labels": ["m"],
        "references": {"hepdata": "ins0000000"},
    }
    patches = [{"metadata": {"name": "double", "values": [1]}, "patch": patch}]
    signals = saved(tmp_path / "signals.json", {"metadata": metadata, "patches": patches, "version": "1.0.0"})
    (point,) = answer("grid", path, signals, "--measurement", "A")["points"]
    assert point["observed"] == pytest.approx(answer("cls", path, "--test-poi", "2")["CLs_obs"], rel=1e-4)
    assert "model.json" in refusal("sort", path, "-o", path)
    assert json.loads(path.read_text()) == content


@pytest.mark.parametrize("constraint", ["Const", "Gauss"])
def test_a_shapesys_without_errors_floats_if_its_parameters_do(constraint):
    modifier = {"name": "s", "type": "shapesys", "constraint_type": constraint, "data": {"vals": [0, 0]}}
    content = document(modifier | {"parameters": ["g0", "c1"]}, values={"g0": 1, "c1": 1})
    model = gvm.Workspace(content).model().compiled
    assert (model.fixed.tolist(), model.auxdata.tolist()) == ([False, False, True], [])
    assert gvm.Workspace(document(modifier)).model().compiled.fixed.tolist() == [False, True, True]
