# The CSV reader behind engine/csv.h.

cc_library(
    name = "csv",
    srcs = glob(["*.cc"]),
    hdrs = [
        "reader.h",
        "//engine:csv.h",
    ],
    implementation_deps = [
        "@env//:fast_float",
        "@env//:utf8proc",
    ],
    visibility = ["//visibility:public"],
    deps = ["//engine/core"],
)
