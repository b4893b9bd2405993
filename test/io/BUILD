load("//bazel:engine.bzl", "engine_test")

filegroup(
    name = "models",
    srcs = glob(["data/*/**"]),
    visibility = ["//test:__subpackages__"],
)

engine_test(
    name = "io_test",
    data = [":models"],
    deps = [
        "//test/onnx:models",
        "@env//:snappy",
    ],
)
