# Each example links libengine.so, as an application would.

cc_binary(
    name = "custom_op",
    srcs = ["custom_op.cc"],
    deps = ["//engine"],
)
