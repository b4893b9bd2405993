# The public headers. They include neither Eigen, protobuf nor CUDA.

package(default_visibility = ["//visibility:public"])

filegroup(
    name = "files",
    srcs = glob(["engine/*.h"]),
)

cc_library(
    name = "headers",
    hdrs = glob(["engine/*.h"]),
)

cc_library(
    name = "core_headers",
    hdrs = [
        "engine/dtype.h",
        "engine/error.h",
        "engine/shape.h",
        "engine/tensor.h",
    ],
)
