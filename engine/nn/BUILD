load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "nn",
    visibility = ["//visibility:public"],
    deps = ["//engine/ops"],
)
