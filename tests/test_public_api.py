import subprocess
import sys

from models import EXAMPLE

import pyhf_gvm as gvm

API = {
    "gvm": "Combination FitError GVMError InputError MissingExtraError Model Optimizer Workspace "
    "examples hepdata infer plot results to_cabinetry",
    "gvm.infer": "asimov_data breakdown cls cls_scan correlation_scan coverage epsilon_factor_scan "
    "epsilon_scan fit goodness_of_fit grid hypotest impacts interval intervals joint_test "
    "likelihood_scan merge_toys method read_grid read_toys region_limits select_epsilon sensitivity "
    "significance split_poi toy_result toys upper_limit write_toys yields",
}


def test_the_public_names_are_these():
    for module, names in zip((gvm, gvm.infer), API.values(), strict=True):
        assert sorted(module.__all__) == names.split()


def test_cls_loads_nothing_slow():
    script = (
        "import sys; from pyhf_gvm.presentation.cli import main\n"
        f"try: main(['cls', {str(EXAMPLE)!r}, '--epsilon', '*=0.3'])\n"
        "except SystemExit as done: assert not done.code\n"
        "slow = {'pyhf', 'scipy.stats', 'matplotlib', 'iminuit', 'jsonschema'}\n"
        "assert not slow & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, "CLs_obs" in done.stdout) == (0, True), done.stderr


USERS_SCRIPT = """
import pyhf_gvm as gvm
import pyhf_gvm.plot

workspace = gvm.Workspace.load("workspace.json")
result = gvm.infer.interval(workspace.data(workspace.model()), workspace.model())
reveal_type(result.pieces)
reveal_type(gvm.Combination.load("table.csv"))
gvm.infer.fitt(1)
gvm.Workspac
pyhf_gvm.plot.pull(result)
gvm.infer.fit([1.0], workspace.model(), bartlet="none")
gvm.infer.upper_limit([1.0], workspace.model()).observd
limit: gvm.results.Limit = gvm.infer.upper_limit(*gvm.examples.search(), level=0.1)
pyhf_gvm.plot.pulls
"""


def test_a_type_checker_sees_real_types(tmp_path):
    (tmp_path / "script.py").write_text(USERS_SCRIPT)
    options = ["--ignore-missing-imports", "--follow-imports=silent", "--no-error-summary"]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *options, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    lines = {int(line.split(":")[1]): line for line in done.stdout.replace("builtins.", "").splitlines()}
    assert sorted(lines) == [7, 8, 9, 10, 11, 12, 13], done.stdout
    assert "list[tuple[float, float]]" in lines[7]
    assert ".Combination" in lines[8]
    assert all("has no attribute" in lines[number] for number in (9, 10, 11, 13))
    assert 'Unexpected keyword argument "bartlet"' in done.stdout


def test_plot_imports_by_its_name():
    from pyhf_gvm.plot import pulls

    assert gvm.plot.pulls is pulls
    assert "pulls" in dir(gvm.plot)
