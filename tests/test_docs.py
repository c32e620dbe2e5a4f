"""The manual's snippets run and print what it shows, and its links lead somewhere."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest
from command_line import succeeds
from manual import DOWNLOADS, PAGES, ROOT, figures, printed_by, snippets
from printed import agree


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page)], ids=name_of)
def test_snippets_run_and_print_what_the_page_shows(page, users_folder, request):
    if page.name in DOWNLOADS:
        published = request.getfixturevalue("shared_data") / DOWNLOADS[page.name]
        shutil.copytree(published, users_folder, dirs_exist_ok=True)
    namespace = {}
    for snippet in snippets(page):
        printed = printed_by(snippet, namespace)
        assert snippet["output"] is None or agree(snippet["output"], printed), printed
    for name in figures(page):
        assert (users_folder / name).read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles]


def test_each_function_that_the_manual_names_is_in_the_file_that_it_links():
    links = [
        (name, page.parent / path)
        for page in PAGES
        for name, path in re.findall(r"\[`([\w.]+)`\]\(([^)]*\.py)\)", page.read_text(encoding="utf-8"))
        if not name.endswith(".py")
    ]
    assert len(links) > 20
    for name, source in links:
        for part in name.split("."):
            assert re.search(rf"^ *(def|class) {part}\b", source.read_text(encoding="utf-8"), re.M), name


def test_the_readme_shows_what_its_first_command_prints():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    words = shlex.split(re.search(r"&& pyhf-gvm (.*?)  +#", readme)[1])
    assert f"```text\n{succeeds(words[0], ROOT / words[1], *words[2:]).stdout}```" in readme


def test_the_readmes_picture_can_be_drawn(tmp_path):
    subprocess.run(
        [sys.executable, ROOT / "examples/combination/outlier_figure.py", tmp_path / "a.png"], check=True
    )
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
