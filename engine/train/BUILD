load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "train",
    visibility = ["//engine:__subpackages__"],
    deps = ["//engine/autodiff"],
)
