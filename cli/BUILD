# The `engine` program.

cc_binary(
    name = "engine",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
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
