load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "core",
    visibility = ["//visibility:public"],
    deps = [
        "//engine:core_headers",
        "@env//:fmt",
    ],
)
