"""The manual's code compiles, its programs run, its list of ops is current and its links lead somewhere."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from sanitizer import IS_SANITIZED

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text()
PAGES = sorted(ROOT.glob("docs/*.md"))


def blocks(page, language):
    return re.findall(rf"^```{re.escape(language)}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def compile_cpp(source, *flags, cwd=None):
    [compiler] = Path(os.environ["CONDA_PREFIX"]).glob("bin/*-conda-linux-gnu-g++")
    command = [compiler, "-std=c++20", f"-I{ROOT}", f"-I{ROOT}/include", "-xc++", "-", *flags]
    done = subprocess.run(command, input=source, capture_output=True, text=True, cwd=cwd)
    assert done.returncode == 0, done.stderr


def test_every_block_of_code_compiles():
    source = '#include "test/docs/given.h"\n'
    for page in PAGES:
        for number, block in enumerate(blocks(page, "cpp") if page.name != "tutorial.md" else []):
            defines_a_function = re.match(r"\w+ \w+\([^{]*\) \{\n", block)
            code = f'\n#line 1 "{page.name}, block {number + 1}"\n' + re.sub("#include.*", "", block)
            code = code if defines_a_function else f"void run() {{{code}}}"
            source += f"namespace manual::block{len(source)} {{{code}}}\n"
    assert source.count("#line") > 25
    compile_cpp(source, "-fsyntax-only")


def test_blocks_marked_as_excerpts_are_in_the_sources():
    folders = ["engine/compiler", "engine/ops", "kernels", "test/ops"]
    sources = "".join(file.read_text() for name in folders for file in (ROOT / name).rglob("*.[ch]*"))
    sources = "".join(sources.split())
    lines = [line for page in PAGES for block in blocks(page, "c++") for line in block.splitlines() if "…" not in line]
    assert lines and [line for line in lines if "".join(line.split()) not in sources] == []


def test_the_tutorial_learns_the_circle(tmp_path):
    page, library = ROOT / "docs/tutorial.md", (ROOT / "bazel-bin/engine").resolve()
    if IS_SANITIZED:
        pytest.skip("a program needs the same sanitizer as the library")
    top = "\n".join(re.findall(r"^    (#include.*|using.*)", page.read_text(), re.MULTILINE))
    source = top + "\nint main() {" + "".join(blocks(page, "cpp")) + "}"
    link = [f"-L{library}", f"-Wl,-rpath,{library}", "-Wl,--allow-shlib-undefined", "-lengine"]
    compile_cpp(source, *link, cwd=tmp_path)
    printed = subprocess.check_output("".join(blocks(page, "sh")) + "./a.out", shell=True, cwd=tmp_path, text=True)
    assert [float(number) for number in re.findall(r"\d[\d.e-]*", printed)] == pytest.approx([0, 1, 1, 0], abs=0.05)


def test_the_list_of_ops_is_that_of_the_registry():
    listed = subprocess.check_output([ROOT / "bazel-bin/cli/engine", "ops"], text=True)
    assert blocks(ROOT / "docs/ops.md", "text") == [listed], "paste the output of `engine ops` into docs/ops.md"


def test_the_program_in_the_readme_fits_its_line(tmp_path):
    _, program = (ROOT / "examples/quick_start.cc").read_text().split("\n", 1)
    assert program in README
    printed = subprocess.check_output([ROOT / "bazel-bin/examples/quick_start"], cwd=tmp_path, text=True)
    assert [float(number) for number in printed.split("x +")] == pytest.approx([2, 1], abs=1e-4)


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES if f"(docs/{page.name})" not in README] == []


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """The names that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_link_names_a_file_and_one_heading():
    links = [
        (page.name, page.parent / (target or page.name), anchor)
        for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *PAGES]
        for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([^)]+))?\)", prose(page))
    ]
    assert any(anchor for _, _, anchor in links)
    assert [(page, file) for page, file, _ in links if not file.exists()] == []
    assert [(page, file, anchor) for page, file, anchor in links if anchor and anchors(file).count(anchor) != 1] == []
