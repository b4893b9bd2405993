# Checkpoints, and the files of models.

load("//bazel:engine.bzl", "COLD", "engine_library")

engine_library(
    name = "io",
    copts = COLD,
    implementation_deps = [
        "@env//:crc32c",
        "@env//:json",
        "@env//:snappy",
        "@env//:yaml_cpp",
        "@env//:zlib",
    ],
    deps = [
        "//engine/runtime",
        "//proto:graph",
        "//proto:onnx",
        "//proto:saved_model",
    ],
)
