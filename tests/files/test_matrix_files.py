"""The loaders say which matrix files they read, so that no command writes over one."""

import json
from pathlib import Path

import pytest
from command_line import refusal, succeeds
from workspace_checks import EXAMPLE

SETTINGS = {"correlations": [{"name": "b", "parameters": ["btag_16", "btag_17"], "correlation": "rho.txt"}]}
COMBINATION = {
    "measurements": [{"name": "a", "value": 1}, {"name": "b", "value": 2}],
    "sources": [{"name": "s", "shifts": [1, 1], "correlation": "rho.txt"}],
}


@pytest.mark.parametrize(
    ("command", "piped"), [(["cls", EXAMPLE, "--settings", "-"], SETTINGS), (["average", "-"], COMBINATION)]
)
def test_a_matrix_that_piped_input_names_is_not_overwritten(tmp_path, monkeypatch, command, piped):
    monkeypatch.chdir(tmp_path)
    Path("rho.txt").write_text("1 0.2\n0.2 1\n")
    assert "would overwrite this matrix" in refusal(*command, "-o", "rho.txt", stdin=json.dumps(piped))
    assert Path("rho.txt").read_text() == "1 0.2\n0.2 1\n"


def test_converting_a_table_mentions_its_total_once(tmp_path):
    (tmp_path / "table.csv").write_text(
        "source,A,B\nvalue,10,11\nstat,0.3,0.6\nsyst,0.4,0.8\ntotal,0.5,1.0\n"
    )
    assert succeeds("convert", tmp_path / "table.csv").stderr.count("left out") == 1
