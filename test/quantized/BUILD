load("//bazel:engine.bzl", "engine_test")

engine_test(name = "quantized_test")
