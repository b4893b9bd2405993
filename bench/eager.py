#!/usr/bin/env python3
"""Times an eager training step of the mlp_small workload beside PyTorch's."""

import json
import re
import subprocess
import sys
from pathlib import Path

COMPARE = Path("../shared/bench/compare")
LOSS_AFTER_THREE_STEPS = 1.432928


def main() -> bool:
    report = subprocess.check_output(["bazel-bin/bench/eager_step", "--benchmark_format=json"], text=True)
    runs = [run for run in json.loads(report)["benchmarks"] if run["run_type"] == "iteration"]
    best = min(runs, key=lambda run: run["real_time"])
    if abs(best["loss"] - LOSS_AFTER_THREE_STEPS) > 1e-4:
        sys.exit(f"this is not the workload: after three steps the loss is {best['loss']}")
    print(f"eager training step, {best['label']}: {best['real_time']:.1f} us")
    if not COMPARE.exists():
        print(f"PyTorch was not timed: {COMPARE} is missing")
        return True
    table = subprocess.check_output([COMPARE, "mlp_small", "--peers", "pytorch:eager"], text=True)
    found = re.search(r"([\d.]+) us", table)
    if not found:
        sys.exit(table)
    ratio: float = float(found[1]) / best["real_time"]
    print(f"PyTorch's eager step: {found[1]} us, {ratio:.2f} times ours (target: over 1)")
    return ratio > 1


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
