"""Tests whose GPU is the emulator."""

load("//bazel:engine.bzl", "engine_test")

def emulated_test(name, deps = [], env = {}, **kwargs):
    """An engine_test in which the device "gpu" is the emulator. Its kernel cache lasts for one run of the test."""
    engine_test(
        name = name,
        data = ["//test/emulator:libengine_cuda.so"],
        env = {
            "ENGINE_KERNEL_CACHE": "kernel_cache",
            "ENGINE_PLUGIN_PATH": "test/emulator",
        } | env,
        deps = deps + ["//test/emulator:statistics"],
        **kwargs
    )
