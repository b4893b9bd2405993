load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "compiler",
    visibility = ["//visibility:public"],
    deps = [
        "//engine/device",
        "//engine/ops",
    ],
)
