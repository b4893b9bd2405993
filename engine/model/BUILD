load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "model",
    visibility = ["//visibility:public"],
    deps = ["//engine/io"],
)
