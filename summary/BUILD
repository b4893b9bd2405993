load("//bazel:engine.bzl", "engine_library")
load("//bazel:layers.bzl", "visible_above")

# Record framing alone, which TFRecord files share.
engine_library(
    name = "records",
    srcs = ["records.cc"],
    hdrs = [
        "records.h",
        "wire.h",
    ],
    implementation_deps = ["@env//:crc32c"],
    visibility = visible_above("engine/core"),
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
        "//kernels/scalar",
        "//proto:graph",
        "//proto:summary",
    ],
    linkopts = ["-lrt"],
    deps = [
        ":records",
        "//engine/graph",
    ],
)
