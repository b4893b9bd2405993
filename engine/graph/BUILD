load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "graph",
    deps = [
        "//engine:headers",
        "//engine/core",
    ],
)
