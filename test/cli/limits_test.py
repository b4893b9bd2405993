"""Input past a limit is refused before it is allocated: the program runs under caps on its memory and its time."""

import os
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest
from sanitizer import IS_SANITIZED

ENGINE = Path(__file__).parents[2] / "bazel-bin/cli/engine"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cap():
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    if not IS_SANITIZED:  # A sanitizer reserves terabytes of addresses.
        resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))


def run(graph, *flags, status=1, **variables):
    if graph is not None:
        Path("graph").write_text(graph)
    command = [ENGINE, "run", "graph", "--threads=1", *flags]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, env=os.environ | variables)
    assert done.returncode == status, done.stderr
    return done.stderr


def constant(name, shape, values="[1]"):
    tensor = f"{{dtype: DT_INT32, tensor_shape: {shape}, int_val: {values}}}"
    return f"  - {{name: {name}, op: Const, attr: {{dtype: DT_INT32, value: {{tensor: {tensor}}}}}}}\n"


def fill(dims):
    inputs = constant("dims", [len(dims)], dims) + constant("one", [])
    return "node:\n" + inputs + "  - {name: y, op: Fill, input: [dims, one]}"


def calls(depth, each, entries=(0,)):
    """Functions of which every one calls the next `each` times. The graph calls those at the levels `entries`."""
    text = (
        "node:\n" + "".join(f"  - {{name: y{level}, op: f{level}}}\n" for level in entries) + "library:\n  function:\n"
    )
    for level in range(depth):
        body = ", ".join(f"{{name: n{i}, op: f{level + 1}}}" for i in range(each))
        text += f"    - {{signature: {{name: f{level}}}, node_def: [{body}]}}\n"
    return text


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        pytest.param(fill([1] * 17), "at most 16 dimensions", id="rank"),
        pytest.param(fill([1 << 20, 1 << 15]), "ENGINE_MAX_TENSOR_BYTES", id="tensor"),
        pytest.param(fill([1 << 30] * 3), "too many elements", id="overflow"),
        pytest.param(
            "node:\n" + "".join(constant(f"c{i}", [1 << 28]) for i in range(20)),
            "ENGINE_MAX_DECOMPRESSED_BYTES",
            id="constants",
        ),
        pytest.param(calls(60, each=2), "ENGINE_MAX_GRAPH_NODES", id="calls that multiply"),
        pytest.param(calls(500, each=1), "nested over 100 deep", id="deep calls"),
        pytest.param(
            calls(500, each=1, entries=range(450, -1, -50)), "nested over 100 deep", id="deep calls in stages"
        ),
        pytest.param("node: " + "[" * 100_000, "cannot read this as YAML", id="deep YAML"),
        pytest.param("node { experimental_type { " + "args { " * 100_000, "too deep", id="deep pbtxt"),
    ],
)
def test_a_small_file_cannot_ask_for_too_much(graph, message):
    assert message in run(graph, "--fetch=y=y.npy")


def test_a_graph_file_of_2_gib_is_not_read():
    with Path("graph").open("wb") as file:
        file.truncate(1 << 31)
    assert "less than 2 GiB" in run(None, "--fetch=y=y.npy")


@pytest.mark.skipif(IS_SANITIZED, reason="needs the cap on memory")
def test_running_out_of_memory_below_the_limits_is_an_error_that_names_the_node():
    assert "node 'y'" in run(fill([1 << 29]), "--fetch=y=y.npy")


def test_the_environment_moves_a_limit():
    run(fill([256]), "--fetch=y=y.npy", status=0, ENGINE_MAX_TENSOR_BYTES="1K", ENGINE_MAX_GRAPH_NODES="3")
    assert np.load("y.npy").tolist() == [1] * 256
    assert "1028 bytes, and the limit is 1024" in run(fill([257]), "--fetch=y=y.npy", ENGINE_MAX_TENSOR_BYTES="1K")
    assert "3 nodes, and the limit is 2" in run(fill([1]), "--fetch=y=y.npy", ENGINE_MAX_GRAPH_NODES="2")


@pytest.mark.parametrize("value", ["many", "0", "-1", "1.5G", "2T"])
def test_a_limit_that_is_not_a_size_is_named(value):
    assert f"ENGINE_MAX_GRAPH_NODES is '{value}'" in run(fill([1]), ENGINE_MAX_GRAPH_NODES=value)


def test_a_timeout_ends_an_endless_loop():
    graph = """node:
      - {name: go, op: Const, attr: {dtype: DT_BOOL, value: {tensor: {dtype: DT_BOOL, bool_val: [true]}}}}
      - {name: enter, op: Enter, input: [go], attr: {T: DT_BOOL, frame_name: loop}}
      - {name: merge, op: Merge, input: [enter, next], attr: {T: DT_BOOL, N: 2}}
      - {name: again, op: LoopCond, input: [merge]}
      - {name: switch, op: Switch, input: [merge, again], attr: {T: DT_BOOL}}
      - {name: next, op: NextIteration, input: ["switch:1"], attr: {T: DT_BOOL}}
      - {name: y, op: Exit, input: [switch], attr: {T: DT_BOOL}}
    """
    assert "did not end within its timeout of 0.05 s" in run(graph, "--print=y", "--timeout=0.05")
