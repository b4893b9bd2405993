# From a node to the launches of the kernels in cuda/kernels. This is ordinary C++, and needs no CUDA Toolkit.

load("//bazel:engine.bzl", "COLD", "engine_library")

# The headers that generated source includes, as initializers of SourceFile.
genrule(
    name = "embedded_headers",
    srcs = [
        "//cuda:generated_source_headers",
        "//kernels/scalar:element_formulas",
    ],
    outs = ["embedded_headers.inc"],
    cmd = """for file in $(SRCS); do printf '{"%s", R"header(%s\\n)header"},\\n' $$file "$$(<$$file)"; done >$@""",
)

engine_library(
    name = "launch",
    copts = COLD,
    textual_hdrs = ["embedded_headers.inc"],
    deps = [
        "//cuda:kernel_headers",
        "//cuda/backend",
        "//kernels/common",
        "//summary",
    ],
)
