# package_test.py builds these against an installed copy.

cc_test(
    name = "c_api_test",
    size = "small",
    srcs = ["c_api_test.c"],
    args = ["test/io/data"],
    copts = [
        "-std=c99",
        "-Wpedantic",
    ],
    data = ["//test/io:models"],
    deps = ["//engine"],
)

# Listed for the linter. The test gives it other versions of these libraries.
cc_library(
    name = "neighbours",
    srcs = ["neighbours.cc"],
    tags = ["manual"],
    deps = [
        "//engine",
        "@env//:eigen",
        "@env//:jpeg",
        "@env//:png",
        "@env//:protobuf",
    ],
)
