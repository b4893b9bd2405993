# What a back end implements and uses: kernels, threads and the storage of variables.

load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "device",
    deps = [
        "//engine/graph",
    ],
)
