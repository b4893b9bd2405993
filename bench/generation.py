#!/usr/bin/env python3
"""Tokens a second of examples/generate on SmolLM2-135M-Instruct, in turns with llama.cpp, and its perplexity.

usage: generation.py [perplexity|bfloat16|int8|int4...]
"""

import json
import os
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path

from generation_ollama import ollama_speed
from peers import python_of

FOLDER = Path(os.environ["ENGINE_CACHE"]) / "models"
GENERATE = "bazel-bin/examples/generate"
# llama.cpp has two 16-bit types, and the faster one counts.
PEER_TYPES = {"bfloat16": ["BF16", "F16"], "int8": ["Q8_0"], "int4": ["Q4_0"]}
PARTS = ["perplexity", *PEER_TYPES]
THREADS = len(os.sched_getaffinity(0))
PROMPT, TOKENS, ROUNDS, LEAST_RATIO = "Once upon a time", 64, 3, 0.8


def run(*command: object) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace")
    if done.returncode:
        sys.exit(done.stderr)
    return done


def figure(report: str, name: str) -> float:
    return float(report.split(f"{name}=")[1].split()[0])


def gguf_file(kind: str) -> Path:
    return FOLDER / f"smollm2-135m-{kind}.gguf"


def our_speed(model: str, width: str) -> float:
    flags = ["--raw", "--prompt", PROMPT, "--ignore-end", "--tokens", TOKENS, "--threads", THREADS, "--speed"]
    return figure(run(GENERATE, model, "--weights", width, *flags).stderr, "tokens_per_second")


def llama_speed(programs: Path, file: Path) -> float:
    report = run(programs / "llama-bench", "-m", file, "-p", 0, "-n", TOKENS, "-t", THREADS, "-r", 1, "-o", "json")
    return float(json.loads(report.stdout)[0]["avg_ts"])


def compare(model: str, width: str, llama: Path, ollama: Path) -> bool:
    contenders = {"ours": partial(our_speed, model, width)}
    for kind in PEER_TYPES[width]:
        file = gguf_file(kind)
        if not file.exists():
            run(llama / "llama-quantize", gguf_file("BF16"), file.with_suffix(".partial"), kind)
            file.with_suffix(".partial").rename(file)
        contenders[f"llama.cpp {kind}"] = partial(llama_speed, llama, file)
        contenders[f"Ollama {kind}"] = partial(ollama_speed, ollama, file, PROMPT, TOKENS, THREADS)
    rounds = [[measure() for measure in contenders.values()] for _ in range(ROUNDS)]
    speeds = [statistics.median(column) for column in zip(*rounds, strict=True)]
    ratio: float = speeds[0] / max(speeds[1:])
    listed = ", ".join(f"{name} {speed:.1f}" for name, speed in zip(contenders, speeds, strict=True))
    print(f"{width:9} {ratio:.2f} times the fastest peer; tokens a second: {listed}", flush=True)
    return ratio >= LEAST_RATIO


def main() -> bool:
    parts = sys.argv[1:] or PARTS
    if not set(parts) <= set(PARTS):
        sys.exit(__doc__)
    llama, ollama = python_of("llama").parent, python_of("ollama").parent
    FOLDER.mkdir(parents=True, exist_ok=True)
    model = run(llama / "python", "-B", "bench/generation_gguf.py", gguf_file("BF16")).stdout.strip()
    for width in ["float32", *PEER_TYPES] if "perplexity" in parts else []:
        print(f"{width:9} {run(GENERATE, model, '--weights', width, '--perplexity', 'LICENSE').stdout}", end="")
    return all([compare(model, width, llama, ollama) for width in PEER_TYPES if width in parts])


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
