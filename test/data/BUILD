load("//bazel:engine.bzl", "engine_test")

engine_test(
    name = "data_test",
    data = glob(["files/*"]),
    deps = [
        "//summary:records",
        "@env//:jpeg",
        "@env//:zlib",
    ],
)
