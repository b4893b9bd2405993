load("//bazel:engine.bzl", "engine_test")

engine_test(name = "train_test")
