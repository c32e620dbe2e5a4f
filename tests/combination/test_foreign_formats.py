"""HEPData's, xFitter's and Convino's files, and several files at once."""

import json
import shutil

import numpy as np
import pytest
import yaml
from command_line import answer, refusal, succeeds
from mutations import mutants
from scipy.optimize import minimize

from pyhf_gvm import Combination, GVMError, InputError, plot
from pyhf_gvm.combination.formats.convino_files import read_measurement

COLUMNS = {"ee": ([10.0, 20.0], [1.0, 2.0]), "mumu": ([12.0, 19.0], [1.5, 1.0])}
EDGES = [(0, 1), (1, 2.5)]


def cell(value, stat):
    errors = [{"label": "stat", "symerror": stat}, {"label": "sys,lumi", "symerror": "5%"}]
    return {"value": value, "errors": [*errors, {"label": "sys", "asymerror": {"plus": 0.6, "minus": -0.4}}]}


HEPDATA = {
    "table.yaml": yaml.safe_dump(
        {
            "independent_variables": [
                {
                    "header": {"name": "pT", "units": "GeV"},
                    "values": [{"low": a, "high": b} for a, b in EDGES],
                }
            ],
            "dependent_variables": [
                {
                    "header": {"name": "SIG", "units": "pb"},
                    "qualifiers": [{"name": "RE", "value": name}],
                    "values": list(map(cell, *column, strict=True)),
                }
                for name, column in COLUMNS.items()
            ],
        }
    ),
    "table.json": json.dumps(
        {
            "headers": [{"name": "pT [GeV]", "colspan": 1}, {"name": "SIG [pb]", "colspan": 2}],
            "qualifiers": {"RE": [{"value": name, "colspan": 1} for name in COLUMNS]},
            "values": [
                {
                    "x": [{"low": str(a), "high": str(b)}],
                    "y": [cell(str(v[i]), str(e[i])) for v, e in COLUMNS.values()],
                }
                for i, (a, b) in enumerate(EDGES)
            ],
        }
    ),
    "table.csv": "#: name: Table 1\n#: description: Invented, at 13 TeV\n"
    + "".join(
        f"#: RE,,,{name}\npT [GeV],pT [GeV] LOW,pT [GeV] HIGH,SIG [pb],stat +,stat -,"
        '"sys,lumi +","sys,lumi -",sys +,sys -\n'
        + "".join(
            f"{(a + b) / 2},{a},{b},{v},{e},{-e},5%,-5%,0.6,-0.4\n"
            for (a, b), v, e in zip(EDGES, *column, strict=True)
        )
        + "\n"
        for name, column in COLUMNS.items()
    ),
}
XFITTER = """* An invented data set
&Data
  Name = '{name}'   ! a comment
  NData = 2, NColumn = 7
  ColumnType = 'Bin', 'Sigma', 5*'Error'
  ColumnName = 'pT', 'SIG', 'stat', 'uncor', 'uncor', 'lumi', 'total'
  Reaction = 'NC'
  Percent = 3*F, .true., F
&End
0.5  {0[0]} {1[0]} 0.3 0.4 5.0 9.
1.75 {0[1]} {1[1]} 0.3 4.D-1
     5.0 9.
"""
STEERING = """&InFiles
  NInputFiles = 2
  InputFileNames(1) = 'ee.dat'
  InputFileNames(2) = 'mumu.dat'
  InputFileNames(3) = 'unused.dat'
&End
&Systematics
  ListOfSources = 'lumi:N@eps=0.7'
&End
"""
CONVINO = {
    "config.txt": "Free text.\n[inputs]\nnFiles = 2\nfile0 = ee.txt\nfile1 = mumu.txt\n[end inputs]\n"
    "[observables]\nlow = ee0 + mumu0\nhigh = ee1 + mumu1\n[end observables]\n"
    "[correlations]\nlumi_ee = (1 & 0 : 1) lumi_mumu\n[end correlations]\n",
    **{
        f"{name}.txt": f"[not fitted]\n a_{name} b_{name} lumi_{name} stat\n"
        f"{name}0 (+0.6-0.4) 0 {0.05 * v[0]} {e[0]}\n{name}1 0 0.5 {0.05 * v[1]} {e[1]}\n[end not fitted]\n"
        f"[systematics]\nlumi_{name} = relative\n[end systematics]\n"
        f"[estimates]\nn_estimates = 2\nname_0 = {name}0\nvalue_0 = {v[0]};\nname_1 = {name}1\nvalue_1 = "
        f"{v[1]}\n[end estimates]\n"
        for name, (v, e) in COLUMNS.items()
    },
}
FILES = HEPDATA | CONVINO | {"steering": STEERING}
FILES |= {f"{name}.dat": XFITTER.format(*column, name=name) for name, column in COLUMNS.items()}
FILES |= {
    f"{name}.csv": f"name,{name}0,{name}1,correlation\nobservable,low,high,\nvalue,{v[0]},{v[1]},\n"
    f"stat,{e[0]},{e[1]},\nsys,0.5,0.5,\nlumi,5%,5%,1\n"
    for name, (v, e) in COLUMNS.items()
}
PICKED = {"columns": "*", "correlated": "*lumi"}
CALLS = [
    *(([name], PICKED) for name in HEPDATA),
    (["ee.dat", "mumu.dat"], {}),
    (["steering"], {}),
    (["config.txt"], {}),
    (["ee.csv", "mumu.csv"], {"correlated": "lumi"}),
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def blue_of(combination):
    return np.array(
        [(each.blue.value, each.blue.error) for each in combination.average().observables.values()]
    )


def by_numpy(luminosity, at=None):
    values, stat = np.hstack(list(COLUMNS.values()))
    design, shifts = np.tile(np.eye(2), (2, 1)), 0.05 * (values if at is None else np.tile(at, 2))
    weighted = np.linalg.solve(np.diag(stat**2 + 0.25) + luminosity * np.outer(shifts, shifts), design)
    covariance = np.linalg.inv(design.T @ weighted)
    return np.column_stack([covariance @ weighted.T @ values, np.diag(covariance) ** 0.5])


@pytest.mark.parametrize(("files", "options"), CALLS)
@pytest.mark.parametrize("saved", [lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_every_format_gives_numpys_average(folder, files, options, saved):
    for name, text in FILES.items():
        (folder / name).write_bytes(saved(text).encode())
    assert blue_of(Combination.load(*files, **options, shifts_at="measured")) == pytest.approx(by_numpy(1))
    if "table" not in files[0]:
        found = blue_of(Combination.load(*files, **options))
        assert found == pytest.approx(by_numpy(1, at=found[:, 0]), abs=1e-5)


def test_the_user_says_what_is_correlated():
    def load(**options):
        return blue_of(Combination.load("table.yaml", columns=[1, "*mumu*"], shifts_at="measured", **options))

    assert load(correlated=[]) == pytest.approx(by_numpy(np.eye(4)))
    within = by_numpy(np.kron(np.eye(2), np.ones((2, 2))))
    assert load(correlated_bins="sys,lumi") == pytest.approx(within)
    assert blue_of(
        Combination.load("ee.csv", "mumu.csv", correlated="none", shifts_at="measured")
    ) == pytest.approx(within)
    assert '2: "SIG (mumu)"' in refusal("average", "table.csv")
    assert "we do not guess" in refusal("average", "table.csv", "--column", "1")
    assert "we do not guess" in refusal("average", "ee.csv", "mumu.csv")
    assert '"lumy" matches no source' in refusal(
        "average", "table.csv", "--column", "1", "--correlated", "lumy"
    )
    assert "2 files are named" in refusal("average", "ee.dat", "./ee.dat")


def test_labels_match_whatever_their_case(folder):
    (folder / "table.csv").write_text(HEPDATA["table.csv"].replace("sys,lumi", "SYS, Lumi", 2))
    found = Combination.load("table.csv", columns="*", correlated="SYS, Lumi", shifts_at="measured")
    assert blue_of(found) == pytest.approx(by_numpy(1))


def test_a_total_is_not_counted_twice(folder):
    table = yaml.safe_load(HEPDATA["table.yaml"])
    for each in table["dependent_variables"][0]["values"]:
        total = np.sqrt(each["errors"][0]["symerror"] ** 2 + (0.05 * each["value"]) ** 2 + 0.25)
        each["errors"].append({"label": "total", "symerror": round(float(total), 1)})
    (folder / "table.yaml").write_text(yaml.safe_dump(table))
    assert Combination.load("table.yaml", **PICKED).sources == ("stat", "sys,lumi", "sys")
    with pytest.raises(InputError, match="named like a total"):
        Combination.load("table.yaml", **PICKED, ignore="stat")


def two_points(folder, columns, rows, keys="", steering=None):
    """Of one bin, at 100 and at 110."""
    count = columns.count(",") + 1
    (folder / "a.dat").write_text(
        f"&Data NData=2 NColumn={count + 2} ColumnType='Bin','Sigma',{count}*'Error' Percent={count}*F\n"
        f" {keys} ColumnName='x','xs',{columns} TheorExpr='a\n +b' &End\n1 100 {rows[0]}\n1 110 {rows[1]}\n"
    )
    (folder / "s.txt").write_text(f"&InFiles InputFileNames='a.dat' &End\n&Systematics {steering} &End")
    return blue_of(Combination.load("s.txt" if steering else "a.dat"))[0]


def gls_at(shifts):
    covariance = np.eye(2) + np.outer(shifts, shifts)
    weights = np.linalg.solve(covariance, np.ones(2))
    return weights @ [100, 110] / weights.sum(), weights.sum() ** -0.5


@pytest.mark.parametrize(
    ("column", "keys", "steering", "power", "factor"),
    [
        ("n:A", "", None, 0, 1),
        ("n:M", "", None, 1, 1),
        ("n:P", "", None, 0.5, 1),
        ("n:M", "ForceAdditive=T", None, 0, 1),
        ("n:M:D", "SystScales(2)=3", None, 1, 3),
        ("n:A", "", "ListOfSources='n:M'", 1, 1),
        ("n", "", "Chi2SettingsName='CorSysScale' Chi2Settings='Linear'", 1, 1),
        ("n", "", "ListOfSources='n' PriorScaleName='n' PriorScaleFactor=4.", 0, 0.5),
        ("n", "", "ScaleByNameName='n' ScaleByNameFactor=4.", 0, 1),
    ],
)
def test_xfitters_scalings(folder, column, keys, steering, power, factor):
    found = two_points(folder, f"'stat','{column}'", ["1 10", "1 11"], keys, steering)
    shifts = factor * np.array([10, 11]) * (found[0] / np.array([100, 110])) ** power
    assert found == pytest.approx(gls_at(shifts), abs=1e-3)


def test_xfitters_list_of_epsilons(folder):
    two_points(folder, "'stat','n','m'", ["1 2 3", "1 3 1"], "", "ListOfSources='m','n' Epsilon=0.4,0")
    assert [each.epsilons for each in Combination.load("s.txt").average().sources] == [{}, {}, {"m": 0.4}]


def test_xfitters_epsilon_is_read_and_the_translation_can_be_saved():
    assert answer("average", "steering", "--json")["sources"][2]["epsilons"] == {"lumi": 0.7}
    succeeds("convert", "steering", "--as-combination", "-o", "ours.json")
    assert (
        answer("interval", "ours.json")["pieces"]
        == answer("interval", "steering", "ee.dat", "mumu.dat")["pieces"]
    )
    assert "would overwrite" in refusal("convert", "steering", "-o", "ee.dat")


@pytest.mark.parametrize(
    ("given", "file", "old", "new", "message"),
    [
        ("steering", "steering", ":N", ":O", '":O" is not supported'),
        ("steering", "steering", "lumi:", "lumy:", 'no source "lumy"'),
        ("steering", "steering", "NInputFiles = 2", "CorrFileNames = 'a'", "CorrFileNames is not supported"),
        ("ee.dat", "ee.dat", "NData = 2", "NData = 3", "NData is 3, but there are 2 points"),
        ("ee.dat", "ee.dat", "NData = 2", "Scales = 2, NData = 2", '"scales" of &Data is not supported'),
        ("ee.dat", "ee.dat", "5*'Error'", "999999*'Error'", "the limit"),
        ("ee.dat", "ee.dat", "3*F, ", "", "Percent has 2 entries for 5"),
        ("ee.dat", "ee.dat", "0.4 5.0 9.", "0.4 5.0", "line 11: a point must have 7"),
        ("ee.dat", "ee.dat", "&End", "", "lost &End|no &End"),
        ("config.txt", "ee.txt", "= relative", "= lognormal", "lognormal, which is not supported"),
        ("config.txt", "ee.txt", "b_ee", "b_mumu", '2 systematics are named "b_mumu"'),
        ("config.txt", "config.txt", " + mumu1", "", 'estimate "mumu1"'),
        ("config.txt", "config.txt", "(1 &", "(1.2 &", "cannot be 1.2"),
        (
            "config.txt",
            "config.txt",
            "Free",
            "[global]\nnormalisedInput = true\n[end global]\n",
            "normalisedInput is not",
        ),
        ("ee.txt", "ee.txt", "", "", "Give the configuration"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(folder, given, file, old, new, message):
    (folder / file).write_text(FILES[file].replace(old, new, 1))
    with pytest.raises(InputError, match=f"^{given}: .*({message})"):
        Combination.load(given)


@pytest.mark.parametrize(
    ("damaged", "call"),
    [
        *((name, number) for number, name in enumerate(HEPDATA)),
        ("ee.dat", 3),
        ("steering", 4),
        ("config.txt", 5),
        ("ee.txt", 5),
        ("ee.csv", 6),
    ],
)
@pytest.mark.filterwarnings("error")
def test_damaged_files_give_a_result_or_a_message(folder, damaged, call):
    files, options = CALLS[call]
    refused = 0
    for content in mutants(FILES[damaged], seed=call, count=200):
        (folder / damaged).write_bytes(content)
        try:
            assert np.isfinite(blue_of(Combination.load(*files, **options))).all()
        except GVMError:
            refused += 1
    assert 20 < refused < 200


def test_the_plot_suits_the_observables(folder):
    def axes(*files, **options):
        figure = plot.measurements(Combination.load(*files, **options).with_epsilon({"*lumi": 0.3}).average())
        figure.draw_without_rendering()
        return figure.axes

    upper, lower = axes("table.yaml", **PICKED)
    assert (upper.get_ylabel(), lower.get_ylabel(), lower.get_xlabel()) == (
        "SIG [pb]",
        "ratio to average",
        "pT [GeV]",
    )
    for name in ("ee.csv", "mumu.csv"):
        (folder / name).write_text(FILES[name].replace("0,", " low,", 1).replace("1,", " high,", 1))
    (plane,) = axes("ee.csv", "mumu.csv", correlated="lumi")
    (ellipse,) = (line for line in plane.lines if line.get_label() == "ee")
    assert (plane.get_xlabel(), plane.get_ylabel()) == ("low", "high")
    assert np.ptp(ellipse.get_xydata(), axis=0) / 2 == pytest.approx(np.sqrt([1.5, 5.25]), rel=0.03)


@pytest.mark.parametrize(
    ("pattern", "options", "expected", "chi_square"),
    [
        ("xfitter/*.dat", ["--shifts-at", "measured"], (129.173, 2.481), (15.946, 9)),
        ("xfitter/*.dat", [], (129.532, 2.476), (15.094, 9)),
        ("hepdata/lhcb_*", ["--correlated", "sys,lumi"], (13.126, 0.934), (21.02, 17)),
    ],
)
def test_published_files(shared_data, pattern, options, expected, chi_square):
    result = answer("average", *sorted((shared_data / "foreign").glob(pattern)), *options, "--json")
    first, test = next(iter(result["observables"].values()))["blue"], result["goodness_of_fit"]
    assert (first["value"], first["error"]) == pytest.approx(expected, abs=5e-4)
    assert (test["statistic"], test["ndof"]) == pytest.approx(chi_square, abs=5e-3)


def test_two_of_six_columns_with_percentages(shared_data):
    file = shared_data / "foreign" / "hepdata" / "atlas_z_pt_8tev.yaml"
    found = blue_of(Combination.load(file, columns="* channel Born", correlated_bins="sys,Correlated"))
    published = yaml.safe_load(file.read_text())["dependent_variables"][5]["values"]
    assert (np.abs(found[:, 0] - [each["value"] for each in published]) < found[:, 1]).all()


def test_convinos_example_matches_its_own_result(shared_data):
    found = blue_of(Combination.load(shared_data / "foreign" / "convino" / "exampleconfig.txt"))
    assert found == pytest.approx(np.array([[798.49, 7.55], [305.95, 5.51]]), abs=5e-3)
    assert (np.abs(found[:, 0] - [798.691, 306.102]) < 0.05 * found[:, 1]).all()


def test_convinos_normalised_example_differs_only_by_its_pearson_errors(shared_data, folder):
    shutil.copytree(shared_data / "foreign" / "convino", folder / "convino")
    parts = [read_measurement(folder / "convino" / f"differential_measurement{i}.txt", print) for i in (1, 2)]
    prior = np.eye(6) + 0.1 * np.isin(np.arange(36), [4, 24]).reshape(6, 6)

    def fractions(power):
        def chi_square(x):
            total = x[4:] @ np.linalg.solve(prior, x[4:])
            for part, pulls in zip(parts, (x[4:7], x[7:]), strict=True):
                predicted = x[:4] - part.shifts @ pulls
                residuals = (part.values - predicted) * (part.values / predicted) ** power
                total += residuals @ np.linalg.solve(part.statistical, residuals)
            return total

        best = minimize(chi_square, np.r_[parts[0].values, np.zeros(6)]).x[:4]
        return best / best.sum()

    assert fractions(0.5) == pytest.approx([0.259874, 0.476778, 0.174703, 0.0886456], abs=1e-5)
    derived = Combination.load("convino/differential_example.txt").average().derived
    assert [each.value for each in derived.values()] == pytest.approx(fractions(0), abs=1e-6)
