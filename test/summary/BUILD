load("//bazel:engine.bzl", "engine_test")

engine_test(
    name = "summary_test",
    srcs = glob([
        "*_test.cc",
        "*.h",
    ]),
    deps = [
        "@env//:gif",
        "@env//:png",
    ],
)

cc_binary(
    name = "awkward_logs",
    srcs = ["awkward_logs.cc"],
    deps = ["//engine"],
)
