load("//bazel:engine.bzl", "engine_test")

cc_library(
    name = "readers",
    testonly = True,
    srcs = ["readers.cc"],
    hdrs = ["readers.h"],
    deps = [
        "//engine:everything",
        "@env//:crc32c",
    ],
    alwayslink = True,
)

cc_library(
    name = "entry_points",
    testonly = True,
    srcs = [
        "fuzzer.cc",
        "mutate_message.cc",
        "mutate_message.h",
        "mutate_onnx.cc",
    ],
    # Tracing its comparisons would only slow the search.
    copts = select({
        "//bazel:clang": ["-fno-sanitize=all"],
        "//conditions:default": ["-O0"],
    }),
    linkstatic = True,
    deps = [
        ":readers",
        "//proto:graph",
        "//proto:onnx",
        "//proto:saved_model",
        "//proto:tensor",
    ],
    alwayslink = True,
)

# libFuzzer supplies its main, so it links only with --config=fuzz.
cc_binary(
    name = "fuzzer",
    testonly = True,
    tags = [
        "manual",
        "no-lint",
    ],
    deps = [":entry_points"],
)

cc_binary(
    name = "write_seeds",
    testonly = True,
    srcs = [
        "readers.h",
        "write_seeds.cc",
    ],
    copts = ["-O0"],
    # This program's own checksum function calls the library's.
    linkopts = ["-Wl,--no-as-needed,-lcrc32c,--as-needed"],
    deps = [
        "//engine:everything",
        "//test/onnx:models",
        "@env//:crc32c",
    ],
)

engine_test(
    name = "replay_test",
    srcs = ["replay_test.cc"],
    data = glob(["failures/**"]),
    deps = [":readers"],
)
