load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "graph",
    visibility = ["//visibility:public"],
    deps = [
        "//engine:headers",
        "//engine/core",
    ],
)
