"""ROOT's half of against_root.py. It runs in ROOT's own Python, which need not have pyhf-gvm.

It imports an HS3 file, gives −2 ln L at each point, and exports the workspace again in ROOT's own words.
"""

import json
import sys
from pathlib import Path

import ROOT

ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.ERROR)


def evaluate(job):
    workspace = ROOT.RooWorkspace()
    tool = ROOT.RooJSONFactoryWSTool(workspace)
    tool.importJSON(job["file"])
    config, data = workspace["ModelConfig"], workspace["obsData"]
    try:
        Path(job["export"]).write_text(str(tool.exportJSONtoString()))
    except ROOT.std.runtime_error as error:
        # ROOT cannot export a normsys whose constraint is not a Gaussian.
        if "cannot find constraint" not in str(error):
            raise
    nll = config.GetPdf().createNLL(data, GlobalObservables=config.GetGlobalObservables() or ROOT.RooArgSet())
    values = []
    for point in job["points"]:
        for name, value in point.items():
            workspace.var(name).setVal(value)
        values.append(2 * nll.getVal())
    return values


if __name__ == "__main__":
    request = Path(sys.argv[1])
    request.write_text(json.dumps(evaluate(json.loads(request.read_text()))))
