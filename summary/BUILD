load("//bazel:engine.bzl", "engine_library")

package(default_visibility = ["//visibility:public"])

# Record framing alone, which TFRecord files share.
engine_library(
    name = "records",
    srcs = ["records.cc"],
    hdrs = [
        "records.h",
        "wire.h",
    ],
    implementation_deps = ["@env//:crc32c"],
    deps = ["//engine/core"],
)

engine_library(
    name = "summary",
    srcs = glob(
        ["*.cc"],
        exclude = ["records.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [
            "records.h",
            "wire.h",
        ],
    ),
    implementation_deps = [
        "//engine/codecs",
        "//engine/distributed:role",
        "//engine/io",
        "//engine/ops",
        "//engine/runtime",
        "//proto:graph",
        "//proto:summary",
    ],
    deps = [
        ":records",
        "//engine/graph",
    ],
)
