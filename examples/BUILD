# Each example links libengine.so, as an application would.

cc_binary(
    name = "custom_op",
    srcs = ["custom_op.cc"],
    deps = ["//engine"],
)

cc_binary(
    name = "fine_tune",
    srcs = ["fine_tune.cc"],
    deps = ["//engine"],
)

cc_binary(
    name = "tensorboard_tour",
    srcs = ["tensorboard_tour.cc"],
    deps = ["//engine"],
)
