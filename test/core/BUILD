load("//bazel:engine.bzl", "engine_test")

engine_test(name = "core_test")
