load("//bazel:engine.bzl", "engine_test")

engine_test(
    name = "data_test",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["check_records.cc"],
    ),
    data = glob(["files/*"]),
    deps = [
        "//engine/codecs",
        "@env//:jpeg",
        "@env//:zlib",
    ],
)

cc_binary(
    name = "check_records",
    srcs = ["check_records.cc"],
    copts = ["-O0"],
    deps = ["//engine"],
)
