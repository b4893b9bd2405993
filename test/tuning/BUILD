load("//bazel:engine.bzl", "engine_test")

engine_test(name = "tuning_test")
