load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "train",
    deps = ["//engine/autodiff"],
)
