load("//bazel:engine.bzl", "engine_test")

cc_library(
    name = "legacy_flow",
    testonly = True,
    srcs = ["legacy_flow.cc"],
    hdrs = ["legacy_flow.h"],
    visibility = ["//test:__subpackages__"],
    deps = ["//engine/graph"],
)

engine_test(
    name = "control_test",
    srcs = glob(["*_test.cc"]),
    deps = [":legacy_flow"],
)
