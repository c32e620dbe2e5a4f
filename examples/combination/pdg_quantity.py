"""Any quantity of the Particle Data Group's listings, by BLUE, by PDG's scale factor and by the GVM.

    pip install pdg
    python pdg_quantity.py [PDG identifier] [epsilon]

The default is the neutron's lifetime, S017T. The inputs are those that the PDG uses in its average, taken as
uncorrelated. Its data are under CC BY 4.0: cite the Review of Particle Physics.
"""

import sys

import pdg

import pyhf_gvm as gvm

identifier = sys.argv[1] if len(sys.argv) > 1 else "S017T"
epsilon = float(sys.argv[2]) if len(sys.argv) > 2 else 0.3

quantity = pdg.connect().get(identifier)
used = [
    (f"{number}. {measurement.reference.document_id}", value)
    for number, measurement in enumerate(quantity.get_measurements(), 1)
    for value in measurement.values()
    if value.used_in_average and not value.is_limit
]
if not used:
    sys.exit(f"The PDG averages no measurement of {identifier}.")
errors = [{"up": value.error_positive, "down": -value.error_negative} for _, value in used]
combination = gvm.Combination(
    {
        "name": quantity.description,
        "unit": used[0][1].unit_text,
        "measurements": [{"name": name, "value": value.value} for name, value in used],
        "sources": [{"name": "error", "shifts": errors, "epsilon": epsilon}],
    }
)
result, fit_quality, *_ = combination.average().tables()
print(result, fit_quality, f"The PDG lists {quantity.display_value_text}.", sep="\n\n")
