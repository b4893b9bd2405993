load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "plugins",
    visibility = ["//visibility:public"],
    deps = ["//engine/core"],
)
