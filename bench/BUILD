# The programs that the scripts beside them time.

cc_binary(
    name = "regression_step",
    srcs = ["regression_step.cc"],
    deps = [
        "//engine",
        "@env//:benchmark",
    ],
)
