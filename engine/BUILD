package(default_visibility = ["//visibility:public"])

cc_library(
    name = "core_headers",
    hdrs = [
        "dtype.h",
        "error.h",
        "shape.h",
        "tensor.h",
    ],
)
