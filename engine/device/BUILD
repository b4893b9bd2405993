load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "device",
    visibility = ["//visibility:public"],
    deps = ["//engine/graph"],
)
