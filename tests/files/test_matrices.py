import json

import numpy as np
import openpyxl
import pytest
import yaml
from mutations import mutants

from pyhf_gvm import InputError
from pyhf_gvm.files.matrices import read_matrix
from pyhf_gvm.files.numbers import Notation

LABELS = ["a", "b c", "d"]
MATRIX = [[1, 0.5, -0.25], [0.5, 2, 0], [-0.25, 0, 3]]
PAIRS = [(i, j) for i in (2, 0, 1) for j in range(3)]
OPEN_BINS = ["-inf,-inf,5", "7.5,5,10", "inf,10,inf"]
OPEN_LABELS = ["<5", "5 to 10", ">10"]
HEPDATA_YAML = {
    "independent_variables": [
        {"values": [{"low": 5 * p[k], "high": 5 * p[k] + 5} for p in PAIRS]} for k in (0, 1)
    ],
    "dependent_variables": [{"values": [{"value": MATRIX[i][j]} for i, j in PAIRS]}],
}
HEPDATA_JSON = {
    "headers": [],
    "values": [
        {"x": [{"value": LABELS[i]}, {"value": LABELS[j]}], "y": [{"value": str(MATRIX[i][j])}]}
        for i, j in PAIRS
        if i >= j
    ],
}
FORMS = {
    "spaces.txt": "  1  0.5 -0.25\n0.5 2 0\n\n-0.25 0 3e0\n",
    "comments.txt": "# made by numpy\n1 0.5 -0.25\n0.5 2 0\n-0.25 0 3\n",
    "titles.txt": "Covariance of the bins\nRun 2\n1 0.5 -0.25\n0.5 2 0\n-0.25 0 3\nSee the note\n",
    "space_and_comma.txt": "1,0 0,5 -0,25\n0,5 2,0 0,0\n-0,25 0,0 3,0\n",
    "tab_indented.txt": "\t1 0.5 -0.25\n\t0.5 2 0\n\t-0.25 0 3\n",
    "windows.csv": "\ufeff1,0.5,-0.25\r\n0.5,2,0\r\n-0.25,0,3\r\n,,\r\n",
    "old_mac.csv": "1,0.5,-0.25\r0.5,2,0\r-0.25,0,3\r",
    "european.csv": "sep=;\nKovarianz;;\n1;0,5;−0,25\n0,5;2;0\n−0,25;0;3\n",
    "quoted_commas.csv": '1,"0,5","-0,25"\n"0,5",2,0\n"-0,25",0,3\n',
    "margins.csv": "Title,,,,\n,,,,\n, 1, 0.5 ,-0.25,\n,0.5,2,–,\n,-0.25,-,3,\n",
    "lower.txt": "1\n0.5 2\n-0.25 0 3\n",
    "upper.txt": "1 0.5 -0.25\n    2 0\n      3\n",
    "lower.csv": "1,,\n0.5,2,\n-0.25,0,3\n",
    "ragged.csv": "1\n0.5,2\n-0.25,0,3\n",
    "upper.csv": "1,0.5,-0.25\n,2,0\n,,3\n",
    "zero_filled.csv": "1,0,0\n0.5,2,0\n-0.25,0,3\n",
    "header.csv": "d,a,b c\n3,-0.25,0\n-0.25,1,0.5\n0,0.5,2\n",
    "row_labels.tsv": "d\t3\t-0.25\t0\na\t-0.25\t1\t0.5\nb c\t0\t0.5\t2\n",
    "labelled.csv": "Title\nbin, D ,A,B  C\nd,3,,\na,-0.25,1,\nb c,0,0.5,2\n",
    "two_orders.csv": ",a,b c,d\nd,-0.25,0,3\na,1,0.5,-0.25\nb c,0.5,2,0\n",
    "pandas.csv": ",0,1,2\n0,1,0.5,-0.25\n1,0.5,2,0\n2,-0.25,0,3\n",
    "pandas_no_index.csv": "0,1,2\n1,0.5,-0.25\n0.5,2,0\n-0.25,0,3\n",
    "numbered.txt": "bin 1 2 3\n1 1 0.5 -0.25\n2 0.5 2 0\n3 -0.25 0 3\n",
    "numbered_out_of_order.csv": ",3,1,2\n3,3,-0.25,0\n1,-0.25,1,0.5\n2,0,0.5,2\n",
    "long.csv": "#: name: Table 1\nrow,column,covariance\n"
    + "".join(f"{i},{j},{MATRIX[i][j]}\n" for i, j in PAIRS),
    "long_named.csv": "".join(f"{LABELS[i]},{LABELS[j]},{MATRIX[i][j]}\n" for i, j in PAIRS if i <= j),
    "plain.json": json.dumps(MATRIX),
    "lower.json": "[[1], [0.5, 2], [-0.25, 0, 3]]",
    "labelled.yaml": "labels: [d, a, b c]\ncovariance: [[3], [-0.25, 1], [0, 5e-1, 2]]",
    "hepdata.yaml": yaml.safe_dump(HEPDATA_YAML),
    "hepdata.json": json.dumps(HEPDATA_JSON),
    "hepdata_values_only.json": json.dumps({"values": HEPDATA_JSON["values"]}),
    "hepdata_repeated.json": json.dumps({"values": HEPDATA_JSON["values"] * 3}),
    "hepdata_open_bins.yaml": yaml.safe_dump(HEPDATA_YAML)
    .replace("high: 15", "high: .inf")
    .replace("low: 0", "low: -.inf"),
    "hepdata_open_bins.csv": "#: name: Table 1\nx,x LOW,x HIGH,y,y LOW,y HIGH,Covariance\n"
    + "".join(f"{OPEN_BINS[i]},{OPEN_BINS[j]},{MATRIX[i][j]}\n" for i, j in PAIRS),
    "open_bins_as_text.csv": "".join(f"{OPEN_LABELS[i]},{OPEN_LABELS[j]},{MATRIX[i][j]}\n" for i, j in PAIRS),
    "three_labels_under_a_comment.csv": "#: mine\nd,a,b c\n3,-0.25,0\n-0.25,1,0.5\n0,0.5,2\n",
}


def read(folder, name, content, labels=LABELS):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_matrix(folder / name, labels)


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_matrix(tmp_path, name):
    assert read(tmp_path, name, FORMS[name]).tolist() == MATRIX


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["Title"],
        [],
        [None, None, *LABELS],
        *([None, a, *b] for a, b in zip(LABELS, MATRIX, strict=True)),
    ):
        book.active.append(row)
    book.save(tmp_path / "m.xlsx")
    assert read_matrix(tmp_path / "m.xlsx", LABELS[::-1]).tolist() == np.flip(MATRIX).tolist()


def test_small_matrices_and_numbers_as_labels(tmp_path):
    assert read(tmp_path, "m.txt", "4\n", None).tolist() == [[4]]
    assert read(tmp_path, "m.csv", "1,0\n0,1\n", None).tolist() == [[1, 0], [0, 1]]
    assert read(tmp_path, "m.csv", "1,2\n2,5\n", None).tolist() == [[1, 2], [2, 5]]
    assert read(tmp_path, "m.csv", ",8,7\n8,2,1\n7,1,3\n", ["7", "8"]).tolist() == [[3, 1], [1, 2]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 0.5 0\n0.5 1\n0 0 1", "row 2 has 2 entries"),
        ("1,0.5,0\n0.5,1,O.2\n0,0.2,1", 'line 2: "O.2" is not a number'),
        ("1,0.5,0\n0.5,1,nan\n0,0.2,1", '"nan" is not a number'),
        ("1,0.5,0\n0.5,1,<0.01\n0,0,1", '"<0.01" is not a number'),
        ("NaN,0.5,0\n0.5,1,0\n0,0,1", 'line 1: "NaN" is not a number'),
        ("1,0\n0,1", "2 rows, but 3 are needed"),
        ("1,0.5,0\n0.5,,0\n0,0,1", "no diagonal"),
        ("The jet covariance\n1 0 0\n0 1 0\n0 0 1", "If that is a title"),
        ("a,b c,dd\n1,0,0\n0,1,0\n0,0,1", 'none is "d". Did you mean "dd"'),
        ("a,a,d\n1,0,0\n0,1,0\n0,0,1", "used 2 times"),
        ("1,234;0;0\n0;1;0\n0;0;1", "could be a decimal or 1234"),
        ("1,0,0\n0,1,0\n0,0,1\nSecond table\n1,0\n0,1", "another on 5"),
        ("a,a,1\na,d,0\nd,d,1\na,d,0.5", "given twice, as 0.0 and as 0.5"),
        ("no numbers here", "no rows of numbers"),
    ],
)
def test_refusals(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"m\.csv: .*{message}"):
        read(tmp_path, "m.csv", content)


@pytest.mark.parametrize(
    ("cell", "others", "value"),
    [
        ("1,234", "0,5", 1.234),
        ("1.234", "0.5", 1.234),
        ("0,123", "0.5", 0.123),
        ("1,234.5", "", 1234.5),
        ("1.234,5", "0,5", 1234.5),
        ("1\u00a0234,5", "", 1234.5),
        ("1,234,567", "", 1234567),
        ("1,5E−3", "", 0.0015),
        ("50 %", "", 0.5),
        ("1.234", "0,5", None),
        ("1,234", "0.5", None),
    ],
)
def test_notations(cell, others, value):
    notation = Notation.of([cell, others])
    if value is None:
        with pytest.raises(InputError, match="could be a decimal"):
            notation.number(cell)
    else:
        assert notation.number(cell) == value


@pytest.mark.parametrize(
    ("table", "known"),
    [
        ("cms_monojet_covariance.hepdata.json", "cms_monojet_66"),
        ("microboone_constrained_nueCC_FC_cov.yaml", "microboone_nue_26"),
    ],
)
def test_hepdata_tables_load_as_downloaded(shared_data, table, known):
    expected = json.loads((shared_data / "simplified" / f"{known}.json").read_text())
    assert read_matrix(shared_data / "hepdata" / table, expected["bins"]).tolist() == expected["covariance"]


@pytest.mark.parametrize(
    "content",
    [
        "x,x LOW,x HIGH,x,x LOW,x HIGH,cov\n1,0,2,1,0,2,4\n1,0,2,3,2,4,1\n3,2,4,1,0,2,1\n3,2,4,3,2,4,7\n",
        "x LOW,x HIGH,y LOW,y HIGH,cov\n2,4,2,4,7\n0,2,2,4,1\n0,2,0,2,4\n",
        "#: name: Table 2\nBin,Bin,cov\n1,1,4\n1,2,1\n2,2,7\n",
    ],
)
def test_a_hepdata_csv_with_no_more_rows_than_columns(tmp_path, content):
    assert read(tmp_path, "m.csv", content, None).tolist() == [[4, 1], [1, 7]]


def test_untidy_hepdata_tables(shared_data):
    folder = shared_data / "foreign" / "hepdata"
    for name in ("overflow_bin.yaml", "two_by_two.csv"):
        assert read_matrix(folder / name).tolist() == [[25, 6], [6, 9]]
    rows = json.loads((folder / "cms_values_only.json").read_text())["values"]
    expected = np.reshape([float(row["y"][0]["value"]) for row in rows], (35, 35))
    assert np.array_equal(read_matrix(folder / "cms_values_only.json"), expected)
    cells = yaml.safe_load((folder / "cms_repeated_entries.yaml").read_text())["dependent_variables"][0]
    expected = np.reshape([float(cell["value"]) for cell in cells["values"][:36]], (6, 6)).T
    assert np.array_equal(read_matrix(folder / "cms_repeated_entries.yaml"), expected)


def test_a_hepdata_table_that_is_no_matrix(shared_data):
    with pytest.raises(InputError, match="1 independent and 4 dependent"):
        read_matrix(shared_data / "hepdata" / "microboone_constrained_nueCC_FC.yaml")


def test_damaged_files_give_a_finite_square_or_our_error(tmp_path):
    survivors = 0
    for seed, (name, text) in enumerate(FORMS.items()):
        for content in mutants(text, seed, count=30):
            try:
                matrix = read(tmp_path, name, content, LABELS if seed % 2 else None)
            except InputError:
                continue
            assert matrix.shape == (len(matrix),) * 2
            assert np.isfinite(matrix).all()
            survivors += 1
    assert survivors > 100


def test_too_many_cells_are_refused(tmp_path):
    with pytest.raises(InputError, match="more than 5,000,000 cells"):
        read(tmp_path, "m.csv", "," * 6_000_000)


def test_the_cells_that_a_sheet_skips_count_too(tmp_path):
    book = openpyxl.Workbook()
    for row in range(1, 502):
        book.active.cell(row, 10_000, 1)
    book.save(tmp_path / "m.xlsx")
    with pytest.raises(InputError, match="more than 5,000,000 cells"):
        read_matrix(tmp_path / "m.xlsx", LABELS)
