"""The manual's `console` and `python` blocks, run as a reader would run them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT

DOCS = ROOT / "docs"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.M | re.S)


def steps(page):
    """Each command, and the output that the page shows for it."""
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")), re.M)


def shell(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=folder,
        env=os.environ | {"PATH": path, "COLUMNS": "100"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}"
    return done.stdout


def first_words(output):
    """Figures, and with them the verdict, can differ a little on another processor."""
    return [re.findall(r"\b[A-Za-z_]+\b", line)[:1] for line in output.split("\n")[:3]]


@pytest.mark.full
@pytest.mark.parametrize("page", ["guide.md", "own-data.md", "shipping.md", "trust.md"])
def test_a_guides_commands_print_what_it_shows(page, project):
    assert len(steps(page)) > 3
    for command, shown in steps(page):
        printed = shell(command, project.folder)
        assert not shown or first_words(printed) == first_words(shown), command
    if code := blocks(page, "python"):
        shell(f"python {project.write('page.py', ''.join(code))}", project.folder)


@pytest.mark.full
def test_the_python_guide_runs(project):
    project.write("page.py", "".join(blocks("python.md", "python")))
    assert "ensemble" in shell("nnexp splits -o people && python page.py", project.folder)
    assert (project.folder / "shipped" / "README.md").exists()


def test_every_link_leads_to_a_page_and_a_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
        return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}

    broken = [
        f"{page.name}: {path}#{anchor}"
        for page in [ROOT / "README.md", *DOCS.glob("*.md")]
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8"))
        if not (target := page.parent / (path or page.name)).exists()
        or (anchor and anchor not in anchors(target))
    ]
    assert not broken
