"""The compiler warns about mistakes that would otherwise run silently, and not about the right forms."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PARAMETERS = "Variable v, Value a, Value b, data::Iterator iterator, data::Dataset dataset, Callable step"

WRONG = {
    "assign(v, 1);": "does nothing until it is run",
    "assign_add(v, 1);": "does nothing until it is run",
    "global_variables_initializer();": "does nothing until it is run",
    "assert_equal(a, b);": "does nothing until it is run",
    "if (a == b) return;": "this compares handles",
    "if (a != b) return;": "this compares handles",
    "if (v == a) return;": "this compares handles",
    "for (auto& t : *iterator.next()) t.size();": "loops over a temporary",
    "for (const Tensor& t : iterator.next().value()) t.size();": "loops over a temporary",
    "for (auto t : *dataset.iterator().next()) t.size();": "loops over a temporary",
}

RIGHT = [
    "Session().run(assign(v, 1));",
    "(void)assign(v, 1);",
    "if (a.same_as(b)) return;",
    "step.run(*iterator.next());",
    "step(*iterator.next());",
    "step(iterator.next().value());",
    "const data::Tensors element = *iterator.next(); for (auto& t : element) t.size();",
    "const data::Tensors& element = *iterator.next(); for (auto& t : element) t.size();",
    "auto element = *iterator.next(); for (auto& t : element) t = t.clone(); step(element);",
    "auto element = *iterator.next(); element = data::Tensors(1); element[0] = element.at(0);",
    "while (auto element = iterator.next()) for (auto& t : *element) t.size();",
    "while (const auto element = iterator.next()) step(element->at(0), element.value()[1]);",
    "auto element = iterator.next(); element->clear(); element = std::nullopt; element = data::Tensors();",
    "std::optional<data::Tensors> element = iterator.next(); element = iterator.next();",
    "if (iterator.next() == std::nullopt || !iterator.next().has_value()) return;",
    "for (float x : iterator.next()->at(0).values<float>()) step(x);",
    "for (const data::Tensors& element : dataset) step(element);",
]


@pytest.fixture(scope="module")
def diagnostics():
    """What the compiler says of each snippet. No warning is turned on, so every user sees these."""
    snippets = [*WRONG, *RIGHT]
    source = "#include <engine/engine.h>\nusing namespace engine;\n#line 1\n"
    source += "".join(f"void snippet{i}({PARAMETERS}) {{ {code} }}\n" for i, code in enumerate(snippets))
    [compiler] = Path(os.environ["CONDA_PREFIX"]).glob("bin/*-conda-linux-gnu-g++")
    command = [compiler, "-std=c++20", f"-I{ROOT}/include", "-fsyntax-only", "-xc++", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    said = dict.fromkeys(snippets, "")
    for file, line, message in re.findall(r"^(.*?):(\d+):\d+: warning: (.*)", done.stderr, re.MULTILINE):
        assert file == "<stdin>", done.stderr
        said[snippets[int(line) - 1]] += message
    return said


@pytest.mark.parametrize("snippet", WRONG)
def test_a_mistake_draws_a_warning_that_explains_it(diagnostics, snippet):
    assert WRONG[snippet] in diagnostics[snippet]


def test_the_right_forms_draw_none(diagnostics):
    assert [snippet for snippet in RIGHT if diagnostics[snippet]] == []
