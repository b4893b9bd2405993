# Each element formula, once, for every back end.

cc_library(
    name = "scalar",
    hdrs = glob(["*.h"]),
    visibility = ["//visibility:public"],
    deps = ["//engine/core"],
)

# What NVRTC compiles fused chains with.
filegroup(
    name = "element_formulas",
    srcs = [
        "activations.h",
        "arithmetic.h",
        "formulas.h",
        "functions.h",
        "gamma.h",
        "logic.h",
        "transcendental.h",
    ],
    visibility = ["//cuda/launch:__pkg__"],
)
