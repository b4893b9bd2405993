# The `engine` program.

load("//bazel:engine.bzl", "COLD")

cc_binary(
    name = "engine",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    copts = COLD,
    # Errors about a model should not cite lines of this program.
    local_defines = ["ENGINE_IMPLEMENTATION"],
    visibility = ["//visibility:public"],
    deps = [
        "//engine:everything",
        "//engine/core",
        "//engine/io",
        "@env//:cli11",
    ],
)
