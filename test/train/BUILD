load("//bazel:engine.bzl", "engine_test")

engine_test(
    name = "train_test",
    data = glob(["*.ckpt"]),
)
