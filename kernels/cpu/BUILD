# The CPU back end. The kernels in simd/ are compiled once per instruction set, and the others once.

load("//bazel:engine.bzl", "engine_library")
load("//bazel:isa.bzl", "isa_library")

# Integers wrap, as in TensorFlow. The rest lets loops vectorize without changing any result.
COPTS = [
    "-fwrapv",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fopenmp-simd",
]

engine_library(
    name = "portable",
    srcs = glob(
        ["**/*.cc"],
        exclude = [
            "kernels.cc",
            "simd/**",
        ],
    ),
    hdrs = glob(
        ["**/*.h"],
        exclude = [
            "kernels.h",
            "simd/**",
        ],
    ),
    copts = COPTS,
    implementation_deps = ["@env//:eigen"],
    deps = [
        "//engine/device",
        "//engine/ops",
        "//kernels/common",
        "//kernels/scalar",
        "@env//:eigen",
    ],
)

isa_library(
    name = "simd",
    srcs = glob([
        "simd/**/*.cc",
        "simd/**/*.h",
    ]),
    copts = COPTS,
    deps = [
        ":portable",
        "@env//:eigen",
    ],
)

engine_library(
    name = "cpu",
    srcs = ["kernels.cc"],
    hdrs = ["kernels.h"],
    implementation_deps = [":simd"],
    deps = [":portable"],
)
