load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "io",
    implementation_deps = [
        "//engine/autodiff",
        "//summary:records",
        "@env//:snappy",
        "@env//:yaml_cpp",
    ],
    deps = [
        "//engine/checkpoint",
        "//engine/ops",
        "//engine/runtime",
        "//proto:graph",
        "//proto:saved_model",
    ],
)
