# The GPU back end: a plugin built by //bazel:cuda.bzl when the CUDA Toolkit is present, and loaded on demand.
