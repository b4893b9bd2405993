#!/usr/bin/env python3
"""Converts the GraphDefs in some archives through each format, and checks that they come back unchanged."""

import argparse
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

TRIP = ("original", "first.pb", "graph.yaml", "graph.pbtxt", "last.pb")


def graphs_in(archives: list[Path]) -> Iterator[tuple[str, bytes]]:
    for archive in archives:
        with tarfile.open(archive) as tar:
            for member in tar:
                is_graph = member.name.endswith((".pb", ".pbtxt")) and Path(member.name).stem == "graph"
                if is_graph and (file := tar.extractfile(member)):
                    yield member.name, file.read()


def fault_of(engine: Path, graph: bytes) -> str | None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "original").write_bytes(graph)
        for source, target in pairwise(TRIP):
            done = subprocess.run([engine, "convert", folder / source, folder / target], capture_output=True, text=True)
            if done.returncode:
                return done.stderr.strip()
        # A text file has a layout of its own, so it is compared from its first conversion on.
        expected = (folder / "first.pb").read_bytes() if b"node {" in graph[:4096] else graph
        return None if (folder / "last.pb").read_bytes() == expected else "it changed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", type=Path, help="the engine program")
    parser.add_argument("archives", type=Path, nargs="+", help="tar files that hold graph.pb or graph.pbtxt files")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only every Nth graph")
    options = parser.parse_args()
    passed = failed = 0
    for name, graph in islice(graphs_in(options.archives), 0, None, options.every):
        if fault := fault_of(options.engine, graph):
            print(f"FAIL {name}: {fault}")
            failed += 1
        else:
            passed += 1
    print(f"conversions: {passed} passed, {failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
