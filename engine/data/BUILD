# Input pipelines.

load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "data",
    implementation_deps = [
        "//engine/io",
        "//proto:example",
        "@env//:zlib",
    ],
    deps = [
        "//engine/ops",
    ],
)
