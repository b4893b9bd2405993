load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "c_api",
    visibility = ["//engine:__subpackages__"],
    deps = [
        "//engine/model",
        "//summary",
    ],
)
