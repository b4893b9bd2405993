load("//bazel:engine.bzl", "engine_test")

engine_test(name = "array_test")
