load("//bazel:engine.bzl", "engine_test")

engine_test(name = "layers_test")
