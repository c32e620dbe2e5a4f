"""Runs the snippets of the manual.

A python or bash block is run. An output block right after it holds what it prints. To write those blocks
and the tutorials' figures afresh, after a change that is meant to alter them:

    python tests/manual.py [PAGE ...]
"""

import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
DOWNLOADS = {"search.md": "patchset_3l_erjr"}
"""The folder of published inputs that a page tells its reader to download."""
SNIPPET = re.compile(
    r"^```(?P<language>python|bash)\n(?P<code>.*?)^```\n(?:\n```output\n(?P<output>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)


def snippets(page):
    return list(SNIPPET.finditer(page.read_text(encoding="utf-8")))


def printed_by(snippet, namespace):
    """It runs in the working folder. The Python snippets of one page share their `namespace`."""
    if snippet["language"] == "python":
        with redirect_stdout(io.StringIO()) as output:
            exec(snippet["code"], namespace)
        return output.getvalue()
    # The package is installed already, and the tests are running.
    code = re.sub(r"^pip install \S+ && (pytest.*)?", "", snippet["code"], flags=re.MULTILINE)
    done = subprocess.run(["bash", "-euo", "pipefail", "-c", code], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, f"{code}\n{done.stderr}"
    return done.stdout


def figures(page):
    """The pictures that the page shows, and that its snippets draw."""
    shown = re.findall(r"!\[[^]]*\]\(([^)]*)\)", page.read_text(encoding="utf-8"))
    return [name for name in shown if any(name in snippet["code"] for snippet in snippets(page))]


def _refreshed(snippet, namespace):
    printed = printed_by(snippet, namespace)
    if snippet["output"] is None:
        return snippet[0]
    return f"{snippet.string[snippet.start() : snippet.start('output')]}{printed}```\n"


def refresh(page, published):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "examples", Path(folder, "examples"))
        if page.name in DOWNLOADS:
            shutil.copytree(published / DOWNLOADS[page.name], folder, dirs_exist_ok=True)
        os.chdir(folder)
        namespace = {}
        text = SNIPPET.sub(lambda snippet: _refreshed(snippet, namespace), page.read_text(encoding="utf-8"))
        page.write_text(text, encoding="utf-8")
        for name in figures(page):
            shutil.copy(name, page.parent)
        os.chdir(ROOT)


if __name__ == "__main__":
    published = Path(os.environ.get("PYHF_GVM_DATA", ROOT.parent / "shared" / "data")).resolve()
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        refresh(page, published)
