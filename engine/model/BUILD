load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "model",
    deps = ["//engine/io"],
)
