load("//bazel:engine.bzl", "engine_test")

engine_test(
    name = "io_test",
    data = glob(["data/*/**"]),
)
