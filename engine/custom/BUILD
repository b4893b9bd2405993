load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "custom",
    visibility = ["//engine:__subpackages__"],
    deps = ["//engine/device"],
)
