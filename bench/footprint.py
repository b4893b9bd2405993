#!/usr/bin/env python3
"""The time to compile each workload's step, and its peak memory beside that of each peer's leanest mode."""

import os
import sys
from pathlib import Path

from measured_run import measured_run

SHARED = Path("../shared/bench")
PEERS = {"tensorflow": "session", "pytorch": "eager", "jax": "jit"}
# ../shared/bench/compare installs the peers here.
INSTALLED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "engine-bench"
MOST_MILLISECONDS = 100


def peer_megabytes(peer: str, workload: str) -> float:
    arguments = [workload, PEERS[peer], "cpu", str(len(os.sched_getaffinity(0)))]
    return measured_run(INSTALLED / peer / "bin/python", "-B", SHARED / f"peer_{peer}.py", *arguments).megabytes


def main() -> bool:
    if not SHARED.exists():
        print(f"not measured: {SHARED} is missing")
        return True
    peers = [peer for peer in PEERS if (INSTALLED / peer).exists()]
    print(f"{'':12}{'first step, ms':>16}{'peak, MB':>12}", *(f"{peer:>11}" for peer in peers))
    holds = True
    for graph in sorted(SHARED.glob("graphs/*.pb")):
        runs = [measured_run("bazel-bin/bench/first_step", graph) for _ in range(3)]
        milliseconds, ours = min(float(run.output) for run in runs), max(run.megabytes for run in runs)
        theirs = [peer_megabytes(peer, graph.stem) for peer in peers]
        print(f"{graph.stem:12}{milliseconds:16.1f}{ours:12.0f}", *(f"{peak:11.0f}" for peak in theirs), flush=True)
        holds &= milliseconds < MOST_MILLISECONDS and all(ours < peak for peak in theirs)
    return holds


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
