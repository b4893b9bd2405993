"""The README's program is one that runs, and the manual's links lead somewhere."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text()
PAGES = sorted(ROOT.glob("docs/*.md"))


def test_the_program_in_the_readme_fits_its_line(tmp_path):
    _, program = (ROOT / "examples/quick_start.cc").read_text().split("\n", 1)
    assert program in README
    printed = subprocess.check_output([ROOT / "bazel-bin/examples/quick_start"], cwd=tmp_path, text=True)
    assert [float(number) for number in printed.split("x +")] == pytest.approx([2, 1], abs=1e-4)


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES if f"(docs/{page.name})" not in README] == []


def test_every_link_names_a_file():
    links = [
        page.parent / target
        for page in [ROOT / "README.md", *PAGES]
        for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text())
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
