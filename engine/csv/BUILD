# The CSV reader behind engine/csv.h.

cc_library(
    name = "csv",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]) + ["//engine:csv.h"],
    implementation_deps = ["@env//:fast_float"],
    visibility = ["//visibility:public"],
    deps = ["//engine/core"],
)
