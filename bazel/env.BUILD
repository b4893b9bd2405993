# The @env repository: the environment's libraries and its compiler.

load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load("@libengine//bazel:env_library.bzl", "env_library")
load(":defs.bzl", "ABSL", "PREFIX", "TRIPLE")

package(default_visibility = ["//visibility:public"])

exports_files(["bin/protoc"])

[env_library(name = name) for name in [
    "cli11",
    "eigen",
    "fast_float",
    "indicators",
]]

[env_library(
    name = name,
    shared = [name.replace("_", "-")],
) for name in [
    "benchmark",
    "crc32c",
    "fmt",
    "gif",
    "yaml_cpp",
]]

env_library(
    name = "catch2",
    shared = [
        "Catch2Main",
        "Catch2",
    ],
)

env_library(
    name = "jpeg",
    shared = [
        "turbojpeg",
        "jpeg",
    ],
)

env_library(
    name = "png",
    archives = ["png16"],
    deps = [":zlib"],
)

env_library(
    name = "protobuf",
    archives = [
        "protobuf",
        "utf8_validity",
    ],
    shared = ABSL,
    deps = [":zlib"],
)

env_library(
    name = "zlib",
    archives = ["z"],
)

# Spelled out because Bazel's auto-detection would mix in the host's linker and binutils.
cc_toolchain_config(
    name = "gcc_config",
    abi_libc_version = "local",
    abi_version = "local",
    compile_flags = [
        "-I.",  # Users write <engine/engine.h>, and so do the examples.
        "-Wall",
        "-Wextra",
        "-Werror",
        "-Wno-missing-field-initializers",  # Options are designated initializers.
        "-fno-omit-frame-pointer",
        "-fno-semantic-interposition",
        "-pthread",
    ],
    compiler = "gcc",
    cpu = TRIPLE.split("-")[0],
    cxx_builtin_include_directories = [
        PREFIX + "/lib/gcc",
        PREFIX + "/" + TRIPLE,
    ],
    cxx_flags = [
        "-std=c++20",
        "-fvisibility-inlines-hidden",
    ],
    dbg_compile_flags = ["-g"],
    host_system_name = "local",
    link_flags = [
        "-pthread",
        "-L%s/lib" % PREFIX,
        "-Wl,-rpath,%s/lib" % PREFIX,
        "-Wl,-rpath-link,%s/lib" % PREFIX,  # At link time this linker looks for -rpath inside its sysroot.
        "-Wl,--as-needed",
        "-Wl,-z,relro,-z,now",
    ],
    link_libs = [
        "-lstdc++",
        "-lm",
        "-ldl",
    ],
    opt_compile_flags = [
        "-O2",
        "-DNDEBUG",
        "-ffunction-sections",
        "-fdata-sections",
    ],
    opt_link_flags = ["-Wl,--gc-sections"],
    target_libc = "local",
    target_system_name = "local",
    tool_paths = {
        tool: "%s/bin/%s-%s" % (PREFIX, TRIPLE, tool)
        for tool in "ar cpp gcc gcov ld llvm-cov nm objcopy objdump strip".split(" ")
    },
    toolchain_identifier = "conda_gcc",
    unfiltered_compile_flags = ["-fno-canonical-system-headers"],
)

filegroup(name = "empty")

cc_toolchain(
    name = "gcc",
    all_files = ":empty",
    compiler_files = ":empty",
    dwp_files = ":empty",
    linker_files = ":empty",
    objcopy_files = ":empty",
    strip_files = ":empty",
    toolchain_config = ":gcc_config",
)

toolchain(
    name = "toolchain",
    toolchain = ":gcc",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)
