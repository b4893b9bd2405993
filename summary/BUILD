# Event files for TensorBoard, and the console.

load("//bazel:engine.bzl", "engine_library")

engine_library(
    name = "summary",
    implementation_deps = [
        "//engine/io",
        "//kernels/scalar",
        "//proto:summary",
    ],
    linkopts = ["-lrt"],
    deps = [
        "//engine/codecs",
        "//engine/graph",
    ],
)
