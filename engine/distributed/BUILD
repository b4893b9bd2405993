load("//bazel:engine.bzl", "engine_library")
load("//bazel:layers.bzl", "visible_above")

# What the writers of logs and checkpoints need to know, which lie below the rest.
engine_library(
    name = "role",
    srcs = ["role.cc"],
    hdrs = ["role.h"],
    visibility = visible_above("engine/core"),
)

engine_library(
    name = "distributed",
    srcs = glob(
        ["*.cc"],
        exclude = ["role.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["role.h"],
    ),
    deps = [
        ":role",
        "//engine/gpu:backend",
        "//engine/plugins",
        "//engine/runtime",
        "//engine/train",
        "//mpi:transport",
    ],
)
