"""The `engine` program with the emulator and with the real plugin, and the script of a bundle."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
ENGINE = ROOT / "bazel-bin/cli/engine"
EMULATOR = ROOT / "bazel-bin/test/emulator"
PLUGIN = ROOT / "bazel-bin/cuda/libengine_cuda.so"

# The devices are those of another machine.
CHAIN = """
node:
  - {name: x, op: Placeholder, attr: {dtype: DT_FLOAT}}
  - {name: square, op: Square, input: [x], device: "/job:worker/device:GPU:7"}
  - {name: y, op: Neg, input: [square], device: "/device:CPU:0"}
"""
RUN = "run chain.yaml --feed x=x.npy --fetch y=y.npy"


@pytest.fixture(autouse=True)
def on_emulator(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ENGINE_PLUGIN_PATH", str(EMULATOR))
    monkeypatch.setenv("ENGINE_KERNEL_CACHE", "cache")
    Path("chain.yaml").write_text(CHAIN)
    np.save("x.npy", np.float32([1, 2]))


def run(program, arguments, status=0, **variables):
    done = subprocess.run([program, *arguments.split()], capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_the_device_option_decides_where_an_imported_graph_runs():
    assert "y (Neg): /device:GPU:0" in run(ENGINE, RUN + " --device gpu --log-device-placement")
    assert np.load("y.npy").tolist() == [-1, -4]
    assert "square (Square): /device:CPU:0" in run(ENGINE, RUN + " --log-device-placement")


def test_a_run_on_the_cpu_loads_nothing_of_cuda():
    assert "cuda" not in run(ENGINE, RUN, LD_DEBUG="files").replace(str(Path.cwd()), "")
    assert "libcu" not in run("ldd", str(ROOT / "bazel-bin/engine/libengine.so"))


def test_devices_lists_the_gpus_or_says_why_there_is_none():
    assert "/device:GPU:1" in run(ENGINE, "devices", ENGINE_EMULATOR_DEVICES="2")
    listed = run(ENGINE, "devices", ENGINE_PLUGIN_PATH=".")
    assert "/device:CPU:0" in listed and "No GPU: the plugin libengine_cuda.so is missing" in listed


@pytest.mark.skipif(not PLUGIN.exists(), reason="the plugin needs the CUDA Toolkit")
def test_the_real_plugin_is_found_and_blames_the_driver_or_the_device(monkeypatch):
    monkeypatch.delenv("ENGINE_PLUGIN_PATH")
    assert "the NVIDIA driver" in run(ENGINE, RUN + " --device gpu", status=1, CUDA_VISIBLE_DEVICES="")
    assert not Path("y.npy").exists()


def test_generated_kernels_are_kept_on_disk_and_a_bad_cache_does_no_harm():
    def negate(**variables):
        run(ENGINE, RUN + " --device gpu", **variables)
        assert np.load("y.npy").tolist() == [-1, -4]

    negate()
    (kept,) = Path("cache").iterdir()
    first = kept.stat()
    np.save("x.npy", np.float32([[1, 2, 3]]))
    run(ENGINE, RUN + " --device gpu")
    assert [file.stat().st_ino for file in Path("cache").iterdir()] == [first.st_ino]

    np.save("x.npy", np.float32([1, 2]))
    kept.write_bytes(kept.read_bytes()[:-100])
    negate()
    assert kept.stat().st_size == first.st_size
    negate(ENGINE_KERNEL_CACHE="x.npy")


def script(path, body):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def pack_program(path, body):
    script(f"programs/{path}", body)
    shutil.make_archive("bundle/programs", "gztar", "programs")


@pytest.fixture
def check(monkeypatch):
    """The script, in a bundle of mock programs."""
    pack_program("bin/engine", "echo /device:GPU:0 Card")
    pack_program("tests/gpu_test", "exit 0")
    Path("bundle/commit").write_text("abc")
    monkeypatch.setenv("PATH", f"{Path('tools').absolute()}:{os.environ['PATH']}")
    return shutil.copy(ROOT / "tools/gpu-check", "bundle/check")


def test_a_stage_whose_tool_refuses_the_device_is_not_run(check):
    script("tools/compute-sanitizer", "echo '========= Error: Device not supported.'; exit 1")
    report = run(check, "")
    assert all(f"{stage}: not run" in report for stage in ["cases", "sanitizer", "bench"]) and "ops: passed" in report
    script("tools/compute-sanitizer", "echo 'Invalid __global__ write'; exit 1")
    assert "sanitizer: failed" in run(check, "sanitizer", status=1)


def test_a_stage_fails_on_a_failing_test_a_failing_workload_or_its_time_limit(check):
    pack_program("tests/other_test", "exit 1")
    assert "ops: failed" in run(check, "ops", status=1)
    pack_program("tests/other_test", "sleep 5")
    assert "time limit" in run(check, "ops", status=1, ENGINE_STAGE_SECONDS="0.2")
    compare = Path("bundle/shared/bench/compare")
    script(compare, "print('mlp engine 12.5 us'); print('mlp best peer / engine 2.00 x')")
    assert "bench: passed" in run(check, "bench")
    script(compare, "print('mlp engine loss 3, want 2')")
    assert "bench: failed" in run(check, "bench", status=1)
    pack_program("bin/engine", "echo 'No GPU: no driver'")
    assert "no driver" in run(check, "", status=1)
