# The GPU back end as the engine sees it. It needs no CUDA: the plugin in //cuda is loaded on demand.

load("//bazel:engine.bzl", "engine_library")

KERNEL_INTERFACE = [
    "kernel",
    "stream",
]

# What kernels/gpu uses.
engine_library(
    name = "gpu",
    srcs = [name + ".cc" for name in KERNEL_INTERFACE],
    hdrs = [name + ".h" for name in KERNEL_INTERFACE],
    deps = [
        "//cuda:interface",
        "//engine/device",
    ],
)

engine_library(
    name = "backend",
    srcs = glob(
        ["*.cc"],
        exclude = [name + ".cc" for name in KERNEL_INTERFACE],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [name + ".h" for name in KERNEL_INTERFACE],
    ),
    deps = [
        ":gpu",
        "//engine/compiler",
        "//engine/plugins",
    ],
)
