load("//bazel:engine.bzl", "engine_test")

engine_test(
    name = "op_table_test",
    deps = ["//test/control:legacy_flow"],
)
