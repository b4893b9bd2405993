# The passes from a subgraph to a plan.

load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "compiler",
    deps = [
        "//engine/device",
        "//engine/ops",
    ],
)
