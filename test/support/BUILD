cc_library(
    name = "support",
    testonly = True,
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//test:__subpackages__"],
    deps = [
        "//engine:headers",
        "//engine/core",
        "@env//:catch2",
    ],
)
