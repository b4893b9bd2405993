load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "device",
    deps = ["//engine/graph"],
)
