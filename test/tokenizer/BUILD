load("//bazel:engine.bzl", "engine_test")

engine_test(
    name = "tokenizer_test",
    data = glob(["files/*"]),
)
