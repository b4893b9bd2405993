#!/usr/bin/env python3
"""Times writing and reading scalars, beside TensorFlow, PyTorch and TensorBoard."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from peers import python_of

TENSORFLOW, PYTORCH = python_of("tensorflow"), python_of("pytorch")
COUNT, PEER_COUNT, TRIES = 1_000_000, 100_000, 5


def write(folder: Path, count: int, tags: int) -> float:
    return float(subprocess.check_output(["bazel-bin/bench/log_scalars", str(folder), str(count), str(tags)])) / count


def read(folder: Path, *options: str) -> float:
    """The whole process is timed."""
    start = time.perf_counter()
    subprocess.run(["bazel-bin/cli/engine", "logs", str(folder), *options], stdout=subprocess.DEVNULL, check=True)
    return (time.perf_counter() - start) / COUNT


def time_peers(peers: list[tuple[str, Path, str, Path, int]]) -> float | None:
    """Gives the fastest one's seconds per event."""
    times = []
    for label, python, name, folder, count in peers:
        command = [str(python), "-B", "bench/logs_peers.py", name, str(folder), str(count)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            print(f"  {label}: failed: {done.stderr.strip().splitlines()[-1]}")
            continue
        times.append(float(done.stdout))
        show(label, times[-1])
    return min(times, default=None)


def show(label: str, seconds: float) -> float:
    print(f"  {label}: {seconds * 1e9:,.0f} ns an event, {1 / seconds:,.0f} a second")
    return seconds


def meets(target: int, ours: float, theirs: float | None) -> bool:
    if theirs is not None:
        print(f"  our slower case is {theirs / ours:.0f} times as fast as the fastest peer (target: at least {target})")
    return theirs is None or theirs / ours >= target


def main(root: Path) -> bool:
    print(f"writing {COUNT:,} scalars and one flush")
    writes = [
        show(f"libengine, {tags} tag(s)", min(write(root / f"{tags}_{i}", COUNT, tags) for i in range(TRIES)))
        for tags in (1, 10)
    ]
    writers = [
        ("TensorFlow 1", TENSORFLOW, "tensorflow_1", root / "tf1", COUNT),
        ("TensorFlow 2, eager", TENSORFLOW, "tensorflow_2", root / "tf2", PEER_COUNT),
        ("PyTorch", PYTORCH, "pytorch", root / "torch", PEER_COUNT),
    ]
    writes_fast = meets(50, max(writes), time_peers(writers))

    print("reading them")
    rows = subprocess.check_output(["bazel-bin/cli/engine", "logs", str(root / "1_0"), "--csv"]).count(b"\n") - 1
    if rows != COUNT:
        sys.exit(f"{rows} scalars were read back")
    reads = [
        show(" ".join(["engine logs", *options]), min(read(root / "1_0", *options) for _ in range(TRIES)))
        for options in ([], ["--csv"])
    ]
    write(root / "short", PEER_COUNT, 1)
    loaders = [
        ("TensorBoard's Python loader", Path(sys.executable), "loader", root / "short", PEER_COUNT),
        ("the same with TensorFlow's record reader", TENSORFLOW, "loader", root / "short", PEER_COUNT),
    ]
    return meets(20, max(reads), time_peers(loaders)) and writes_fast


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if main(Path(scratch)) else 1)
