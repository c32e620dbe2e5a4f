from xml.etree import ElementTree

from command_line import AWKWARD_NAMES, awkward_workspace

from pyhf_gvm import infer
from pyhf_gvm.spec.workspaces import compile_workspace


def test_results_read_as_tables_in_a_terminal_and_a_notebook():
    model, data = compile_workspace(awkward_workspace())
    fit, limit = infer.fit(data, model), infer.upper_limit(data, model)
    cells = [cell.text for cell in ElementTree.fromstring(fit._repr_html_()).iter("td")]
    assert cells[0] == model.poi_name
    assert set(AWKWARD_NAMES) <= set(cells)
    assert f"{fit.twice_nll:.4f}" in str(fit)
    assert len(repr(fit)) < 100
    for shown in (str(limit), limit._repr_html_()):
        assert f"{limit.observed:.3f}" in shown
    scan = infer.cls_scan([0.5, 1], data, model)
    assert f"{scan.observed[1]:.4g}" in str(scan).splitlines()[-1]
