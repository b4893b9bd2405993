load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "codecs",
    implementation_deps = [
        "@env//:gif",
        "@env//:jpeg",
        "@env//:png",
    ],
    deps = ["//engine/core"],
)
