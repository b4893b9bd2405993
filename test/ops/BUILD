load("//bazel:engine.bzl", "engine_test")

engine_test(name = "op_table_test")
