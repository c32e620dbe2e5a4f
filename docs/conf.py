"""How Sphinx builds the manual. docs/contributing.md has the command."""

import re
from importlib.metadata import version as installed_version

project = "pyhf-gvm"
release = installed_version(project)

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_click", "sphinx_copybutton"]
myst_heading_anchors = 3
smartquotes = False  # They would turn the two hyphens of an option into a dash.

default_role = "code"
autodoc_default_options = {"members": True}
autodoc_member_order = "groupwise"
autodoc_typehints = "none"  # The docstrings give each type in words.
napoleon_use_ivar = True
napoleon_use_rtype = False
maximum_signature_line_length = 100
toc_object_entries_show_parents = "hide"
add_module_names = False

html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = False
copybutton_selector = "div:not(.highlight-output) > div.highlight > pre"


def add_navigation(app, page, source):
    """Make the side bar from the pages' own links, so that they need no directives as plain files."""
    if page == "index":
        for section in source[0].split("\n## ")[1:]:
            listed = re.findall(r"^- \[[^]]*\]\(([^)]*)\.md\)", section, re.MULTILINE)
            source[0] += _toctree(listed, caption=section.partition("\n")[0])
    elif page in ("api", "cli"):
        source[0] += _toctree(re.findall(r"\]\((reference/\w+)\.md\)", source[0]))


def _toctree(pages, caption=None):
    options = [":hidden:", f":caption: {caption}"] if caption else [":hidden:"]
    return "\n".join(["", "```{toctree}", *options, "", *pages, "```", ""])


def setup(app):
    app.connect("source-read", add_navigation)
