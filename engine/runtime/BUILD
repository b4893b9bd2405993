# Sessions, their caches, eager mode, and the application's own ops.

load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "runtime",
    deps = [
        "//cuda/backend",
        "//engine/compiler",
    ],
)
