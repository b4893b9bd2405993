# Placement, segments and device memory. It needs no CUDA: the plugin is loaded on demand.

load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "backend",
    deps = [
        "//cuda:interface",
        "//engine/compiler",
    ],
)
