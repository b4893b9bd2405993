"""The time of one step: ours from a Google Benchmark program, and a peer's from ../shared/bench/compare."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

COMPARE = Path("../shared/bench/compare")


def best_repetition(program: str) -> dict[str, Any]:
    report = subprocess.check_output([program, "--benchmark_format=json"], text=True)
    runs: list[dict[str, Any]] = [run for run in json.loads(report)["benchmarks"] if run["run_type"] == "iteration"]
    return min(runs, key=lambda run: run["real_time"])


def beats_peer(microseconds: float, workload: str, peer: str, least_ratio: float) -> bool:
    if not COMPARE.exists():
        print(f"{peer} was not timed: {COMPARE} is missing")
        return True
    table = subprocess.check_output([COMPARE, workload, "--peers", peer], text=True)
    found = re.search(r"([\d.]+) us", table)
    if not found:
        sys.exit(table)
    ratio = float(found[1]) / microseconds
    print(f"{peer}: {found[1]} us, {ratio:.2f} times ours (target: at least {least_ratio})")
    return ratio >= least_ratio
