"""How an average of four measurements responds to ε, with and without an outlier.

With compatible inputs little changes. With an outlier the average moves back to the other three, and the
interval widens. After Cowan, arXiv:1809.05778, with invented numbers.
"""

from pathlib import Path

import pyhf_gvm as gvm

for name in ("four_measurements", "four_with_outlier"):
    combination = gvm.Combination.load(Path(__file__).with_name(f"{name}.yaml"))
    print(name, gvm.infer.epsilon_scan(combination, "syst"), sep="\n", end="\n\n")
