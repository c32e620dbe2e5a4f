"""What each row and column of a table is taken for. Every table is tried both ways round."""

import csv
import io
import json
import warnings
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from command_line import answer, succeeds
from mutations import mutants

from pyhf_gvm import Combination, InputError, plot

TABLES = Path(__file__).parents[1] / "data" / "tables"
VALUES, STAT, SYST = [80.36, 80.41, 80.33], [0.012, 0.021, 0.033], [0.016, 0.028, 0.019]
VALUE_ROW, STAT_ROW, SYST_ROW = "value,80.36,80.41,80.33", "stat,0.012,0.021,0.033", "syst,0.016,0.028,0.019"
BASE = f"{VALUE_ROW}|{STAT_ROW}|{SYST_ROW}"
IN_GEV = BASE.replace("value", "value [GeV]")
TOTAL = "0.020,0.035,0.038"
PARTS = "JES,0.0131,0.0172,0.0114|PDF,0.0092,0.0221,0.0152"
VARIANCES = np.square(STAT) + np.square(SYST)


@pytest.fixture(params=["a row for each source", "a row for each measurement"])
def load(request, tmp_path):
    """Loads rows that are separated by |, under a header unless they have one."""

    def loaded(rows, header="name,A,B,C", caption="", **options):
        cells = list(csv.reader([header, *rows.split("|")]))
        cells = [row + [""] * (len(cells[0]) - len(row)) for row in cells]
        stream = io.StringIO()
        csv.writer(stream).writerows(zip(*cells, strict=True) if "measurement" in request.param else cells)
        (tmp_path / "table.csv").write_text(f"{caption}\n{stream.getvalue()}", encoding="utf-8")
        return Combination.load(tmp_path / "table.csv", shifts_at="measured", **options)

    return loaded


def weighted_mean(values, variances):
    weights = 1 / np.asarray(variances)
    return np.average(values, weights=weights), weights.sum() ** -0.5


def assert_reads(combination, variances=VARIANCES, values=VALUES):
    found = combination.average(leave_one_out=False).measurements
    assert [each.value for each in found] == pytest.approx(values, rel=1e-12, abs=0)
    assert [each.error for each in found] == pytest.approx(np.sqrt(variances), rel=1e-9, abs=0)


W_MASS = weighted_mean(
    [80360.2, 80366.5, 80354, 80375, 80433.5],
    np.hypot([2.4, 9.8, 23, 11, 6.4], [9.6, 12.5, 22, 20, 6.9]) ** 2,
)
LIFETIME = weighted_mean([877.82, 878.3], np.hypot([0.22, 1.6], [0.2, 1]) ** 2)
KEPT_TABLES = {
    "mixed_units": np.divide(W_MASS, 1000),
    "year_column": W_MASS,
    "plus_minus_columns": weighted_mean([877.82, 878.3, 877.7, 881.5], np.square([0.2875, 1.89, 0.77, 0.92])),
    "error_is_total": weighted_mean([80360.2, 80366.5], np.hypot([2.4, 9.8], [9.6, 12.5]) ** 2),
    "only_total": weighted_mean([80360.2, 80366.5], np.square([9.9, 15.9])),
    "arxiv_column": LIFETIME,
    "reference_column": LIFETIME,
    "stat_and_total_syst": weighted_mean(
        [126.02, 124.51, 124.7, 125.59], np.hypot([0.43, 0.52, 0.31, 0.42], [0.27, 0.04, 0.15, 0.16]) ** 2
    ),
    "sum_rule": weighted_mean([27.2, 23.4], [10, 13]),
    "concise": weighted_mean([6.67248, 6.6729], np.square([0.00043, 0.0005])),
    "errors_in_value_cell": weighted_mean([877.82, 878.3], np.hypot([0.22, 1.6], [0.185, 1]) ** 2),
    "many_digits": weighted_mean(
        [137.035999046, 137.035999206, 137.035999166], np.square([27e-9, 11e-9, 15e-9])
    ),
}


@pytest.mark.parametrize("name", sorted(path.stem for path in TABLES.iterdir()))
def test_tables_as_people_keep_them(name):
    value, error = KEPT_TABLES[name]
    blue = Combination.load(TABLES / f"{name}.csv", shifts_at="measured").average().observables["mu"].blue
    assert blue.value == pytest.approx(value, abs=1e-4 * error, rel=0)
    assert blue.error == pytest.approx(error, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("name", "sources", "result"),
    [("w_mass_pdg2026_with_cdf", 2, (80390.2, 5.8, 0.05)), ("lhc2014_tW", 20, (25.073, 4.677, 5e-4))],
)
def test_published_averages(shared_data, name, sources, result):
    combination = Combination.load(shared_data / "averages" / f"{name}.csv")
    blue = combination.average().observables["mu"].blue
    assert (blue.value, blue.error) == pytest.approx(result[:2], abs=result[2])
    assert len(combination.sources) == sources
    assert all("of the fitted values" in note for note in combination.notes)


@pytest.mark.parametrize(
    "row",
    [
        "year,2012,2022,2024",
        "Year of publication,2012,2022,2024",
        "year submitted,2012,2022,2024",
        "date,2012-03-01,2022-04-07,1/2/2024",
        "arXiv,1203.0293,904.221,hep-ex/0101001",
        "arXiv number,1203.0293,2403.15085,2412.13872",
        "INSPIRE ID,1091481,2064224,2771281",
        "Ref.,[12],13,14",
        "DOI,10.1126/science.abk1781,10.1103/x,",
        "No.,1,2,3",
        "#,1,2,3",
        "N events,120,4500,33",
        "run,1,2,2",
        "E_cm (GeV),161,172,183",
        "when,2012,2022,2024",
        "exposure,12,340,55",
        "Nf,2,3,2",
        "pull,0.3,1.2,-0.8",
        "chi2,0.09,1.4,0.64",
        "χ²/ndf,0.09,1.4,0.64",
        "p-value,0.09,0.4,0.64",
        "weight,0.62,0.21,0.17",
        "weight [%],62,21,17",
        "BLUE weight,0.62,0.21,0.17",
        "significance (σ),3.1,4.4,5",
        "detector,CMS,D0,ATLAS",
        "channel,4l,2e2mu,ee",
        "method,bottle,beam,trap",
        "comment,preliminary,,see 3",
        "# anything,1,5,2",
    ],
)
def test_what_describes_a_measurement_is_ignored(load, row):
    combination = load(f"{VALUE_ROW}|{row}|{STAT_ROW}|{SYST_ROW}")
    assert combination.sources == ("stat", "syst")
    assert_reads(combination)
    assert row.startswith("#") or f'"{row.split(",")[0]}"' in combination.notes[0]


@pytest.mark.parametrize("row", ["Nf,4,3,2", "z,0.023,0.5,0.011", "√s [TeV],1.96,7,13", "lumi,8.8,4.6,16.8"])
def test_what_stands_before_the_value_describes_it(load, row):
    combination = load(f"{row}|{BASE}")
    assert_reads(combination)
    heading, first, *_ = row.split(",")
    assert combination.spec["measurements"][0]["labels"][heading] == first


def test_a_unit_of_another_kind_describes_a_measurement(load):
    assert_reads(load(f"{IN_GEV}|Luminosity [fb^-1],8.8,4.6,16.8"))


@pytest.mark.parametrize("heading", ["m_W [GeV]", "σ [pb]", "Δm", "tau_n (ns)"])
def test_the_values_are_what_the_errors_follow(load, heading):
    combination = load(f"year,2012,2022,2024|{BASE.replace('value', heading)}")
    assert_reads(combination)
    assert combination.spec["name"] == heading.split()[0]
    assert_reads(
        load(f"z,0.5,0.1,0.2|{heading},80.360(20),80.410(35),80.330(38)"), np.square([0.02, 0.035, 0.038])
    )


def test_the_values_can_be_named(load):
    assert_reads(load(f"z,0.5,0.1,0.2|{BASE.replace('value', 'σ [pb]')}"))
    rows = f"σ [pb],80.36,80.41,80.33|recoil,0.016,0.028,0.019|{STAT_ROW}"
    with pytest.raises(InputError, match=r'could be "σ \[pb\]", "recoil". Name them with --value'):
        load(rows)
    assert_reads(load(f"mass,1.5,2.5,0.5|{BASE.replace('value', 'σ [pb]')}", value="σ"))
    with pytest.raises(InputError, match='nothing is headed "mass"'):
        load(rows, value="mass")
    both = f"width,2.1,2.2,2.0|width error,0.1,0.1,0.3|mass,80.36,80.41,80.33|mass error,{TOTAL}"
    assert_reads(load(both, value="mass"), np.square([0.02, 0.035, 0.038]))
    assert_reads(load(both, value="width"), np.square([0.1, 0.1, 0.3]), [2.1, 2.2, 2.0])
    with pytest.raises(InputError, match=r'"mass": its heading does not say|far larger'):
        load(both.replace("width error", "error"))


@pytest.mark.parametrize("answers", ["yes,no,Yes", "1,0,1", "x,,x", "TRUE,FALSE,TRUE"])
def test_measurements_that_are_not_used(load, answers):
    assert load(f"{BASE}|used,{answers}").measurements == ("A", "C")
    with pytest.raises(InputError, match='"active" may say which measurements to use'):
        load(f"{BASE}|active,{answers}")
    assert_reads(load(f"{BASE}|# active,{answers}"))


def test_a_first_column_of_another_kind_is_not_taken_for_the_names(tmp_path):
    (tmp_path / "used.csv").write_text(
        "used,error,value,lab\nyes,0.9,881.5,A\nno,0.7,877.7,B\nyes,0.4,877.8,C\n"
    )
    assert Combination.load(tmp_path / "used.csv").measurements == ("A", "C")
    (tmp_path / "nameless.csv").write_text("a_mu,stat,syst\n366.5,2.0,2.7\n364.7,1.5,4.7\n")
    with pytest.raises(InputError, match="Name them with --value"):
        Combination.load(tmp_path / "nameless.csv")


def test_blinding_removes_the_numbers_among_the_labels(load):
    blind = load(f"channel,ee,μμ,ee|{BASE}|# old value,80.3571,80.4,80.3").with_asimov(80)
    assert blind.spec["measurements"][0]["labels"] == {"name": "A", "channel": "ee"}


def test_values_that_look_like_something_else(load):
    assert_reads(load(f"value,1,0,1|{STAT_ROW}|{SYST_ROW}"), values=[1, 0, 1])
    assert_reads(load(f"m,105.658,105.661,105.649|{STAT_ROW}|{SYST_ROW}"), values=[105.658, 105.661, 105.649])
    assert load(f"m,80.36,80.41,80.33|{STAT_ROW}|syst,-0.02 +0.01,0.02,0.01").sources == ("stat", "syst")
    with pytest.raises(InputError, match='could be "z", "m"'):
        load(f"z,0.5,0.2,0.1|m,105.658,105.661,105.649|{STAT_ROW}")


def test_a_name_that_repeats_is_completed_by_a_label(load):
    combination = load(f"channel,ee,μμ,ee|{BASE}", "experiment,CDF,CDF,D0")
    assert combination.measurements == ("CDF ee", "CDF μμ", "D0 ee")
    assert list(combination.average(by="Experiment").by) == ["CDF", "D0"]
    assert list(combination.average(by="channel").by) == ["ee", "μμ"]


@pytest.mark.parametrize("column", ["mass", "correction", "redshift"])
def test_an_unknown_last_column_in_a_list_of_measurements_is_refused(tmp_path, column):
    (tmp_path / "t.csv").write_text(f"name,value,stat,{column}\nA,1.5,0.2,0.15\nB,1.2,0.3,0.25\n")
    with pytest.raises(InputError, match=f'"{column}": its heading does not say .* put "# "'):
        Combination.load(tmp_path / "t.csv")


@pytest.mark.parametrize(
    "name",
    [
        *("method", "calibration", "pile-up", "Sum rule truncation", "overall normalisation", "beam energy"),
        *(
            "total cross section",
            "reference error",
            "year-to-year drift",
            "syst (b)",
            "jet pT",
            "RelativeBal",
        ),
        *("luminosity", "exp", "JES up", "underlying event", "sample", "group", "tt (13 TeV)", "JES [12]"),
        *(
            "QCD-EW",
            "W+jets",
            "syst 2",
            "relative JES",
            "energy scale",
            "other",
            "bkg in MC",
            "data",
            "B field",
        ),
    ],
)
def test_a_source_may_have_any_name(load, name):
    combination = load(f"{IN_GEV.replace('|syst', f'|{name},0.004,0.011,0.002|syst')}")
    assert combination.sources == ("stat", name, "syst")
    assert_reads(combination, VARIANCES + np.square([0.004, 0.011, 0.002]))


MEV = "12,21,33|syst{0},16,28,19"


@pytest.mark.parametrize(
    "rows",
    [
        *(
            f"{VALUE_ROW.replace('value', 'value' + gev)}|stat{mev},{MEV.format(mev)}"
            for gev, mev in [
                (" [GeV]", " [MeV]"),
                (" (GeV/c²)", " (MeV/c^2)"),
                (" / GeV", " / MeV"),
                ("_gev", "_mev"),
                (" in GeV", " in MeV"),
                (" [ns]", " [ps]"),
                (" (s)", " (ms)"),
                (" [pb]", " [fb]"),
                (" [km/s]", " [m/s]"),
                (" [ps^-1]", " [ns⁻¹]"),
                (" [10^-3]", " [×10⁻⁶]"),
                (" [1e-3 GeV]", " [keV]"),
            ]
        ),
        "value [GeV],80.36,80.41,80.33|stat [GeV],0.012,0.021,0.033|syst [MeV],16,28,19",
        f"{VALUE_ROW}|stat [GeV],0.012,0.021,0.033|{SYST_ROW}",
        BASE.replace("value", "value [%]").replace("stat", "stat [%]"),
        BASE.replace("value", "value [deg]").replace("stat", "stat [deg]"),
        "value,80.36 GeV,80410 MeV,80.33 GeV|stat,12 MeV,21,0.033 GeV|syst,0.016,28 MeV,19 MeV",
        "unit,GeV,MeV,GeV|value,80.36,80410,80.33|stat,0.012,21,0.033|syst,0.016,28,0.019",
        ",GeV,MeV,GeV|value,80.36,80410,80.33|stat,0.012,21,0.033|syst,0.016,28,0.019",
        f"{IN_GEV}|stat [MeV],12,21,33".replace("stat,", "stat [GeV],").replace("syst,", "syst [GeV],"),
        f"{IN_GEV}|stat [%],0.015,0.026,0.041",
    ],
)
def test_units(load, rows):
    assert_reads(load(rows))


@pytest.mark.parametrize("heading", ["unit", "Units", ""])
def test_a_unit_for_each_source(load, heading):
    rows = "value,[GeV],80.36,80.41,80.33|stat,MeV,12,21,33|syst,(keV),16000,28000,19000"
    combination = load(rows, f"name,{heading},A,B,C")
    assert_reads(combination)
    assert combination.average().unit == "GeV"


def test_units_in_the_header(load):
    assert_reads(load(f"value [GeV],80.36,80.41,80.33|stat,{MEV.format('')}", "Uncertainty [MeV],A,B,C"))
    rows = "value,80.36,80410,80.33|stat,0.012,21,0.033|syst,0.016,28,0.019"
    assert_reads(load(rows, "name,A [GeV],B [MeV],C [GeV]"))
    assert_reads(load(BASE, "BR [%],A,B,C"))
    assert_reads(load("|".join(row.replace(",", ",-,", 1) for row in BASE.split("|")), "name,,A,B,C"))
    assert_reads(load(BASE, caption="Masses and errors in GeV"))


@pytest.mark.parametrize(
    ("heading", "scale"), [("lumi [%]", 1e-2), ("rel. error (ppm)", 1e-6), ("lumi %", 1e-2)]
)
def test_a_fraction_in_the_heading_makes_an_error_relative(load, heading, scale):
    assert_reads(
        load(f"{BASE}|{heading},2,3,1.5"), VARIANCES + (scale * np.multiply(VALUES, [2, 3, 1.5])) ** 2
    )


@pytest.mark.parametrize("sign", ["", "-"])
@pytest.mark.parametrize(
    ("upper", "lower"),
    [
        *(("syst+", "syst-"), ("+syst", "−syst"), ("syst (+)", "syst (−)"), ("syst_up", "syst_down")),
        *(("JESUp", "JESDown"), ("pile-up up", "pile-up down"), ("syst +1σ", "syst -1σ"), ("sysp", "sysm")),
        *(("upper syst", "lower syst"), ("syst hi", "syst lo"), ("Syst. plus [GeV]", "syst. minus [GeV]")),
        *(
            ("JES up variation", "JES down variation"),
            ("JES error high", "JES error low"),
            ("sysup", "sysdn"),
        ),
    ],
)
def test_two_sides_are_one_source(load, upper, lower, sign):
    rows = f"{lower},{sign}0.012,{sign}0.026,{sign}0.019|{STAT_ROW}|{upper},0.020,0.030,0.019"
    combination = load(f"value [GeV],80.36,80.41,80.33|{rows}")
    assert len(combination.sources) == 2
    assert_reads(combination)


def test_the_sides_keep_their_signs_and_settings(load):
    rows = f"{VALUE_ROW}|{STAT_ROW}|JES up,0.02,-0.03,0,1|JES down,-0.01,0.02,0,,0.3"
    shifts = [{"up": 0.02, "down": -0.01}, {"up": -0.03, "down": 0.02}, {"up": 0, "down": 0}]
    source = load(rows, "name,A,B,C,correlation,epsilon").spec["sources"][1]
    assert source == {"name": "JES", "shifts": shifts, "correlation": 1, "epsilon": 0.3}


def test_names_that_only_look_like_two_sides(load):
    assert_reads(load(BASE.replace("stat", "high pT").replace("syst", "low pT")))


@pytest.mark.parametrize(
    "name",
    [
        *("total", "Total uncertainty", "error", "err_tot", "σ", "±", "stat+syst", "stat ⊕ syst", "Sum"),
        *(
            "combined error",
            "Overall",
            "Quadratic sum",
            "Total error on mW",
            "total (excl. theory)",
            "exp. error",
        ),
    ],
)
@pytest.mark.parametrize("order", ["{0}|{1}|{2}|{3}", "{0}|{3}|{1}|{2}"])
def test_a_total_does_not_count_twice(load, name, order):
    combination = load(order.format(VALUE_ROW, STAT_ROW, SYST_ROW, f"{name},{TOTAL}"))
    assert combination.sources == ("stat", "syst")
    assert f'"{name}" is the sum in quadrature of "stat", "syst"' in combination.notes[0]


@pytest.mark.parametrize(
    ("rows", "sources"),
    [
        (f"{STAT_ROW}|{PARTS}|Total systematic,0.016,0.028,0.019|Total,{TOTAL}", "stat JES PDF"),
        (f"{STAT_ROW}|{SYST_ROW}|{PARTS}|Total,{TOTAL}", "stat JES PDF"),
        (f"Total syst,0.016,0.028,0.019|{PARTS.replace('|', f'|{STAT_ROW}|')}", "JES stat PDF"),
        (f"{PARTS}|Subtotal,0.016,0.028,0.019|{STAT_ROW}|lumi,0.001,0.002,0.001", "JES PDF stat lumi"),
        (f"Total_stat,0.012,0.021,0.033|Total_syst,0.016,0.028,0.019|Total,{TOTAL}", "Total_stat Total_syst"),
        (f"{STAT_ROW}|Total_syst,0.012,0.022,0.031", "stat Total_syst"),
        (f"{STAT_ROW}|Total_syst,0.016,0.028,0.019|theory,0.05,0.05,0.05", "stat Total_syst theory"),
        (f"{STAT_ROW}|{SYST_ROW}|Total_theory,0.05,0.05,0.05", "stat syst Total_theory"),
        (
            f"{STAT_ROW}|Total_syst,0.016,0.028,0.019|lumi_separate,0.01,0.01,0.01",
            "stat Total_syst lumi_separate",
        ),
        ("error,0.012,0.021,0.033|theory,0.016,0.028,0.019", "error theory"),
        (f"{STAT_ROW}|{SYST_ROW}|total+,0.021,0.036,0.039|total-,0.019,0.034,0.037", "stat syst"),
    ],
)
def test_subtotals(load, rows, sources):
    assert load(f"{VALUE_ROW}|{rows}").sources == tuple(sources.split())


def test_a_total_supplies_what_its_parts_leave_out(load):
    assert_reads(load(f"{VALUE_ROW}|{STAT_ROW}|total,{TOTAL}"), np.square([0.02, 0.035, 0.038]))
    rows = f"{VALUE_ROW}|stat,0.012,0.021,|syst,0.016,0.028,|error,{TOTAL}"
    assert_reads(load(rows), np.square([0.02, 0.035, 0.038]))


@pytest.mark.parametrize(
    ("cell", "value", "errors"),
    [
        ("6.67248(43)", 6.67248, {"error": 0.00043}),
        ("6.674 30(15)", 6.6743, {"error": 0.00015}),
        ("6.67430(15)e-11", 6.6743e-11, {"error": 1.5e-15}),
        ("6.67430(15) × 10⁻¹¹", 6.6743e-11, {"error": 1.5e-15}),
        ("−80.4(1.2)(35)", -80.4, {"error 1": 1.2, "error 2": 3.5}),
        ("80360(16)", 80360, {"error": 16}),
        ("1.23(4)(stat)(12)(syst)", 1.23, {"stat": 0.04, "syst": 0.12}),
        ("80,36 ± 0,02", 80.36, {"error": 0.02}),
        ("80.36+/-0.02 GeV", 80.36, {"error": 0.02}),
        ("137.035999046 ± 27e-9", 137.035999046, {"error": 27e-9}),
        ("(1.2 ± 0.1) x 10^-3", 1.2e-3, {"error": 1e-4}),
        ("1.2e-3 +- 1e-4", 1.2e-3, {"error": 1e-4}),
        ("172.5 ± 0.3 (stat.) ± 0.6 (syst.) GeV", 172.5, {"stat": 0.3, "syst": 0.6}),
        ("172.5 ± 0.3 stat +0.6/-0.4 syst", 172.5, {"stat": 0.3, "syst": {"up": 0.6, "down": -0.4}}),
        (r"$172.5 \pm 0.3^{+0.6}_{-0.4}$", 172.5, {"error 1": 0.3, "error 2": {"up": 0.6, "down": -0.4}}),
        (r"$(1.5_{-0.4}^{+0.6})\times 10^{-3}$", 1.5e-3, {"error": {"up": 6e-4, "down": -4e-4}}),
    ],
)
def test_errors_in_the_cell_of_the_value(load, cell, value, errors):
    spec = load(f'value,"{cell}","{cell}"', "name,A,B").spec
    assert [each["value"] for each in spec["measurements"]] == [value, value]
    assert {source["name"]: source["shifts"][0] for source in spec["sources"]} == errors


def test_a_total_in_the_cell_of_the_value(load):
    assert_reads(load(f"value,80.360(20),80.410(35),80.330(38)|{STAT_ROW}|{SYST_ROW}"))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (f"{BASE}|z,0.01,0.02,0.01", '"z": its heading does not say whether it is an error'),
        ("value,247.2,249.9,248.0|stat,3.9,0.3,1.4|flavours,4,4,3", "does not say whether it is an error"),
        (f"{BASE}|lumi,8.8,4.6,16.8", "far larger"),
        (f"{BASE}|previous,80.37,80.42,80.35", "far larger"),
        (f"{BASE}|citations,12,340,55.5", '"citations"'),
        (f"{BASE}|scale factor,1.0,1.3,1.1", "far larger"),
        (f"{VALUE_ROW}|error,{TOTAL}|{SYST_ROW}", 'not the sum in quadrature of "syst"'),
        ("value,80.3602,80.4105,80.3312|stat,12,21,33", "may have another unit"),
        ("value,172.5,172.9,173.1|stat (MeV),300,450,500", "may have another unit"),
        (f"{IN_GEV}|error ×1000,1.25,2.11,3.02", "no 1σ error"),
        (f"{VALUE_ROW}|error+,{TOTAL}|error-,0.02,,0.04", "0 if the error is one-sided"),
        (f"{BASE}|up quark,0.01,0.02,0.01|down quark,0.02,0.01,0.01", "one error or two"),
        (f"{BASE}|W+ error,0.01,0.02,0.01|W+ jets,0.02,0.01,0.01|W- jets,0.01,0.01,0.02", "one error or two"),
        (f"{BASE}|correlation,0.3,0.5,0.1", "no 1σ error"),
        (f"{BASE}|pile-up,~0.01,small,small", "not a number"),
        (f"{BASE}|drift,TBD,TBD,TBD", 'not a number.* put "# "'),
        (f"{VALUE_ROW}|variance,4e-4,9e-4,1e-3", "no 1σ error"),
        (f"{VALUE_ROW}|error (95% CL),0.04,0.07,0.08", "no 1σ error"),
        (f"{VALUE_ROW}|rel. error,0.02,0.04,0.05", "fractions or percentages"),
        ("value,80.3602,80.4105,80.33|stat [MeV],12,21,33", "Give each heading its unit"),
        (f"{VALUE_ROW}|stat [GeV],0.012,0.021,0.033|syst [MeV],16,28,19", "Give each heading its unit"),
        (
            "value [GeV],80.36,80.41,80.33|stat [MeV],12,21,33|syst,1.6,2.8,1.9",
            '"syst": some numbers have no unit',
        ),
        (IN_GEV.replace("stat", "stat [pb]"), '"pb" cannot be converted to "GeV"'),
        ("value [deg],80.36,80.41,80.33|stat [arcmin],12,21,33", "cannot be converted"),
        ("value (Gyr),80.36,80.41,80.33|error (Myr),12,21,33", "cannot be converted"),
        ("value [%],80.36,80.41,80.33|stat,1%,2%,1%", "relative or not"),
        (f"{VALUE_ROW}|error+,{TOTAL}", "one side of an error"),
        (f"{VALUE_ROW}|low,80.34,80.38,80.29|high,80.38,80.44,80.37", "ends of an interval"),
        (f"{BASE}|JES high,0.01,0.02,0.01|JES low,0.02,0.01,0.01", "one error or two"),
        (f"{VALUE_ROW}|err1,{TOTAL}|err2,-0.02,-0.03,-0.04", "negative throughout"),
        (f"{BASE}|JES up,0.01,0.02,0.01|JES down,-0.02,0.01,-0.01", "same sign"),
        (f"{BASE}|total,0.020,0.035,0.068", 'not the sum in quadrature of "stat", "syst": entry 3 is 0.068'),
        (f"{BASE}|error,0.028,0.049,0.052", "named like a total"),
        (f"{VALUE_ROW}|{STAT_ROW}|error,{TOTAL}", "named like a total"),
        (f"{VALUE_ROW}|{STAT_ROW}|total,0.008,0.03,0.04", "named like a total"),
        (f"{VALUE_ROW}|{STAT_ROW}|JES,0.01,0.01,0.01|Total syst,0.016,0.028,0.019", "named like a total"),
        (f"{BASE}|precision,{TOTAL}", "about the sum in quadrature|does not say"),
        (
            f"{VALUE_ROW}|{STAT_ROW}|Jets and protons,0.0160,0.0280,0.0190|{PARTS}",
            "about the sum in quadrature",
        ),
        (f"{BASE}|of which JES,0.01,0.01,0.01", "no 1σ error of its own"),
        (f"{BASE.replace('syst', 'syst incl. theory')}|theory,0.01,0.01,0.01", 'includes "theory"'),
        (f"{BASE}|stat error,0.02,0.02,0.02", "by its heading, it includes"),
        ("value,1.2 ± 0.1e-3,1,1", "power of ten"),
        ("value,10.8 ± 0.2%,1,1", "could be the unit of the value"),
        ("value,172.5 (2019),1,1", "not a number"),
        (f"{VALUE_ROW}|year,2012,2022,2024", "no errors"),
    ],
)
def test_what_heading_and_numbers_leave_open_is_refused(load, rows, message):
    with pytest.raises(InputError, match=rf"table\.csv: .*{message}"):
        load(rows)


@pytest.mark.parametrize(
    ("rows", "header", "caption"),
    [
        (f"value [GeV],80.36,80.41,80.33|stat,{MEV.format('')}", "name,A,B,C", "Uncertainties are in MeV."),
        (f"{VALUE_ROW}|stat,{MEV.format('')}", "name,A,B,C", "# Values in GeV, errors in MeV"),
        (BASE, "name,A,B,C", "Systematic errors (%)"),
        (BASE.replace("stat", "stat [%]"), "name,A,B,C", "Branching fractions in %"),
        (BASE, "Uncertainty [%],A,B,C", ""),
    ],
)
def test_a_caption_that_puts_the_unit_in_doubt(load, rows, header, caption):
    with pytest.raises(InputError, match=r'as in "value \['):
        load(rows, header, caption)


def test_the_ways_out_of_a_refusal_work(load):
    assert load(f"{BASE}|mass error,0.01,0.02,0.01").sources[-1] == "mass error"
    assert load(f"{BASE}|Δm (separate),{TOTAL}").sources[-1] == "Δm (separate)"
    assert load(f"{BASE}|correlation uncertainty,0.003,0.005,0.001").sources[-1] == "correlation uncertainty"
    rows = f"{VALUE_ROW},80.365|{STAT_ROW},0.01|{SYST_ROW},0.012"
    with pytest.raises(InputError, match='"Weighted average" looks like the average'):
        load(rows, "name,A,B,C,Weighted average")
    with pytest.raises(InputError, match="looks like the average"):
        load(rows, "name,A,B,C,A+B+C")
    assert len(load(rows, "name,A,B,C,LEP combined").measurements) == 4
    assert_reads(load(rows, "name,A,B,C,# Weighted average"))


def test_what_describes_a_source_is_ignored(load):
    combination = load(f"{VALUE_ROW},|{STAT_ROW},[3]|{SYST_ROW},Table 2", "name,A,B,C,Reference")
    assert_reads(combination)


@pytest.mark.parametrize(
    "headings",
    ["syst stat value name", "value name stat syst", "index name value stat syst", "syst value stat lab"],
)
def test_the_names_need_not_come_first(tmp_path, headings):
    columns = {
        "value": VALUES,
        "stat": STAT,
        "syst": SYST,
        "JES": SYST,
        "index": range(3),
        "name": "ABC",
        "lab": "ABC",
    }
    rows = zip(
        *([heading.replace("index", ""), *columns[heading]] for heading in headings.split()), strict=True
    )
    (tmp_path / "table.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    combination = Combination.load(tmp_path / "table.csv")
    assert combination.measurements == ("A", "B", "C")
    assert_reads(combination)


def test_a_spreadsheets_sum_is_no_measurement(load):
    with pytest.raises(InputError, match='"Total" looks like the average or sum'):
        load(f"{VALUE_ROW},241.1|{STAT_ROW},0.066", "name,A,B,C,Total")


def test_unrelated_errors_are_seldom_taken_for_sums(load):
    names = ["stat", "JES", "method", "theory", "colour", "detector", "background", "PDF"]
    random, refused = np.random.default_rng(1), 0
    for _ in range(100):
        shifts = np.round(random.lognormal(-1.5, 0.7, (len(names), 3)), 2)
        rows = [",".join([name, *map(str, row)]) for name, row in zip(names, shifts, strict=True)]
        try:
            assert load("|".join([VALUE_ROW, *rows])).sources == tuple(names)
        except InputError:
            refused += 1
    assert refused <= 1


def test_damaged_tables_give_a_combination_or_our_error(tmp_path):
    outcomes = set()
    for seed, path in enumerate(sorted(TABLES.iterdir())):
        for content in mutants(path.read_text(encoding="utf-8"), seed, count=60):
            (tmp_path / "f.csv").write_bytes(content.encode() if isinstance(content, str) else content)
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                try:
                    outcomes.add(bool(Combination.load(tmp_path / "f.csv").sources))
                except InputError:
                    outcomes.add(False)
    assert outcomes == {True, False}


def test_average_says_what_it_read():
    table, ignored = TABLES / "year_column.csv", 'Ignored, as neither errors nor measurements: "year".'
    result_table = succeeds("average", table).stdout.split("\n\n")[0]
    assert result_table.endswith(f'Sources read: "stat", "syst".\n{ignored}')
    stored = answer("average", table, "--json", "--without", "CDF")
    assert ([source["name"] for source in stored["sources"]], stored["notes"]) == (
        ["stat", "syst"],
        [ignored],
    )
    assert Combination(json.loads(json.dumps(Combination.load(table).spec))).notes == (ignored,)


def test_many_digits_are_legible():
    average = Combination.load(TABLES / "many_digits.csv").average()
    assert "137.03599917779 ± 0.00000000843" in str(average)
    figure = plot.measurements(average)
    figure.draw_without_rendering()
    (axes,) = figure.axes
    assert axes.get_xlabel() == "value − 137.035999 [10⁻⁹]"
    labels = axes.get_xticklabels()
    for label in labels:
        assert 137.035999 + 1e-9 * float(label.get_text()) == pytest.approx(
            label.get_position()[0], abs=1e-12
        )
    boxes = [label.get_window_extent() for label in labels]
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))


@pytest.mark.parametrize("name", ["sample", "name", "group", "unit", "epsilon"])
def test_a_source_named_like_one_of_our_keys(tmp_path, name):
    (tmp_path / "settings.yaml").write_text(f"epsilon: {{{name}: 0.3}}")
    (tmp_path / "c.yaml").write_text(
        "measurements: [{name: A, value: 1}, {name: B, value: 2}]\ndesign: {label: [1, 1]}\n"
        f"sources: [{{name: stat, shifts: [1, 1]}}, {{name: {name}, shifts: [1, 1], correlation: 1}}]"
    )
    result = answer("average", tmp_path / "c.yaml", "--settings", tmp_path / "settings.yaml", "--json")
    assert result["sources"][1]["epsilons"] == {name: 0.3}
