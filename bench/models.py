#!/usr/bin/env python3
"""Load time, batch-1 latency and peak memory of published models, beside TensorFlow's.

ENGINE_BENCH_MOBILENET gives the path of a SavedModel of MobileNetV2, and ENGINE_BENCH_KEYWORDS that of one of the
keyword spotters of ARM-software/ML-KWS-for-MCU that take 49 frames of 10 coefficients, such as DS_CNN_S.pb.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measured_run import measured_run
from peers import python_of

REPEATS = 3
FIGURES = ("load and first run, ms", "batch-1 latency, ms", "peak memory, MB")


class Model(NamedTuple):
    path: str
    input: str
    output: str
    shape: list[int]


def saved_model(path: str) -> Model:
    report = subprocess.check_output(["bazel-bin/cli/engine", "inspect", path], text=True)
    found = re.search(r"Signature serving_default:\n +input +(\S+) +float32 +\[(\S+)\].*\n +output +(\S+)", report)
    if not found:
        sys.exit(f"{path} needs a serving_default signature with one float32 input")
    return Model(path, found[1], found[3], [1, *map(int, found[2].split(",")[1:])])


def keyword_spotter(path: str) -> Model:
    return Model(path, "Mfcc:0", "labels_softmax:0", [1, 49, 10])


def measure(program: list[str], model: Model, example: Path, result: Path) -> list[float]:
    """Gives the best of a few runs for each of FIGURES."""
    runs = []
    for _ in range(REPEATS):
        run = measured_run(*program, *model[:3], example, result)
        runs.append([*map(float, run.output.split()), run.megabytes])
    return [min(figure) for figure in zip(*runs, strict=True)]


def compare(model: Model) -> bool:
    python = str(python_of("tensorflow"))
    with tempfile.TemporaryDirectory() as folder:
        example, our_result, their_result = (Path(folder) / f"{name}.npy" for name in ("in", "ours", "theirs"))
        np.save(example, np.random.default_rng(0).uniform(-1, 1, model.shape).astype(np.float32))
        ours = measure(["bazel-bin/bench/model_latency"], model, example, our_result)
        theirs = measure([python, "bench/model_latency_tensorflow.py"], model, example, their_result)
        np.testing.assert_allclose(np.load(our_result), np.load(their_result), rtol=1e-3, atol=1e-4)
    print(f"{model.path}, input {model.shape}\n{'':24}{'engine':>10}{'TensorFlow':>12}")
    for figure, our, their in zip(FIGURES, ours, theirs, strict=True):
        print(f"{figure:24}{our:10.3f}{their:12.3f}{'' if our < their else '  (target: lower)'}")
    return all(our < their for our, their in zip(ours, theirs, strict=True))


def main() -> int:
    lower = True
    for variable, describe in (("ENGINE_BENCH_MOBILENET", saved_model), ("ENGINE_BENCH_KEYWORDS", keyword_spotter)):
        if variable in os.environ:
            lower &= compare(describe(os.environ[variable]))
        else:
            print(f"not measured: set {variable} to the model's path; docs/performance.md says which model")
    return 0 if lower else 1


if __name__ == "__main__":
    sys.exit(main())
