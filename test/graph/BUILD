load("//bazel:engine.bzl", "engine_test")

engine_test(name = "graph_test")
