# Nodes, scopes and the registry of ops.

load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "graph",
    deps = [
        "//engine/core",
        "//include:headers",
    ],
)
