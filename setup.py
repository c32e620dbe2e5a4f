"""Build `pyhf_gvm._compiled`. The metadata are in pyproject.toml.

The modules below are Python, with Cython's type annotations. They are compiled as one unit, so that they
call each other at the speed of C without a second set of declarations in .pxd files.
"""

import os
import sys
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

# Each comes after those that it uses.
MODULES = """
    linalg/memory linalg/blas linalg/jacobian linalg/information linalg/parameter_space linalg/bundles
    linalg/bin_space linalg/functions
    minimize/objective minimize/newton
    likelihood/interpolation likelihood/clipping likelihood/formula_values
    likelihood/yields likelihood/yield_curvature
    likelihood/densities likelihood/constraints likelihood/deviance likelihood/variations
    search/local_fit search/shortlist search/valleys search/tails search/handovers search/scatter
    search/mirrors search/swellings search/surges search/displacements search/restarts search/global_fit
    calibration/term_shares calibration/bartlett calibration/term_trials
    calibration/scale_estimate calibration/scale_steps calibration/marginal_fit calibration/ratio_shape
""".split()  # noqa: SIM905

# Sums may be reordered, so that they use vector instructions. Infinities and NaN keep their meaning.
FLAGS = ["-O3", "-g0", "-fassociative-math", "-fno-signed-zeros", "-fno-trapping-math", "-fno-math-errno"]
FLAGS += ["-fno-wrapv", "-funroll-loops", "--param=vect-max-version-for-alias-checks=40"]
# Where this processor has them, wider vectors make fits a tenth faster. A -march in CFLAGS overrules that.
simd = np.show_config(mode="dicts")["SIMD Extensions"]
has_avx2 = {"AVX2", "X86_V3"} & {*simd["baseline"], *simd.get("found", ())}
if has_avx2 and "-march" not in os.environ.get("CFLAGS", ""):
    FLAGS += ["-mavx2", "-mfma"]

sources = [f"src/pyhf_gvm/{module}.py" for module in MODULES]
unit = Path("build", "_compiled.pyx")
unit.parent.mkdir(exist_ok=True)
unit.write_text("".join(f'include "{source}"\n' for source in sources))
extension = Extension(
    "pyhf_gvm._compiled",
    [str(unit)],
    include_dirs=[np.get_include()],
    define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
    extra_compile_args=[] if sys.platform == "win32" else FLAGS,
)
directives = {"language_level": 3, "infer_types": True, "cdivision": True, "cpow": True, "auto_pickle": False}
setup(
    packages=[*find_packages("src"), "pyhf_gvm.schemas", "pyhf_gvm.example_files"],
    package_dir={"": "src", "pyhf_gvm.schemas": "schemas", "pyhf_gvm.example_files": "examples"},
    ext_modules=cythonize([extension], include_path=["."], compiler_directives=directives, quiet=True),
)
