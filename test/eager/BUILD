load("//bazel:engine.bzl", "engine_test")

engine_test(name = "eager_test")
