# Every dependency comes from the environment that ./dev makes, so Bazel downloads nothing.
workspace(name = "libengine")

load("//bazel:offline.bzl", "offline_stubs")
load("//bazel:repos.bzl", "conda_env", "fuzzing_compiler", "local_cuda", "mpi_library")

offline_stubs()

conda_env(name = "env")

local_cuda(name = "cuda")

mpi_library(name = "mpi")

fuzzing_compiler(name = "clang")

register_toolchains("@env//:toolchain")
