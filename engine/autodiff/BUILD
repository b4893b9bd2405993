load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "autodiff",
    visibility = ["//visibility:public"],
    deps = ["//engine/ops"],
)
