load("//test/emulator:test.bzl", "emulated_test")

emulated_test(
    name = "kernels_test",
    tags = ["gpu-bundle"],
    deps = [
        "//test/emulator:cuda_headers",
        "//test/gpu:emulated",
    ],
)
