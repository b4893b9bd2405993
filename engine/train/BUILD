# Layers, optimizers and data parallelism.

load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "train",
    deps = [
        "//engine/runtime",
        "//mpi:transport",
    ],
)
