import csv
import io
import math
from xml.etree import ElementTree

import numpy as np
import pytest

from pyhf_gvm.errors import InputError
from pyhf_gvm.results.table import Rounded, Table, render, with_error, with_interval

NAMES = ["<b>", "$x_1", "a&b", "=1+1", "[a]|*b*", "-1+\\x"]
TABLE = Table("50% <i>", ["name", "value"], [(name, -1.23456789) for name in NAMES], ["a&b_"])


@pytest.mark.parametrize(
    ("value", "error", "shown"),
    [
        (172.51321, 0.329, "172.513"),
        (172513.21, 329, "172513"),
        (172513.21, 3290, "172510"),
        (-1e-9, 1, "0.00"),
        (1.7251321e-10, 3.29e-13, "1.72513e-10"),
        (1.7251321e14, 3.29e11, "1.72513e+14"),
        (1.0862, 432, "1.09"),
        (-5, 1.4e4, "-5.00"),
        (0.0421, 1e9, "0.04"),
        (123.4, 1e6, "123"),
        (1.2345e8, 1e12, "1.23e+08"),
        (0.003, 0.99, "0.003"),
        (1e-17, 1, "0.00"),
        (0, 500, "0.00"),
        (0, 1e-12, "0.00e+00"),
        (137.03599918713, 1.57e-8, "137.0359991871"),
        (1.57e-8, 1.57e-8, "1.57e-08"),
        (1.5, 0, "1.5"),
        (1.5, math.inf, "1.5"),
    ],
)
def test_a_number_is_rounded_to_its_error(value, error, shown):
    assert str(Rounded(value, error)) == shown


def test_an_interval_is_written_about_its_value():
    assert with_interval(1, [(0.5, 1.5)]) == "1.000 ± 0.500"
    assert with_interval(1, [(-9, -8), (0.5, 1.7)]) == "1.000 +0.700 −0.500 (1 of 2 pieces)"
    assert with_interval(1.09, [(0.5, 801.09)]) == "1.09 +800 −0.59"


def test_an_error_is_written_in_the_notation_of_its_value():
    assert list(map(str, with_error(137.035999046, 27e-9))) == ["137.0359990460", "0.0000000270"]
    assert list(map(str, with_error(6.6743e-11, 1.5e-15))) == ["6.674300e-11", "1.50e-15"]


def test_text_is_aligned_and_obeys_no_terminal_code():
    table = Table("T", ["name", "n", "x"], [("a\x1b[2J\n", np.int64(12), 0.5), ("b", 3, None)])
    assert table.text().splitlines() == [
        "T",
        "name         n    x",
        "----------  --  ---",
        "a\\x1b[2J\\n  12  0.5",
        "b            3",
    ]


def test_html_holds_names_as_text():
    root = ElementTree.fromstring(TABLE.html())
    assert [row[0].text for row in root.find("table/tbody")] == NAMES
    assert root.find("table/caption").text == "50% <i>"
    assert root.find("p").text == "a&b_"


def test_csv_keeps_every_digit_and_holds_no_formula():
    _, *rows = csv.reader(io.StringIO(TABLE.csv()))
    assert [row[0] for row in rows] == ["<b>", "$x_1", "a&b", "'=1+1", "[a]|*b*", "'-1+\\x"]
    assert {float(row[1]) for row in rows} == {-1.23456789}
    assert Table("", ["x", "y"], [(Rounded(1.23456, 1), np.float64(0.1))]).csv() == "x,y\n1.23456,0.1"


def test_markdown_and_latex_escape_their_own_marks():
    for escaped in (r"\<b\>", r"\$x_1", r"a\&b", r"\[a\]\|\*b\*", r"a\&b\_"):
        assert escaped in TABLE.markdown()
    for escaped in ("$<$b$>$", r"\$x\_1", r"a\&b", "{[}a{]}$|${*}b{*}", r"\textbackslash{}x", r"50\%"):
        assert escaped in TABLE.latex()
    assert Table("χ² ± σ", ["ε −2σ"], []).latex().isascii()


def test_several_tables_in_csv_come_under_their_titles():
    tables = [Table("A", ["x"], [(1,)]), Table("B", ["y"], [(2,)])]
    assert render(tables, "csv") == "A\nx\n1\n\nB\ny\n2\n"
    with pytest.raises(InputError, match="no table format"):
        render(tables, "word")
