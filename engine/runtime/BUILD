load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "runtime",
    visibility = ["//visibility:public"],
    deps = [
        "//engine/compiler",
        "//engine/gpu:backend",
    ],
)
