"""The LHC top-mass combination with errors on errors, after Canonero and Cowan, arXiv:2407.05322.

Usage: python top_mass.py FOLDER

FOLDER holds the authors' public inputs, from github.com/EnzoCanonero/GVM-Combinations:
LHC_comb.yaml, LHC_comb_fictitious_meas.yaml and their correlation matrices.
"""

import sys
from pathlib import Path

import pyhf_gvm as gvm

if len(sys.argv) != 2:
    sys.exit(__doc__)
folder = Path(sys.argv[1])

combination = gvm.Combination.load(folder / "LHC_comb.yaml")
blue = combination.average().observables["mu"].blue
print(f"BLUE: {blue.value:.3f} ± {blue.error:.3f} GeV\n")

largest = sorted(blue.breakdown.keys() - {"stat"}, key=blue.breakdown.get, reverse=True)[:8]
print(gvm.infer.epsilon_scan(combination, largest, bartlett="published"), end="\n\n")

print("With an invented outlier, whose own systematic error is NEW:")
with_outlier = gvm.Combination.load(folder / "LHC_comb_fictitious_meas.yaml")
print(gvm.infer.epsilon_scan(with_outlier, "NEW", bartlett="published"))
