#!/usr/bin/env python3
"""Runs TensorStream's sample graphs, as they are and converted to each of our formats."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

WEIGHT, BIAS = 0.24959365, 0.80146617
X, Y = np.array([1, 2, -3], np.float32), np.array([2, 1, 0], np.float32)
ERRORS = WEIGHT * X + BIAS - Y
TABLE = np.array([[1.0, 1.1, 2.2, 3.3], [1.1, 2.2, 3.3, 4.0]])
CONSTANTS = {"mul": 2 * TABLE, "sum": TABLE.sum(0), "Const_3": np.arange(1, 5), "Const_5": np.array(list("hello"))}
# For each file: its feeds, further options, and the right values.
CASES = {
    "lg_model_freezed.yaml": (
        {"X": X, "Y": Y},
        [],
        {
            "add": WEIGHT * X + BIAS,
            "div": (ERRORS**2).sum() / 34,
            "gradient_wrt_variable_v2/mul_grad/reshape_1": 2 * (ERRORS * X).sum() / 34,
        },
    ),
    "test.yaml": ({}, ["--init", "assign"], {**CONSTANTS, "add": 2 * TABLE + 1}),
    "ts_test_graph_simple.yaml": ({}, [], CONSTANTS),
}


def fault_of(engine: Path, graph: Path, suffix: str, scratch: Path) -> str | None:
    feeds, options, expected = CASES[graph.name]
    model = scratch / f"graph{suffix}" if suffix else graph
    run = [str(engine), "run", str(model), *options]
    for name, value in feeds.items():
        np.save(scratch / f"{name}.npy", value)
        run += ["--feed", f"{name}={scratch / name}.npy"]
    for i, name in enumerate(expected):
        run += ["--fetch", f"{name}={scratch}/{i}.npy"]
    for command in [[str(engine), "convert", str(graph), str(model)], run] if suffix else [run]:
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            return done.stderr.strip()
    for i, (name, right) in enumerate(expected.items()):
        got, want = np.load(scratch / f"{i}.npy"), np.asarray(right)
        is_text = want.dtype.kind == "U"
        if got.shape != want.shape or not ((got.astype(str) == want).all() if is_text else np.allclose(got, want)):
            return f"{name} is {got}, not {want}"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", type=Path, help="the engine program")
    parser.add_argument("folder", type=Path, help="the folder of the graphs")
    options = parser.parse_args()
    passed = failed = 0
    for name in CASES:
        for suffix in ("", ".pb", ".pbtxt", ".yaml"):
            with tempfile.TemporaryDirectory() as scratch:
                fault = fault_of(options.engine, options.folder / name, suffix, Path(scratch))
            if fault:
                print(f"FAIL {name} {suffix}: {fault}")
            passed, failed = passed + (not fault), failed + bool(fault)
    print(f"tensor_stream: {passed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
