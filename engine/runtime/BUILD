load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "runtime",
    deps = [
        "//engine/compiler",
        "//engine/gpu:backend",
    ],
)
