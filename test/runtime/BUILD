load("//bazel:engine.bzl", "engine_test")

engine_test(
    name = "runtime_test",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["allocations_test.cc"],
    ),
)

# A program of its own, since it replaces operator new.
engine_test(
    name = "allocations_test",
    srcs = ["allocations_test.cc"],
)
