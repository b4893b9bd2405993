"""The training workloads as data, and what their peers share. layers.cc builds the same models."""

import json
import math
import os
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Shape = tuple[int, ...]
RATES = {"adam": 1e-4, "momentum": 1e-3, "sgd": 1e-2}
MODULUS = 65521
THREADS = len(os.sched_getaffinity(0))


class Workload(NamedTuple):
    model: str
    optimizer: str
    parameters: list[Shape]
    inputs: list[tuple[Shape, int]]  # With the number of classes, or 0 for real numbers.
    loss_after_three_steps: float


def dense(*sizes: int) -> list[Shape]:
    return [shape for a, b in zip(sizes, sizes[1:], strict=False) for shape in ((a, b), (b,))]


CONVNET: list[Shape] = [(3, 3, 1, 32), (32,), (3, 3, 32, 64), (64,), *dense(7 * 7 * 64, 128, 10)]
BLOCK: list[Shape] = [(128,), (128,), *dense(128, 384), *dense(128, 128), (128,), (128,), *dense(128, 512, 128)]
WORKLOADS = {
    "linreg": Workload("linreg", "sgd", [(1,), (1,)], [((17,), 0), ((17,), 0)], 0.1812288),
    "mlp_small": Workload("mlp", "adam", dense(16, 64, 64, 4), [((32, 16), 0), ((32,), 4)], 1.432928),
    "infer": Workload("convnet", "", CONVNET, [((1, 28, 28, 1), 0), ((1,), 10)], 2.495372),
    "chain": Workload("chain", "sgd", [(1 << 22,)], [((1 << 22,), 0), ((1 << 22,), 0)], 1768529),
    "mlp": Workload("mlp", "adam", dense(784, 1024, 1024, 10), [((256, 784), 0), ((256,), 10)], 2.141250),
    "cnn": Workload("convnet", "momentum", CONVNET, [((64, 28, 28, 1), 0), ((64,), 10)], 2.336280),
    "lstm": Workload("lstm", "adam", [*dense(192, 512), *dense(128, 10)], [((32, 32, 64), 0), ((32,), 10)], 2.300886),
    "transformer": Workload(
        "transformer", "adam", [(1000, 128), *BLOCK, *BLOCK, *dense(128, 1000)], [((8, 64), 1000)] * 2, 7.109031
    ),
}


def values(workload: Workload) -> tuple[list[Any], list[Any]]:
    """The parameters and the inputs, as workload_values.h makes them."""

    def noise(shape: Shape, salt: int) -> Any:
        index = np.arange(math.prod(shape), dtype=np.int64).reshape(shape)
        return (index * index * 31 + index * 7919 + salt * 104729) % MODULUS

    def real(shape: Shape, salt: int, size: float) -> Any:
        return (noise(shape, salt).astype(np.float32) * np.float32(2 / MODULUS) - 1) * np.float32(size)

    parameters = [
        real(shape, i + 1, math.sqrt(3 / math.prod(shape[:-1])) if len(shape) > 1 else 0.1)
        for i, shape in enumerate(workload.parameters)
    ]
    inputs = [
        (noise(shape, i + 101) % classes).astype(np.int32) if classes else real(shape, i + 101, 1)
        for i, (shape, classes) in enumerate(workload.inputs)
    ]
    return parameters, inputs


def serve(run_steps: Callable[[int], object], current_loss: Callable[[], Any]) -> None:
    """Is a contender of peers.py. `run_steps` must wait for its work."""

    def timed(steps: int) -> float:
        start = time.perf_counter()
        run_steps(steps)
        return time.perf_counter() - start

    timed(3)
    loss, steps = float(current_loss()), 1
    for turn, _ in enumerate(sys.stdin):
        while turn == 0 and timed(steps) < 0.1:
            steps *= 2
        print(json.dumps({"loss": loss, "seconds": timed(steps) / steps}), flush=True)
