load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "checkpoint",
    implementation_deps = [
        "//engine/distributed:role",
        "@env//:crc32c",
    ],
    deps = ["//engine/runtime"],
)
