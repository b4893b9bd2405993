load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "core",
    deps = [
        "//engine:core_headers",
        "@env//:fmt",
    ],
)
