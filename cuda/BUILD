# The GPU back end's plugin.

package(default_visibility = ["//visibility:public"])

# What libengine shares with it, which needs no CUDA.
cc_library(
    name = "interface",
    hdrs = [
        "driver.h",
        "fault.h",
    ],
)
