load("//bazel:engine.bzl", "engine_test")

engine_test(
    name = "checkpoint_test",
    data = glob(["*.ckpt"]),
    deps = ["@env//:crc32c"],
)
