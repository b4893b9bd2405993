load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "nn",
    deps = [
        "//engine/autodiff",
        "//engine/ops",
    ],
)
