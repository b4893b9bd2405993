load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "data",
    implementation_deps = [
        "//engine/codecs",
        "//engine/csv",
        "//engine/io",
        "//engine/ops",
        "//engine/runtime",
        "//proto:example",
        "//summary:records",
        "@env//:zlib",
    ],
    deps = ["//engine/graph"],
)
