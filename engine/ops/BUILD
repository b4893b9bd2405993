load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "ops",
    visibility = ["//visibility:public"],
    deps = [
        "//engine/codecs",
        "//engine/graph",
    ],
)
