# The optional plugin through which libengine reaches MPI. Building it installs Open MPI, unless MPI_HOME is set.

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "transport",
    hdrs = ["transport.h"],
)

cc_binary(
    name = "libengine_mpi.so",
    srcs = ["plugin.cc"],
    linkopts = ["-Wl,--no-undefined"],
    linkshared = True,
    deps = [
        ":transport",
        "@mpi",
    ],
)
