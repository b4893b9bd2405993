cc_library(
    name = "support",
    testonly = True,
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//test:__subpackages__"],
    deps = [
        "//engine/core",
        "//include:headers",
        "@env//:catch2",
    ],
)
