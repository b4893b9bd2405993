load("//bazel:engine.bzl", "engine_test")

cc_library(
    name = "models",
    testonly = True,
    srcs = ["models.cc"],
    hdrs = ["models.h"],
    copts = ["-O0"],
    visibility = ["//test:__subpackages__"],
    deps = [
        "//engine:everything",
        "//proto:onnx",
        "//test/support",
    ],
)

engine_test(
    name = "onnx_test",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["models.*"],
    ),
    deps = [
        ":models",
        "//proto:onnx",
    ],
)
