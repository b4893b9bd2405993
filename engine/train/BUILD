# Layers, optimizers and data parallelism.

load("//bazel:engine.bzl", "COLD", "engine_library")

engine_library(
    name = "train",
    copts = COLD,
    deps = [
        "//engine/runtime",
        "//mpi:transport",
    ],
)
