#!/usr/bin/env python3
"""Times scientific losses with their gradients, in turns with PyTorch."""

import math
import statistics
import sys

from measured_run import measured_run
from peers import python_of

JOBS = ["gaussian_process", "solve", "spectrum"]
ROUNDS, MOST_RATIO = 3, 1.5


def main() -> bool:
    commands = [["bazel-bin/bench/science"], [str(python_of("pytorch")), "-B", "bench/science_pytorch.py"]]
    holds = True
    for job in JOBS:
        rounds = [[measured_run(*command, job) for command in commands] for _ in range(ROUNDS)]
        ours, theirs = ([list(map(float, run.output.split())) for run in side] for side in zip(*rounds, strict=True))
        if not math.isclose(ours[0][0], theirs[0][0], rel_tol=1e-4):
            sys.exit(f"{job}: the loss is {ours[0][0]}, and PyTorch's {theirs[0][0]}")
        our_time, their_time = (statistics.median(seconds for _, seconds in side) for side in (ours, theirs))
        our_peak, their_peak = (run.megabytes for run in rounds[0])
        print(
            f"{job}: {our_time * 1e3:.2f} ms, {our_peak:.0f} MB;",
            f"PyTorch {their_time * 1e3:.2f} ms, {their_peak:.0f} MB",
        )
        holds &= our_time <= MOST_RATIO * their_time and our_peak < their_peak
    return holds


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
