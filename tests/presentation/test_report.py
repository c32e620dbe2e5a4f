from html.parser import HTMLParser

import pytest
from command_line import (
    AWKWARD_NAMES,
    BACKGROUND,
    answer,
    awkward_combination,
    awkward_workspace,
    saved,
    succeeds,
)

from pyhf_gvm.errors import FitError

pytest.importorskip("matplotlib")


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for key, value in attrs if key in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def checked(page, figures):
    parsed = Parsed(page)
    assert not parsed.tags & {"i", "u", "script", "link"}
    assert [link[:19] for link in parsed.links] == ["data:image/svg+xml;"] * figures
    assert set(AWKWARD_NAMES) <= set(parsed.texts)
    assert "Not computed" not in page
    return " ".join(parsed.texts)


def test_a_workspace_report_compares_with_and_without_epsilon(tmp_path):
    file = saved(tmp_path / "<i>.json", awkward_workspace())
    epsilon = ("--epsilon", "bkg_theory=0.4")
    text = checked(succeeds("report", file, *epsilon).stdout, figures=9)
    for options in ((), epsilon):
        assert f"{answer('cls', file, *options)['CLs_obs']:.4g}" in text
    width = answer("fit", file, *epsilon)["terms"][0]["unbiased_scale"] ** 0.5
    assert f" {width:.2f} " in text
    assert "shrinks" not in text
    assert answer("cls", file)["provenance"]["inputs"][0]["sha256"] in text


def test_a_combination_report_gives_blue_beside_the_new_average(tmp_path):
    file, page = saved(tmp_path / "c.json", awkward_combination()), tmp_path / "report.html"
    succeeds("report", file, "-o", page)
    text = checked(page.read_text(encoding="utf-8"), figures=4)
    # Equal errors: the plain mean, with variance (0.8² + 1) / 6 + 0.5².
    assert f"= {10 + 55 / 24:.3f} ± {(1.64 / 6 + 0.25) ** 0.5:.3f}" in text
    assert "With errors on errors" in text
    assert "<b>$_$ in _y (×2." in text


def test_a_section_that_fails_says_why():
    from pyhf_gvm.presentation.report.page import Page

    page = Page("title")
    with page.section("Limits"):
        raise FitError("no <i>limit")
    assert "Not computed: no <i>limit" in Parsed(page.html()).texts


def test_the_report_opens_with_what_epsilon_does_to_an_observation(shared_data):
    file = shared_data / "workspaces" / "atlas_ttz_3l.json"
    for options in ((), ("--epsilon", "tZ_XS=0.3")):
        text = " ".join(Parsed(succeeds("report", file, *options).stdout).texts)
        opening = text[text.index("Errors as quoted") :][:400]
        assert "tZ_XS" in opening
        assert "from 7.05σ to 3.88σ" in opening
        assert "Upper limit" not in text
        assert "ndof" not in text


def test_a_background_only_workspace_has_a_report():
    text = " ".join(Parsed(succeeds("report", BACKGROUND, "--mask", "SR").stdout).texts)
    assert "Post-fit yields in SR" in text
    assert "Not computed" not in text
