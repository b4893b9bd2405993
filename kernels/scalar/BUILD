# Each element formula, once, for every back end.

cc_library(
    name = "scalar",
    hdrs = glob(["*.h"]),
    visibility = ["//visibility:public"],
    deps = ["//engine/core"],
)
