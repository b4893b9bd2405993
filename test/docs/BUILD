# Listed for the linter. manual_test.py compiles the manual's code with it.
cc_library(
    name = "given",
    hdrs = ["given.h"],
    deps = ["//include:headers"],
)
