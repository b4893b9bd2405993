load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "custom",
    deps = ["//engine/device"],
)
