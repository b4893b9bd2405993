load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "gpu",
    visibility = ["//visibility:public"],
    deps = [
        "//cuda:interface",
        "//engine/device",
    ],
)
