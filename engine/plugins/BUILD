load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "plugins",
    deps = ["//engine/core"],
)
