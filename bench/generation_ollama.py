"""Times the llama.cpp that is inside Ollama, since conda-forge builds that one with AVX2 and its own with SSE3 only.

Ollama's runner is started without the server in front of it, so nothing is imported or downloaded.
"""

import http.client
import json
import os
import socket
import subprocess
import time
from pathlib import Path
from typing import Any

COMMIT, READY = 2, 0  # The runner's numbers for an operation and a status.


def ask(port: int, path: str, request: dict[str, Any] | None = None) -> Any:
    """The last line of the reply."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=300)
    connection.request("POST" if request else "GET", path, json.dumps(request) if request else None)
    return json.loads(connection.getresponse().read().splitlines()[-1])


def wait_until_ready(runner: subprocess.Popen[bytes], port: int, load: dict[str, Any]) -> None:
    is_loading = False
    for _ in range(600):
        time.sleep(0.05)
        try:
            is_loading = is_loading or ask(port, "/load", load)["Success"]
            if ask(port, "/health")["status"] == READY:
                return
        except ConnectionRefusedError:
            if runner.poll() is not None:
                break
    raise RuntimeError("Ollama's runner did not load the model")


def ollama_speed(programs: Path, file: Path, prompt: str, tokens: int, threads: int) -> float:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    libraries = str(programs.parent / "lib/ollama")
    runner = subprocess.Popen(
        [programs / "ollama", "runner", "--model", str(file), "--port", str(port)],
        env=os.environ | {"OLLAMA_LIBRARY_PATH": libraries, "LD_LIBRARY_PATH": libraries},
        stderr=subprocess.DEVNULL,
    )
    try:
        sizes = {"Parallel": 1, "BatchSize": 512, "KvSize": 2 * tokens, "NumThreads": threads}
        wait_until_ready(runner, port, {"Operation": COMMIT, "UseMmap": True, **sizes})
        # Without them it would fall back, silently, on plain kernels that are several times slower.
        assert "libggml-cpu-" in Path(f"/proc/{runner.pid}/maps").read_text(), "Ollama did not load its SIMD kernels"
        greedy = {"temperature": 0, "top_k": 1, "top_p": 1, "typical_p": 1, "repeat_penalty": 1}
        reply = ask(port, "/completion", {"Prompt": prompt, "Options": {"num_predict": tokens, **greedy}})
    finally:
        runner.kill()
        runner.wait()
    assert reply["eval_count"] == tokens, reply
    return float(tokens / reply["eval_duration"] * 1e9)
