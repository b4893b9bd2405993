# What each op means: its builder, signature, shape rule, gradient and lowering.

load("//bazel:engine.bzl", "COLD", "engine_library")

engine_library(
    name = "ops",
    copts = COLD,
    deps = [
        "//engine/codecs",
        "//engine/graph",
        "//kernels/scalar",
    ],
)
