load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "data",
    implementation_deps = [
        "//engine/csv",
        "//engine/io",
        "//engine/runtime",
        "//proto:example",
        "@env//:zlib",
    ],
    visibility = ["//visibility:public"],
    deps = ["//engine/graph"],
)
