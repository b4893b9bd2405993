load("//bazel:engine.bzl", "engine_test")

engine_test(name = "runtime_test")
