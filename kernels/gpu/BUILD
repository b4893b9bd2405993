# How each op is launched on a GPU.

load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "gpu",
    visibility = ["//visibility:public"],
    deps = [
        "//cuda:kernel_headers",
        "//engine/gpu",
    ],
)
