load("//bazel:engine.bzl", "engine_test")

engine_test(
    name = "derivatives_test",
    data = ["//test/io:models"],
    deps = ["//test/onnx:models"],
)
