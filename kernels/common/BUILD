# What the kernels of every back end work out from a node before they run.

load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "common",
    deps = [
        "//engine/device",
        "//engine/ops",
        "//kernels/scalar",
    ],
)
