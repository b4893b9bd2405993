# Checkpoints, and the files of models.

load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "io",
    implementation_deps = [
        "@env//:crc32c",
        "@env//:snappy",
        "@env//:yaml_cpp",
    ],
    deps = [
        "//engine/runtime",
        "//proto:graph",
        "//proto:saved_model",
    ],
)
