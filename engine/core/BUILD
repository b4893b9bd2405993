# Tensors, errors, text, files and plugins.

load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "core",
    implementation_deps = [
        "@env//:pcre2",
        "@env//:utf8proc",
    ],
    deps = [
        "//include:core_headers",
        "@env//:fmt",
    ],
)
