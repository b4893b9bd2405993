#!/usr/bin/env python3
"""Tokens a second of examples/generate on SmolLM2-135M-Instruct, in turns with llama.cpp, and its perplexity.

usage: generation.py [speed|perplexity]
"""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

from peers import python_of

FOLDER = Path(os.environ["ENGINE_CACHE"]) / "models"
GENERATE = "bazel-bin/examples/generate"
# llama.cpp has two 16-bit types, and the faster one counts.
PEER_TYPES = {"bfloat16": ["BF16", "F16"], "int8": ["Q8_0"], "int4": ["Q4_0"]}
THREADS = str(len(os.sched_getaffinity(0)))
TOKENS, ROUNDS, LEAST_RATIO = "128", 3, 0.8


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        sys.exit(done.stderr)
    return done


def figure(report: str, name: str) -> float:
    return float(report.split(f"{name}=")[1].split()[0])


def gguf_file(kind: str) -> Path:
    return FOLDER / f"smollm2-135m-{kind}.gguf"


def our_speed(model: str, width: str) -> float:
    flags = ["--raw", "--prompt", "The", "--ignore-end", "--tokens", TOKENS, "--threads", THREADS, "--speed"]
    return figure(run(GENERATE, model, "--weights", width, *flags).stderr, "tokens_per_second")


def peer_speed(programs: Path, kind: str) -> float:
    file = gguf_file(kind)
    if not file.exists():
        run(programs / "llama-quantize", gguf_file("BF16"), file.with_suffix(".partial"), kind)
        file.with_suffix(".partial").rename(file)
    report = run(programs / "llama-bench", "-m", file, "-p", "0", "-n", TOKENS, "-t", THREADS, "-r", "1", "-o", "json")
    return float(json.loads(report.stdout)[0]["avg_ts"])


def compare(model: str, programs: Path, width: str) -> bool:
    kinds = PEER_TYPES[width]
    rounds = [[our_speed(model, width), *(peer_speed(programs, kind) for kind in kinds)] for _ in range(ROUNDS)]
    ours, *theirs = map(statistics.median, zip(*rounds, strict=True))
    peers = ", ".join(f"{kind} {speed:.1f}" for kind, speed in zip(kinds, theirs, strict=True))
    print(f"{width:9} {ours:6.1f} tokens/s, {ours / max(theirs):.2f} times llama.cpp's ({peers})", flush=True)
    return ours / max(theirs) >= LEAST_RATIO


def main() -> bool:
    parts = sys.argv[1:] or ["perplexity", "speed"]
    if not set(parts) <= {"perplexity", "speed"}:
        sys.exit(__doc__)
    python = python_of("llama")
    FOLDER.mkdir(parents=True, exist_ok=True)
    model = run(python, "-B", "bench/generation_gguf.py", gguf_file("BF16")).stdout.strip()
    for width in ["float32", *PEER_TYPES] if "perplexity" in parts else []:
        print(f"{width:9} {run(GENERATE, model, '--weights', width, '--perplexity', 'LICENSE').stdout}", end="")
    return "speed" not in parts or all([compare(model, python.parent, width) for width in PEER_TYPES])


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
