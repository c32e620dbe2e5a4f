"""An invented measurement, from the blinded fit to the final figures.

Usage: python analysis.py [FOLDER]
"""

import sys
from pathlib import Path

import pyhf_gvm as gvm

here = Path(__file__).parent
results = Path(sys.argv[1] if len(sys.argv) > 1 else "results")
results.mkdir(exist_ok=True)
style = gvm.plot.Style.load(here / "settings.yaml")
quoted = gvm.Workspace.load(here / "workspace.json")
workspace = quoted.with_settings(here / "settings.yaml")


def posed(workspace):
    model = workspace.model()
    return workspace.data(model), model


def save(name, plot, result, **options):
    gvm.plot.save(plot(result, style=style, **options), results / f"{name}.png")


print("1. Blind: fit the control region, and predict the signal regions.")
control = workspace.with_mask("SR_*").with_parameters(fix={"mu": 1})
save("predicted", gvm.plot.yields, gvm.infer.yields(*posed(control)))

print("2. Still blind: the expected result, and what an error on an error would do to it.")
asimov = workspace.with_asimov(1.0, fit=gvm.infer.fit(*posed(control)))
print(gvm.infer.significance(*posed(asimov)), end="\n\n")
as_quoted = asimov.with_epsilon({"rare_*": 0, "JET_*": 0})
save("sensitivity", gvm.plot.sensitivity, gvm.infer.sensitivity(*posed(as_quoted)))

print("3. Unblinded.")
data, model = posed(workspace)
interval, yields = gvm.infer.interval(data, model), gvm.infer.yields(data, model)
groups = {"detector": ["JET_*", "btag", "lumi"], "theory": ["top_modelling", "rare_cross_section"]}
breakdown, split = gvm.infer.breakdown(data, model, groups=groups), gvm.infer.split_poi(data, model)
scan = gvm.infer.epsilon_scan(workspace, "rare_cross_section", target="significance")
print(interval, gvm.infer.significance(data, model), breakdown, split, scan.tables()[0], sep="\n\n")

save("yields", gvm.plot.yields, yields)
save("pulls", gvm.plot.pulls, gvm.infer.fit(data, model), reference=gvm.infer.fit(*posed(quoted)))
save("likelihood", gvm.plot.likelihood_scan, gvm.infer.likelihood_scan(data, model), interval=interval)
save("ranking", gvm.plot.ranking, gvm.infer.impacts(data, model, top=8))
save("breakdown", gvm.plot.breakdown, breakdown)
save("channels", gvm.plot.intervals, split)
save("significance", gvm.plot.epsilon_scan, scan)
gvm.hepdata.write(results / "hepdata.zip", yields, style=style)
