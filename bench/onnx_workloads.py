"""One round of each published model, as a contender. usage: onnx_workloads.py WORKLOAD FOLDER RUNNER RESULT.npy"""

import importlib
import json
import os
import resource
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx_runners

Run = Callable[[list[str], dict[str, Any]], list[Any]]


def sentences(batch: int, lengths: Callable[[int], list[int]], run: Run, round_number: int) -> Any:
    random = np.random.default_rng(round_number)
    for length in lengths(round_number):
        ids = random.integers(1000, 30000, (batch, length))
        (hidden,) = run(
            ["last_hidden_state"],
            {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)},
        )
    return hidden


def never_seen(round_number: int) -> list[int]:
    """Twelve lengths that no earlier round has used."""
    return [8 + round_number + 10 * i for i in np.random.default_rng(round_number).permutation(12)]


def dense(feed: str, shape: tuple[int, ...], fetch: str, repeats: int, run: Run, round_number: int) -> Any:
    x = np.random.default_rng(round_number).random(shape, np.float32)
    return [run([fetch], {feed: x}) for _ in range(repeats)][-1][0]


def speech(run: Run, round_number: int) -> Any:
    """Without noise the voice is deterministic. The output's length depends on values inside the model."""
    phonemes = np.random.default_rng(round_number).integers(14, 60, (1, 100 + round_number))
    return run(
        ["output"],
        {"input": phonemes, "input_lengths": np.array([phonemes.shape[1]]), "scales": np.array([0, 1, 0], np.float32)},
    )[0]


def generate(layers: int, heads: int, run: Run, round_number: int) -> Any:
    """A prompt, then 48 single tokens through the cache. They are given, so that rounding cannot change the text."""
    slots = [f"{layer}.{part}" for layer in range(layers) for part in ("key", "value")]
    prompt = 24 + round_number
    text = np.random.default_rng(round_number).integers(100, 20000, (1, prompt + 48))
    cache: list[Any] = [np.zeros((1, heads, 0, 64), np.float32)] * len(slots)
    start = 0
    for end in range(prompt, text.shape[1] + 1):
        feeds: dict[str, Any] = {
            "input_ids": text[:, start:end],
            "attention_mask": np.ones((1, end), np.int64),
            "position_ids": np.arange(start, end)[None],
        }
        logits, *cache = run(
            ["logits", *(f"present.{slot}" for slot in slots)],
            feeds | {f"past_key_values.{s}": t for s, t in zip(slots, cache, strict=True)},
        )
        start = end
    return logits


# The model, one round, and the largest relative error of its result.
WORKLOADS: dict[str, tuple[str, Callable[[Run, int], Any], float]] = {
    "sentence": ("minilm", partial(sentences, 1, lambda _: [16] * 100), 1e-3),
    "new_lengths": ("minilm", partial(sentences, 1, never_seen), 1e-3),
    "batch": ("minilm", partial(sentences, 16, lambda _: [128] * 2), 1e-3),
    "int8": ("minilm_int8", partial(sentences, 1, lambda _: [128] * 20), 0.15),
    "resnet50": ("resnet50", partial(dense, "pixel_values", (1, 3, 224, 224), "logits", 5), 1e-3),
    "vit": ("vit", partial(dense, "pixel_values", (1, 3, 224, 224), "logits", 2), 1e-3),
    "whisper": ("whisper", partial(dense, "input_features", (1, 80, 3000), "last_hidden_state", 1), 1e-3),
    "piper": ("piper", speech, 2e-2),
    "distilgpt2": ("distilgpt2", partial(generate, 6, 12), 1e-3),
    "smollm2": ("smollm2", partial(generate, 30, 3), 1e-3),
    "smollm2_int4": ("smollm2_int4", partial(generate, 30, 3), 0.15),
}


def main(workload: str, folder: str, runner: str, result: str) -> None:
    model, one_round, _ = WORKLOADS[workload]
    if runner == "OnnxRuntime":
        importlib.import_module("onnxruntime")  # That is no part of loading a model.
    for number, _line in enumerate(sys.stdin):
        start = time.perf_counter()
        if number == 0:
            threads = len(os.sched_getaffinity(0))
            run = getattr(onnx_runners, runner)(f"{folder}/{model}.onnx", threads, "bazel-bin/engine/libengine.so").run
        output = one_round(run, number)
        seconds = time.perf_counter() - start
        np.save(result, output)
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(json.dumps({"seconds": seconds, "megabytes": megabytes}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
