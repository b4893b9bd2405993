load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "nn",
    deps = ["//engine/ops"],
)
