# Tests of the CSV reader.

cc_test(
    name = "csv_test",
    size = "small",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    deps = [
        "//engine/codecs",
        "@env//:catch2",
    ],
)
