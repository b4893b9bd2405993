cc_binary(
    name = "write_programs",
    srcs = ["write_programs.cc"],
    deps = ["//engine"],
)
