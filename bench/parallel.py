#!/usr/bin/env python3
"""Measures the efficiency of two one-thread ranks on the cnn workload, each with a whole batch."""

import statistics
import subprocess
import sys

ROUNDS = 5


def step_seconds(ranks: int, mode: str) -> float:
    """That of the slowest process."""
    command = ["./dev", "exec", "mpirun", "--bind-to", "hwthread", "--map-by", "hwthread", "-n", str(ranks)]
    return max(map(float, subprocess.check_output([*command, "bazel-bin/bench/parallel_step", mode]).split()))


def main() -> bool:
    # In turn, so that a change in the machine's speed touches all three.
    rounds = [(step_seconds(1, "alone"), step_seconds(2, "alone"), step_seconds(2, "together")) for _ in range(ROUNDS)]
    names = ("one process", "two processes that do not communicate", "two ranks")
    for name, times in zip(names, zip(*rounds, strict=True), strict=True):
        print(f"{name}: {statistics.median(times) * 1e3:.2f} ms a step")
    efficiencies = sorted(one / together for one, _, together in rounds)
    efficiency = statistics.median(efficiencies)
    print(f"efficiency: {efficiency:.0%}, from {efficiencies[0]:.0%} to {efficiencies[-1]:.0%} (target: 85%)")
    print(f"against the two processes: {statistics.median(two / together for _, two, together in rounds):.0%}")
    return efficiency >= 0.85


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
