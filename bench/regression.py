#!/usr/bin/env python3
"""Times the regression's training step beside TensorFlow's, and shows how a fit scales with its rows."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from measured_run import measured_run
from step_times import beats_peer, best_repetition

SLOPE = 0.25163


def time_step() -> bool:
    best = best_repetition("bazel-bin/bench/regression_step")
    if abs(best["slope"] - SLOPE) > 1e-3:
        sys.exit(f"the timed steps did not train: the slope is {best['slope']}")
    print(f"training step with feeds, {best['label']}: {best['real_time']:.3f} us")
    return beats_peer(best["real_time"], "linreg", "tensorflow:session", least_ratio=25)


def fit(data: Path) -> tuple[float, float]:
    """Gives the seconds and the peak megabytes of one whole run."""
    return measured_run("bazel-bin/examples/linear_regression", "--data", data, "--logdir", data.parent / "logs")[:2]


def time_scaling() -> bool:
    random = np.random.default_rng(0)
    costs = []
    with tempfile.TemporaryDirectory() as folder:
        for rows in (100_000, 1_000_000):
            features = random.normal(size=(rows, 10))
            table = np.column_stack([features, features @ np.arange(1, 11) + random.normal(size=rows)])
            data = Path(folder) / f"{rows}.csv"
            np.savetxt(data, table, fmt="%.6f", delimiter=",", header=",".join("abcdefghijy"), comments="")
            costs.append(min(fit(data) for _ in range(5)))
            print(f"fit of {rows:,} rows by 10 columns: {costs[-1][0]:.2f} s, {costs[-1][1]:.0f} MB")
    slower, larger = (costs[1][figure] / costs[0][figure] for figure in (0, 1))
    print(f"ten times the rows: {slower:.1f} times the time, {larger:.1f} times the memory (target: at most 12)")
    return max(slower, larger) <= 12


if __name__ == "__main__":
    sys.exit(0 if all([time_step(), time_scaling()]) else 1)
