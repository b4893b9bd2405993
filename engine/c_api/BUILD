load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "c_api",
    deps = [
        "//engine/io",
        "//summary",
    ],
)
