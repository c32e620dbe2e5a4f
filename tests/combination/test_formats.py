"""Tables and the toolkit's YAML, as people save and type them."""

import csv
import io
import json
import shutil
import warnings
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import yaml
from mutations import mutants

from pyhf_gvm import Combination, GVMError, InputError

EXAMPLES = Path(__file__).parents[2] / "examples" / "combination"
SPEC = {
    "measurements": [{"name": "A 1", "value": 10.5}, {"name": "B", "value": 12}, {"name": "C", "value": 11}],
    "sources": [
        {"name": "stat", "shifts": [0.5, 0.4, 0.3]},
        {"name": "jet scale", "shifts": [1, -0.6, 0], "correlation": 0.5, "epsilon": 0.3},
    ],
}
CLEAN = """source,A 1,B,C,correlation,epsilon
value,10.5,12,11,,
stat,0.5,0.4,0.3,0,
jet scale,1,-0.6,0,0.5,0.3
"""
ROWS = list(csv.reader(io.StringIO(CLEAN)))
TABLES = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "european": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "titles": "Combination of 2024,,,,,\nExported,1 May,,,,\n\n" + CLEAN + "\nAll in GeV\n",
    "margins": "".join(f",{line},\n,,,,,,,\n" for line in CLEAN.splitlines()),
    "headings": CLEAN.replace("jet scale", "Systematics,,,,,\njet scale"),
    "case and spaces": CLEAN.replace(",", " , ")
    .replace("value", "Value [GeV]")
    .replace("correlation", "RHO"),
    "empty corner": CLEAN.replace("source", ""),
    "other corner": CLEAN.replace("source", "Uncertainty (GeV)").replace("epsilon", "ε"),
    "typography": CLEAN.replace("-0.6,0,", "−0.6,–,").replace("0.4", "±0.4"),
    "empty cells": CLEAN.replace("-0.6,0,", "-0.6,,").replace("0.3,0,", "0.3,-,"),
    "short rows": CLEAN.replace(",,\n", "\n").replace(",0,\n", "\n"),
    "percent": CLEAN.replace("-0.6,0,0.5,0.3", "-5%,0,50%,30%"),
    "asymmetric": CLEAN.replace("1,-0.6", "+1.25/-0.75,-7e-1 +5e-1"),
    "words": CLEAN.replace("0.3,0,", "0.3,Uncorrelated,"),
    "total": CLEAN + "Total,1.12,0.72,0.3,,\n",
    "values last": "\n".join(",".join(ROWS[i]) for i in (0, 2, 3, 1)),
    "settings first": "\n".join(",".join(row[i] for i in (0, 5, 4, 1, 2, 3)) for row in ROWS),
    "transposed": "Title\n" + "\n".join(map(",".join, zip(*ROWS, strict=True))),
    "comments": "".join(
        line + (",checked\n" if i else ",Notes\n") for i, line in enumerate(CLEAN.splitlines())
    ),
    "matrix file": CLEAN.replace("0,0.5,0.3", "0,rho.csv,0.3"),
}
TOOLKIT = """
global: {name: test, n_meas: 3, n_syst: 1, matrix_dir: .}
data:
  measurements:
  - {label: A 1, central: 10.5, stat_error: 0.5}
  - {label: B, central: 12, stat_error: 4e-1}
  - {label: C, central: 11, stat_error: 0.3}
syst:
- name: jet scale
  shift: {value: [1, -0.6, 0], correlation: rho.csv}
  error-on-error: {value: 0.3, type: dependent}
"""


@pytest.fixture
def load(tmp_path):
    (tmp_path / "rho.csv").write_text("C,B,A 1\n1\n0,1\n0,0.5,1\n")

    def saved_and_loaded(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return Combination.load(tmp_path / name, **options, shifts_at="measured")

    return saved_and_loaded


def assert_same_model(found, spec=SPEC):
    def rounded(combination):
        return json.loads(
            json.dumps(combination.to_spec()), parse_float=lambda text: float(f"{float(text):.10g}")
        )

    assert rounded(found) == rounded(Combination(spec))
    assert found.sources == tuple(source["name"] for source in spec["sources"])


def workbook(rows, **sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for title, content in {"table": rows, **sheets}.items():
        sheet = book.create_sheet(title)
        for row in content:
            sheet.append(row)
    if book["table"]["C4"].value == -0.05:
        book["table"]["C4"].number_format = "0.0%"
    book.save(stream)
    return stream.getvalue()


@pytest.mark.parametrize("form", TABLES)
def test_every_form_of_the_table_gives_the_same_model(load, form):
    assert_same_model(load(TABLES[form]))


def test_a_workbook_with_a_percentage_and_a_matrix_sheet(load):
    rows = [ROWS[0], ["value", 10.5, 12, "11"], ROWS[2], ["jet scale", 1, -0.05, None, "Jets", 0.3]]
    assert_same_model(load(workbook(rows, jets=[[1], [0.5, 1], [0, 0, 1]]), "table.xlsx"))
    with pytest.raises(InputError, match="B3 has a formula but no saved result"):
        load(workbook([*ROWS[:2], ["stat", "=1/2", 1, 1]]), "table.xlsx")


def test_observables_and_numbers_as_names(load):
    combination = load("Draft,2,of,May\n,2016,2017,2018\nobservable,x,x,y\nvalue,1,2,3\nstat,1,1,1\n")
    assert (combination.measurements, combination.observables) == (("2016", "2017", "2018"), ("x", "y"))


@pytest.mark.parametrize(("choice", "shift"), [("zero", 0), ("bound", 0.01)])
def test_a_bound_is_read_only_as_chosen(load, choice, shift):
    table = CLEAN.replace("-0.6,0,", "-0.6,<0.01,")
    assert load(table, less_than=choice).spec["sources"][1]["shifts"] == [1, -0.6, shift]
    with pytest.raises(InputError, match=r'line 4, source "jet scale", measurement "C": "<0\.01" is a bound'):
        load(table)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("correlation", "corelation", 'Did you mean "correlation"'),
        ("10.5", "", '"A 1" has no value'),
        ("10.5", "10,5", "more cells than the header"),
        ("stat,0.5", "stat,0,5", "If 0,5 is one number"),
        ("stat,0.5,0.4,0.3,0,", "stat,0.5,0.4", "has 3 cells, but the header has 4"),
        ("stat,0.5,0.4,0.3,0,", "stat;0.5;0.4;0.3", "all in one cell"),
        ("stat,0.5,0.4,0.3,0,", "stat 5 4 3", "all in one cell"),
        ("stat", "", "no name"),
        ("stat", "total", "named like a total"),
        ("stat", "value", "is a setting, so it takes no value"),
        ("0.4", "0.4 GeV", 'measurement "B": "0.4 GeV" has a unit, but the value has none'),
        ("0.4", "NaN", '"NaN" is not a number'),
        ("0.4", "+0.4/+0.2", "same sign"),
        ("0.5,0.3\n", "0.5,30\n", "For 30%, write 0.3"),
        ("0.5,0.3\n", "partial,0.3\n", '"partial", which is not a number, and there is no file'),
        (",B,", ",C,", '2 measurements are named "C"'),
    ],
)
def test_table_refusals(load, old, new, message):
    with pytest.raises(InputError, match=rf"table\.csv: .*{message}"):
        load(CLEAN.replace(old, new))


def test_the_toolkits_format(load, tmp_path):
    assert_same_model(load(TOOLKIT, "toolkit.yaml"))
    np.savetxt(tmp_path / "stat.txt", np.diag([0.5, 0.4, 0.3]) ** 2)
    assert_same_model(load(TOOLKIT.replace("data:", "data:\n  stat_cov_path: stat.txt"), "toolkit.yaml"))
    text = TOOLKIT.replace("rho.csv", "diagonal").replace("0.3, type: dep", "[0.1, 0.2, 0.3], type: indep")
    assert [term.epsilon for term in load(text, "toolkit.yaml").compiled()[0].terms] == [0.1, 0.2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("error-on-error", "error_on_error", 'Did you mean "error-on-error"'),
        ("n_meas: 3", "n_meas: 4", "n_meas is 4, but 3"),
        (", stat_error: 0.3", "", '"C" has no stat_error'),
        ("value: 0.3", "value: [0.1, 0.2, 0.3]", "one scale"),
    ],
)
def test_toolkit_refusals(load, old, new, message):
    with pytest.raises(InputError, match=message):
        load(TOOLKIT.replace(old, new), "toolkit.yaml")


def test_a_loaded_spec_stands_alone(tmp_path):
    folder = shutil.copytree(EXAMPLES, tmp_path / "copy")
    loaded = Combination.load(folder / "table.csv")
    shutil.rmtree(folder)
    assert_same_model(loaded, json.loads(json.dumps(loaded.spec)))


RICH = SPEC | {
    "design": {"a": [1, 1, 1], "b": [0, 1, 2]},
    "sources": [
        *SPEC["sources"],
        {
            "name": "r",
            "shifts": [0.1, {"up": 0.1, "down": -0.2}, 0],
            "relative": True,
            "epsilon": [0.1, 0.2, 0],
        },
        {"name": "s", "covariance": [[1], [1, 2], [0, 0, 0]], "structure": {"u": [1, 1, 0], "v": [0, 1, 0]}},
        {"name": "t", "total": [[2, 1, 0], [1, 3, 0], [0, 0, 1]], "documented": ["s"]},
    ],
}


def survives(load, content, name):
    """Whether the file gives a result. Anything but our own error, a warning included, fails the test."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            result = load(content, name).average(leave_one_out=False)
        except GVMError:
            return False
    assert np.isfinite([(each.value, each.blue.error) for each in result.observables.values()]).all()
    assert "nan" not in str(result).replace("NaN", "")
    return True


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("f.csv", TABLES["matrix file"]),
        ("f.csv", TABLES["transposed"]),
        ("f.yaml", TOOLKIT),
        ("f.yaml", yaml.safe_dump(RICH)),
        ("f.json", json.dumps(RICH)),
    ],
    ids=["table", "transposed", "toolkit", "yaml", "json"],
)
def test_damaged_files_give_a_result_or_our_error(load, name, text):
    assert survives(load, text, name)
    assert {survives(load, content, name) for content in mutants(text, seed=7, count=200)} == {True, False}


def test_damaged_workbooks_give_a_result_or_our_error(load):
    original = zipfile.ZipFile(io.BytesIO(workbook(ROWS)))
    sheet, outcomes = "xl/worksheets/sheet2.xml", {survives(load, b"not a zip", "f.xlsx")}
    for content in mutants(original.read(sheet).decode(), seed=7, count=40):
        with zipfile.ZipFile(stream := io.BytesIO(), "w") as damaged:
            for name in original.namelist():
                damaged.writestr(name, content if name == sheet else original.read(name))
        outcomes.add(survives(load, stream.getvalue(), "f.xlsx"))
    assert outcomes == {True, False}
