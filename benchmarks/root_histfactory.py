"""For against_root.py, in ROOT's Python: build a model with HistFactory itself, export it, and fit it.

It writes the HS3 file that is named, and prints the likelihood ratio at μ = 0 as its last line.
"""

import sys

import ROOT

ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.ERROR)
HistFactory = ROOT.RooStats.HistFactory


def histogram(name, contents, errors=None):
    made = ROOT.TH1D(name, name, len(contents), 0, len(contents))
    ROOT.SetOwnership(made, False)
    for place, content in enumerate(contents):
        made.SetBinContent(place + 1, content)
        made.SetBinError(place + 1, errors[place] if errors else content**0.5)
    return made


def channel(name, observed, signal_yields, staterror, shapesys):
    made = HistFactory.Channel(name)
    made.SetData(histogram(f"data_{name}", observed))
    made.SetStatErrorConfig(0.05, staterror)
    signal, background, fakes = map(HistFactory.Sample, ("signal", "background", "fakes"))
    signal.SetHisto(histogram(f"signal_{name}", signal_yields))
    signal.AddNormFactor("mu", 1, -3, 10)
    background.SetHisto(histogram(f"background_{name}", [40, 30, 10], [1, 3, 2]))
    background.ActivateStatError()
    background.AddOverallSys("norm", 0.9, 1.2)
    shape = HistFactory.ShapeSys()
    shape.SetName(f"shape_{name}")
    shape.SetErrorHist(histogram(f"errors_{name}", [0.1, 0, 0.2]))
    shape.SetConstraintType(shapesys)
    background.AddShapeSys(shape)
    fakes.SetHisto(histogram(f"fakes_{name}", [10, 10, 5]))
    fakes.AddShapeFactor("free")
    for sample in (signal, background, fakes):
        made.AddSample(sample)
    return made


def lowest(nll):
    minimiser = ROOT.RooMinimizer(nll)
    minimiser.setPrintLevel(-1)
    minimiser.setEps(1e-4)
    minimiser.minimize("Minuit2")
    return 2 * nll.getVal()


measurement = HistFactory.Measurement("measurement", "")
measurement.SetPOI("mu")
measurement.SetLumi(1)
measurement.SetLumiRelErr(0.03)
measurement.AddChannel(channel("SR", [70, 60, 33], [2, 8, 9], "Gaussian", HistFactory.Constraint.Poisson))
measurement.AddChannel(channel("CR", [55, 40, 12], [0.1] * 3, "Poisson", HistFactory.Constraint.Gaussian))
workspace = HistFactory.HistoToWorkspaceFactoryFast.MakeCombinedModel(measurement)
ROOT.RooJSONFactoryWSTool(workspace).exportJSON(sys.argv[1])
config = workspace["ModelConfig"]
nll = config.GetPdf().createNLL(workspace["obsData"], GlobalObservables=config.GetGlobalObservables())
best = lowest(nll)
workspace["mu"].setVal(0)
workspace["mu"].setConstant()
print(lowest(nll) - best)
