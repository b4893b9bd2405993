# The public headers, and the library made of all the layers below this folder.

load("//bazel:engine.bzl", "engine_library")
load("//bazel:library.bzl", "engine_shared_library")

package(default_visibility = ["//visibility:public"])

exports_files(glob(["*.h"]))

cc_library(
    name = "core_headers",
    hdrs = [
        "dtype.h",
        "error.h",
        "shape.h",
        "tensor.h",
    ],
)

cc_library(
    name = "headers",
    hdrs = glob(["*.h"]),
)

# Enough to build a graph, train it on any device and log it.
engine_library(
    name = "training",
    srcs = ["builtins.cc"],
    hdrs = [],
    visibility = ["//examples:__pkg__"],
    deps = [
        "//engine/autodiff",
        "//engine/ops",
        "//engine/runtime",
        "//engine/train",
        "//kernels/cpu",
        "//kernels/gpu",
        "//summary",
    ],
)

# For tests and tools that reach into the internals. Other programs use :engine.
engine_library(
    name = "everything",
    srcs = [],
    hdrs = [],
    deps = [
        ":training",
        "//engine/c_api",
        "//engine/checkpoint",
        "//engine/csv",
        "//engine/custom",
        "//engine/data",
        "//engine/distributed",
        "//engine/io",
        "//engine/nn",
        "//engine/plugins",
    ],
)

engine_shared_library(
    name = "engine",
    deps = [":everything"],
)
