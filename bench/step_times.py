"""The time of one step: ours from a Google Benchmark program, and a peer's from the training workloads."""

import json
import subprocess
import sys
from typing import Any

import training
from peers import take_turns


def best_repetition(program: str) -> dict[str, Any]:
    report = subprocess.check_output([program, "--benchmark_format=json"], text=True)
    runs: list[dict[str, Any]] = [run for run in json.loads(report)["benchmarks"] if run["run_type"] == "iteration"]
    return min(runs, key=lambda run: run["real_time"])


def beats_peer(microseconds: float, workload: str, peer: str, least_ratio: float) -> bool:
    name, mode = peer.split(":")
    contender = training.peer(name, mode, workload)
    take_turns([contender], rounds=5)
    if contender.failure:
        sys.exit(contender.failure)
    theirs = min(contender.seconds()) * 1e6
    print(f"{peer}: {theirs:.1f} us, {theirs / microseconds:.2f} times ours (target: at least {least_ratio})")
    return theirs / microseconds >= least_ratio
