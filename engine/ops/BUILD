load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "ops",
    deps = [
        "//engine/codecs",
        "//engine/graph",
    ],
)
