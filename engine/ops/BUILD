# What each op means: its builder, signature, shape rule, gradient and lowering.

load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "ops",
    deps = [
        "//engine/codecs",
        "//engine/graph",
    ],
)
