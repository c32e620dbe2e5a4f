import subprocess
import sys
from pathlib import Path

from models import EXAMPLE

import pyhf_gvm as gvm

API = {
    "gvm": "Combination FitError GVMError InputError MissingExtraError Model Optimizer Workspace "
    "hepdata infer plot to_cabinetry",
    "gvm.infer": "asimov_data breakdown cls cls_scan correlation_scan coverage epsilon_factor_scan "
    "epsilon_scan fit goodness_of_fit grid hypotest impacts interval intervals joint_test "
    "likelihood_scan merge_toys read_grid read_toys region_limits select_epsilon sensitivity "
    "significance split_poi toy_result toys upper_limit write_toys yields",
}


def test_the_public_names_are_these_and_are_documented():
    manual = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
    for module, names in zip((gvm, gvm.infer), API.values(), strict=True):
        assert sorted(module.__all__) == names.split()
        for name in names.split():
            assert getattr(module, name).__doc__
            assert f"`{name}" in manual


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
