load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "autodiff",
    deps = ["//engine/ops"],
)
