#!/usr/bin/env python3
"""The time to load, differentiate, compile and run deep and wide graphs of 25,000 and 100,000 nodes."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

NODES = 100_000
# Four times the nodes take 4 times as long if the cost is linear, but for the processor's caches, and 16 if quadratic.
MOST_GROWTH = 7
# Recursion along the graph would overflow a stack of this many KiB.
STACK = 256
FLOAT = 'attr { key: "dtype" value { type: DT_FLOAT } }'
ONE_BY_ONE = "{ dim { size: 1 } dim { size: 1 } }"


def node(name: str, op: str, *inputs: str, attrs: str = "") -> str:
    return f'node {{ name: "{name}" op: "{op}" input: {list(inputs)} {attrs} }}\n'


def layers(count: int, deep: bool) -> Iterator[str]:
    yield node("x", "Placeholder", attrs=f'{FLOAT} attr {{ key: "shape" value {{ shape {ONE_BY_ONE} }} }}')
    outputs = ["x"]
    for i in range(count):
        weight = f"tensor {{ dtype: DT_FLOAT tensor_shape {ONE_BY_ONE} float_val: {1 / (i + 2)} }}"
        source = outputs[-1] if deep else "x"
        yield node(f"w{i}", "Const", attrs=f'{FLOAT} attr {{ key: "value" value {{ {weight} }} }}')
        yield node(f"product{i}", "MatMul", source, f"w{i}")
        yield node(f"tanh{i}", "Tanh", f"product{i}")
        yield node(f"sum{i}", "AddV2", f"tanh{i}", source)
        outputs.append(f"sum{i}")
    yield node("y", "AddN", *(outputs[-1:] if deep else outputs))


def seconds(nodes: int, deep: bool) -> float:
    engine = Path("bazel-bin/cli/engine").resolve()
    command = f'ulimit -s {STACK} && "$0" run graph.pbtxt --feed x=x.npy --fetch y=y.npy --loss y --grad x=slope.npy'
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "graph.pbtxt").write_text("".join(layers(nodes // 4, deep)))
        np.save(Path(folder, "x.npy"), np.float32(0.5).reshape(1, 1))
        start = time.perf_counter()
        subprocess.run(["bash", "-c", command, engine], cwd=folder, check=True)
        return time.perf_counter() - start


def main() -> int:
    is_linear = True
    for name, deep in (("deep", True), ("wide", False)):
        small, large = seconds(NODES // 4, deep), seconds(NODES, deep)
        print(f"{name}: {small:.2f} s for {NODES // 4} nodes, {large:.2f} s for {NODES}, {large / small:.1f} times")
        is_linear &= large / small < MOST_GROWTH
    return 0 if is_linear else 1


if __name__ == "__main__":
    sys.exit(main())
